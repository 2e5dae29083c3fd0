"""Taking new and changed files into an index."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime

import torch

from mirage.index.catalogue import SET_ASIDE, to_stored
from mirage.index.embedding import Embed, Embedded, Job
from mirage.index.files import FileRecord, identify, stamp_of
from mirage.index.writer import Writer
from mirage.media.decode import UnreadableImage, check_header
from mirage.runtime.console import Progress, printable, progress

Borrow = Callable[[bytes], tuple[torch.Tensor, datetime | None] | None]
"""From a content hash to its tokens and date, if another index has them."""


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
        self._in_flight: dict[int, FileRecord] = {}
        self._copies: dict[bytes, list[FileRecord]] = {}  # by hash, every file waiting for that content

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
            if sha256 in self._copies:
                self._copies[sha256].append(record)
            elif self._writer.has_content(sha256):
                self._add(record)
            elif self._borrow and (borrowed := self._borrow(sha256)):
                self._writer.add_content(sha256, *borrowed)
                self._add(record)
            else:
                self._in_flight[position], self._copies[sha256] = record, [record]
                yield position, path

    def _store(self, result: Embedded) -> None:
        first = self._in_flight.pop(result.position)
        records = self._copies.pop(first.sha256)
        # Otherwise the tokens of the new content would be filed under the hash of the old.
        steady = stamp_of(self._paths[first.position]) == first.stamp
        if result.values is None or not steady:
            reason = result.reason or "changed while it was being read"
            for record in records:
                self._skip(self._undecodable, record.position, record.path, reason)
            return
        self.encoded += 1
        self._writer.add_content(first.sha256, result.values, result.taken)
        for record in records:
            self._add(record)

    def _add(self, record: FileRecord) -> None:
        self._writer.add_file(record)
        self._advance()

    def _skip(self, rows: list[tuple[int, bytes, str]], position: int, path: bytes, reason: str) -> None:
        rows.append((position, path, printable(reason)))
        self._advance()

    def _advance(self) -> None:
        self._bar.update()
        self._done += 1
        if self._progress:
            self._progress(self._done, self._total)
