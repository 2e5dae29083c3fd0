"""Bringing an index on disk up to date with its photos."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mirage.console import plural, progress, say
from mirage.embedding import Embed, Embedded, Job
from mirage.errors import InputError, StorageError
from mirage.images.decode import UnreadableImage
from mirage.images.inputs import Inputs
from mirage.index.catalogue import to_stored
from mirage.index.files import FileRecord, identify, stamp_of
from mirage.index.survey import Survey, survey
from mirage.index.view import Index, other_weights
from mirage.index.writer import Writer, open_writer


@dataclass(frozen=True)
class Changes:
    encoded: int
    unchanged: int
    """Needing no encoding: as they were, renamed, or copies of another file."""
    removed: int


def update_index(
    folder: Path,
    inputs: Inputs,
    embed: Embed,
    fingerprint: str,
    *,
    if_mostly_gone: Literal["refuse", "remove", "hide"] = "refuse",
    if_other_weights: Literal["refuse", "rebuild"] = "refuse",
    wait: bool = False,
) -> tuple[Index, Changes]:
    paths = _paths_of(inputs)
    notes = inputs.notes
    with open_writer(folder, fingerprint, wait=wait) as writer:
        catalogue = writer.catalogue
        stale = catalogue.get("fingerprint") != fingerprint
        if stale and if_other_weights == "refuse":
            raise other_weights(folder)
        root = inputs.folder or catalogue.root() or _common_folder(paths)
        found = survey(catalogue, paths, root)
        hidden: list[bytes] = []
        if len(found.gone) * 2 > found.indexed and if_mostly_gone != "remove":
            loss = f"{len(found.gone):,} of the {plural(found.indexed, 'image')} in the index at {folder} are missing"
            if if_mostly_gone == "refuse":
                raise StorageError(
                    f"{loss} from {inputs.folder or 'the list given'}, so nothing was changed. "
                    "If a drive is unplugged, connect it. To remove them for good, pass --prune (prune=True)."
                )
            hidden, found.gone = found.gone, []
            notes.append(f"{loss}. They are left out, and kept in case a drive is unplugged; --prune removes them.")
        _record_moves(writer, found, root)
        if stale:
            say("The model has changed, so every image is encoded again.")
            writer.clear(fingerprint)
        damaged = writer.drop_damaged()
        if damaged:
            say(f"Found {plural(damaged, 'damaged shard')}. Their images are encoded again.")
        unsettled = survey(catalogue, paths, root).unsettled if stale or damaged else found.unsettled
        encoder = _FileEncoder(writer, paths, root)
        encoder.run(unsettled, embed)
        unreadable = _finish(writer, [(at, to_stored(paths[at], root), why) for at, why in encoder.skipped], hidden)
        # Read while the lock is held, so that the view is of this run.
        index = Index._load(catalogue, verified=True, hidden=hidden, notes=notes)
    return index, Changes(encoder.encoded, len(index) - encoder.encoded, len(found.gone) + unreadable)


def _paths_of(inputs: Inputs) -> list[str]:
    paths: dict[str, None] = {}  # a file named twice is one entry
    for source in inputs.sources:
        if not isinstance(source, str):
            raise InputError(
                "An index on disk holds files, and this image is in memory. Save the images first, "
                "or leave out the path to index them in memory."
            )
        paths[source] = None
    return list(paths)


def _common_folder(paths: list[str]) -> str:
    try:
        return os.path.commonpath([os.path.dirname(path) for path in paths])
    except ValueError:  # no paths, or several Windows drives
        return os.getcwd()


def _record_moves(writer: Writer, found: Survey, root: str) -> None:
    """Tokens stay until the end of the run, in case their content turns up under a name not yet read."""
    with writer.catalogue.transaction() as db:
        writer.catalogue.set_root(root)
        leaving = [*found.gone, *(old for old, _ in found.renamed)]
        db.executemany("DELETE FROM files WHERE path = ?", [[path] for path in leaving])
        db.executemany("UPDATE files SET position = ? WHERE path = ?", found.reordered)
        db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", [new for _, new in found.renamed])


def _finish(writer: Writer, skipped: list[tuple[int, bytes, str]], hidden: list[bytes]) -> int:
    """Record the skipped files and reclaim space. Returns how many entries left for having become unreadable."""
    kept = set(hidden)
    with writer.catalogue.transaction() as db:
        db.execute("DELETE FROM skipped")
        db.executemany("INSERT INTO skipped VALUES (?, ?, ?)", skipped)
        leaving = [[path] for _, path, _ in skipped if path not in kept]
        removed = db.executemany("DELETE FROM files WHERE path = ?", leaving).rowcount
        db.execute("DELETE FROM contents WHERE sha256 NOT IN (SELECT sha256 FROM files)")
    writer.compact()
    writer.sweep()
    return removed


class _FileEncoder:
    """Hashes files as the encoder asks for work, and passes on only content that it has not seen."""

    def __init__(self, writer: Writer, paths: list[str], root: str) -> None:
        self.encoded = 0
        self.skipped: list[tuple[int, str]] = []
        self._writer, self._paths, self._root = writer, paths, root
        self._in_flight: dict[int, FileRecord] = {}
        self._copies: dict[bytes, list[FileRecord]] = {}  # by hash, every file waiting for that content

    def run(self, positions: list[int], embed: Embed) -> None:
        if not positions:
            return
        with progress("Indexing", len(positions)) as self._bar:
            try:
                for result in embed(self._jobs(positions)):
                    self._store(result)
            except BaseException:
                with suppress(Exception):  # keep what Ctrl-C interrupts, without masking the first error
                    self._writer.commit()
                raise
        self._writer.commit()

    def _jobs(self, positions: list[int]) -> Iterator[Job]:
        for position in positions:
            path = self._paths[position]
            try:
                sha256, stamp = identify(path)
            except UnreadableImage as error:
                self._skip(position, str(error))
                continue
            record = FileRecord(to_stored(path, self._root), position, sha256, *stamp)
            if sha256 in self._copies:
                self._copies[sha256].append(record)
            elif self._writer.has_content(sha256):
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
            for record in records:
                self._skip(record.position, result.reason or "changed while it was being read")
            return
        self.encoded += 1
        self._writer.add_content(first.sha256, result.values, result.taken)
        for record in records:
            self._add(record)

    def _add(self, record: FileRecord) -> None:
        self._writer.add_file(record)
        self._bar.update()

    def _skip(self, position: int, reason: str) -> None:
        self.skipped.append((position, reason))
        self._bar.update()
