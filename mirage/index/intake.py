"""Taking new and changed files into an index."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

import torch

from mirage.index.catalogue import SET_ASIDE, to_stored
from mirage.index.embedding import Embed, Embedded, Job
from mirage.index.files import FileRecord, identify, stamp_of
from mirage.index.listing import About
from mirage.index.writer import Writer
from mirage.media.decode import check_header
from mirage.media.sources import pictures_of, source_of
from mirage.media.unreadable import UnreadableImage
from mirage.runtime.console import Progress, printable, progress

Borrow = Callable[[bytes], list[tuple[torch.Tensor, About]]]
"""From a content hash to the file's pictures, if another index has them."""


@dataclass
class _InHand:
    """Content whose pictures are with the encoder."""

    records: list[FileRecord]
    """Every file that is waiting for it."""
    awaited: int = 1
    """Pictures, and one more until the last has been handed over."""
    first: tuple[torch.Tensor, About] | None = None
    problem: str | None = None


class Intake:
    """Hashes files as the encoder asks for work, and passes on only content that has not been seen."""

    def __init__(
        self,
        writer: Writer,
        paths: Mapping[int, str],
        root: str,
        borrow: Borrow | None = None,
        progress: Progress | None = None,
    ) -> None:
        """``paths`` are by position."""
        self._progress, self._done, self._total = progress, 0, 0
        self.encoded = 0
        # Both hold rows of the catalogue's `skipped` table.
        self._unopened: list[tuple[int, bytes, str]] = []  # may be intact
        self._undecodable: list[tuple[int, bytes, str]] = []  # read whole, and not what was indexed
        self._writer, self._paths, self._root, self._borrow = writer, paths, root, borrow
        self._in_flight: dict[int, tuple[_InHand, About]] = {}  # by job
        self._in_hand: dict[bytes, _InHand] = {}  # by hash
        self._numbers = count()

    def run(self, positions: list[int], embed: Embed) -> None:
        if not positions:
            return
        self._total = len(positions)
        with progress("Indexing", len(positions)) as self._bar:
            try:
                for result in embed(self._jobs(positions)):
                    self._store(result)
            except BaseException:
                with suppress(Exception):  # keep what Ctrl-C interrupts, without masking the first error
                    self._writer.commit()
                raise
        self._writer.commit()

    def record_skipped(self) -> int:
        """Within a transaction. Returns how many files left the index, for no longer being images."""
        db, unopened = self._writer.catalogue.db, [(SET_ASIDE, path) for _, path, _ in self._unopened]
        db.executemany("INSERT OR REPLACE INTO skipped VALUES (?, ?, ?)", self._unopened + self._undecodable)
        db.executemany("UPDATE files SET position = ? WHERE path = ?", unopened)
        return db.executemany("DELETE FROM files WHERE path = ?", [[path] for _, path, _ in self._undecodable]).rowcount

    def _jobs(self, positions: list[int]) -> Iterator[Job]:
        for position in positions:
            path = self._paths[position]
            stored = to_stored(path, self._root)
            try:
                # What can never be decoded is not hashed on every run. A known file needs no codec to stay.
                if self._writer.catalogue.file(stored) is None:
                    check_header(path)
                sha256, stamp = identify(path)
            except UnreadableImage as error:
                self._skip(self._unopened, position, stored, str(error))
                continue
            record = FileRecord(stored, position, sha256, *stamp)
            if sha256 in self._in_hand:
                self._in_hand[sha256].records.append(record)
            elif 0 in (parts := self._writer.stored_parts(sha256)):
                self._add(record)
            elif self._borrow and (borrowed := self._borrow(sha256)):
                for tokens, about in reversed(borrowed):
                    self._writer.add_content(sha256, tokens, about)
                self._add(record)
            else:
                yield from self._pictures(path, record, parts)

    def _pictures(self, path: str, record: FileRecord, stored: set[int]) -> Iterator[Job]:
        """Without those that a run had ``stored`` before it was stopped."""
        file = self._in_hand[record.sha256] = _InHand([record])
        if source_of(path) is None:  # a photo, which is its own last picture
            self._in_flight[job := next(self._numbers)] = file, About()
            yield job, path
            return
        try:
            for number, picture in enumerate(pictures_of(path)):
                if file.problem:
                    break
                if number not in stored:
                    file.awaited += 1
                    self._in_flight[job := next(self._numbers)] = file, About.of(None, number, picture)
                    yield job, picture
        except UnreadableImage as error:
            file.problem = str(error)
        self._settle(file)

    def _store(self, result: Embedded) -> None:
        file, about = self._in_flight.pop(result.position)
        record = file.records[0]
        if result.values is None:
            file.problem = result.reason
        elif stamp_of(self._paths[record.position]) != record.stamp:
            file.problem = "changed while it was being read"  # so these are not the tokens of what was hashed
        elif about.part:
            self._writer.add_content(record.sha256, result.values, about)
            self._bar.set_postfix_str(f"picture {about.part + 1:,} of this file", refresh=False)
            self._advance(0)
        else:
            file.first = result.values, about._replace(taken=about.taken or About.of(result.taken).taken)
        self._settle(file)

    def _settle(self, file: _InHand) -> None:
        file.awaited -= 1
        if file.awaited:
            return
        del self._in_hand[sha256 := file.records[0].sha256]
        self._bar.set_postfix_str("", refresh=False)
        if file.problem is not None or file.first is None:
            for record in file.records:
                self._skip(self._undecodable, record.position, record.path, file.problem or "")
            return
        self.encoded += 1
        self._writer.add_content(sha256, *file.first)
        for record in file.records:
            self._add(record)

    def _add(self, record: FileRecord) -> None:
        self._writer.add_file(record)
        self._advance()

    def _skip(self, rows: list[tuple[int, bytes, str]], position: int, path: bytes, reason: str) -> None:
        rows.append((position, path, printable(reason)))
        self._advance()

    def _advance(self, files: int = 1) -> None:
        self._bar.update(files)
        self._done += files
        if self._progress:
            self._progress(self._done, self._total)
