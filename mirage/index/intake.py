"""Taking new and changed files, or records, into an index."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import torch

from mirage.index.catalogue import SET_ASIDE, to_stored
from mirage.index.embedding import Embedded, Encoding, Job
from mirage.index.facts import FactRow, stamp_for
from mirage.index.files import FileRecord, identify, stamp_of
from mirage.index.listing import About
from mirage.index.pictures import copy_of
from mirage.index.writer import Writer
from mirage.media.decode import check_header
from mirage.media.facts.sidecars import Sidecars
from mirage.media.inputs import Input
from mirage.media.sources import pictures_of, source_of
from mirage.media.unreadable import UnreadableImage
from mirage.runtime.console import Progress, printable, progress

Pictures = list[tuple[torch.Tensor, About]]
Borrow = Callable[[bytes], Pictures]
"""From a content hash to the file's pictures, if another index has them."""


class Item(NamedTuple):
    position: int
    key: bytes
    """A file's path as the catalogue stores it, or a record's id."""
    source: Input
    fields: str | None = None
    """A record's, as JSON."""

    @classmethod
    def of_file(cls, position: int, path: str, root: str) -> Item:
        return cls(position, to_stored(path, root), path)


@dataclass
class _InHand:
    """Content whose pictures are with the encoder."""

    waiting: list[tuple[Item, FileRecord]]
    awaited: int = 1
    """Pictures, and one more until the last has been handed over."""
    first: tuple[torch.Tensor, About] | None = None
    problem: str | None = None


class Intake:
    """Hashes files as the encoder asks for work, and passes on only pictures that have not been seen."""

    def __init__(
        self, writer: Writer, encoding: Encoding, borrow: Borrow | None = None, progress: Progress | None = None
    ) -> None:
        self._progress, self._done = progress, 0
        self.encoded = 0
        # Both hold rows of the catalogue's `skipped` table.
        self._unopened: list[tuple[int, bytes, str]] = []  # may be intact
        self._undecodable: list[tuple[int, bytes, str]] = []  # read whole, and not what was indexed
        self._writer, self._encoding, self._borrow, self._sidecars = writer, encoding, borrow, Sidecars()
        self._in_flight: dict[int, tuple[_InHand, About]] = {}  # by job
        self._in_hand: dict[bytes, _InHand] = {}  # by hash
        self._numbers = count()

    def run(self, items: Iterable[Item], total: int | None) -> None:
        if total == 0:
            return
        self._total = total
        with progress("Indexing", total) as self._bar:
            try:
                for result in self._encoding.embed(self._jobs(items)):
                    self._store(result)
            except BaseException:
                with suppress(Exception):  # keep what Ctrl-C interrupts, without masking the first error
                    self._writer.commit()
                raise
        self._writer.commit()

    def record_skipped(self, *, keep: bool = False) -> int:
        """Within a transaction. Returns how many files left the index, for no longer being images.

        With ``keep`` none does, as for records, of which the index may hold the only good copy.
        """
        db, unopened = self._writer.catalogue.db, [(SET_ASIDE, path) for _, path, _ in self._unopened]
        db.executemany("INSERT OR REPLACE INTO skipped VALUES (?, ?, ?)", self._unopened + self._undecodable)
        if keep:
            return 0
        db.executemany("UPDATE files SET position = ? WHERE path = ?", unopened)
        return db.executemany("DELETE FROM files WHERE path = ?", [[path] for _, path, _ in self._undecodable]).rowcount

    def _jobs(self, items: Iterable[Item]) -> Iterator[Job]:
        for item in items:
            known, source = self._writer.catalogue.file(item.key), item.source
            try:
                # What can never be decoded is not hashed on every run. A known file needs no codec to stay.
                if known is None and isinstance(source, str):
                    check_header(source)
                sha256, stamp = identify(source)
            except UnreadableImage as error:
                self._skip(self._unopened, item, str(error))
                continue
            record = FileRecord(item.key, item.position, sha256, *stamp)
            if sha256 in self._in_hand:
                self._in_hand[sha256].waiting.append((item, record))
            elif 0 in (parts := self._writer.stored_parts(sha256)):
                self._add(item, record)
            elif pictures := (self._borrow and self._borrow(sha256)) or (known and self._retagged(known, source)):
                for tokens, about in reversed(pictures):
                    self._writer.add_content(sha256, tokens, about)
                self._add(item, record)
            else:
                yield from self._pictures(item, record, parts)

    def _retagged(self, known: FileRecord, source: Input) -> Pictures:
        """What was stored for the file before it changed, if the encoder would be given the very same pixels."""
        before, square, now = self._writer.catalogue.contents(known.sha256), self._encoding.square, []
        with suppress(UnreadableImage, ValueError):  # the latter, if it has more pictures or fewer
            for (_, _, old), picture in zip(before, pictures_of(source), strict=True):
                if square is None or not old.digest or old.digest != square.digest_of(picture):
                    return []
                new = About.of(old.part, picture, old.digest)
                now.append(new if new.page else new._replace(text=old.text))
            return [(self._writer.tokens(shard, row), new) for (shard, row, _), new in zip(before, now, strict=True)]
        return []

    def _pictures(self, item: Item, record: FileRecord, stored: set[int]) -> Iterator[Job]:
        """Without those that a run had ``stored`` before it was stopped."""
        file = self._in_hand[record.sha256] = _InHand([(item, record)])
        if not isinstance(item.source, str) or source_of(item.source) is None:  # a photo, which is its own last picture
            self._in_flight[job := next(self._numbers)] = file, About()
            yield job, item.source
            return
        try:
            for number, picture in enumerate(pictures_of(item.source)):
                if file.problem:
                    break
                if number not in stored:
                    file.awaited += 1
                    self._in_flight[job := next(self._numbers)] = file, About.of(number, picture)
                    yield job, picture
        except UnreadableImage as error:
            file.problem = str(error)
        self._settle(file)

    def _store(self, result: Embedded) -> None:
        file, about = self._in_flight.pop(result.position)
        (item, record), about = file.waiting[0], about._replace(digest=result.digest or 0)
        if result.values is None:
            file.problem = result.reason
        elif isinstance(item.source, str) and stamp_of(item.source) != record.stamp:
            file.problem = "changed while it was being read"  # so these are not the tokens of what was hashed
        elif about.part:
            self._writer.add_content(record.sha256, result.values, about)
            self._bar.set_postfix_str(f"picture {about.part + 1:,} of this file", refresh=False)
            self._advance(0)
        else:
            file.first = result.values, about
        self._settle(file)

    def _settle(self, file: _InHand) -> None:
        file.awaited -= 1
        if file.awaited:
            return
        del self._in_hand[sha256 := file.waiting[0][1].sha256]
        self._bar.set_postfix_str("", refresh=False)
        if file.problem is not None or file.first is None:
            for item, _ in file.waiting:
                self._skip(self._undecodable, item, file.problem or "")
            return
        self.encoded += 1
        self._writer.add_content(sha256, *file.first)
        for item, record in file.waiting:
            self._add(item, record)

    def _add(self, item: Item, record: FileRecord) -> None:
        path = item.source if isinstance(item.source, str) else ""
        sidecars = self._sidecars.of(path) if path else []
        facts = FactRow.read(item.source, sidecars, stamp_for(record.sha256, path, sidecars))
        if not path and not self._writer.has_picture(record.sha256):
            self._writer.add_picture(record.sha256, copy_of(item.source))
        self._writer.add_file(record, facts, None if item.fields is None else (item.fields, os.fsencode(path)))
        self._advance()

    def _skip(self, rows: list[tuple[int, bytes, str]], item: Item, reason: str) -> None:
        rows.append((item.position, item.key, printable(reason)))
        self._advance()

    def _advance(self, files: int = 1) -> None:
        self._bar.update(files)
        self._done += files
        if self._progress:
            self._progress(self._done, self._total)
