"""Bringing up to date what an index knows of the files that need no encoding. Each step can be stopped, and goes on."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from mirage.index.catalogue import SET_ASIDE, Catalogue, from_stored
from mirage.index.facts import FactRow, stamp_for
from mirage.index.files import FileRecord, stamp_of
from mirage.index.schema import TRANSCRIBED
from mirage.index.transcription import combined
from mirage.media.facts.sidecars import Sidecars
from mirage.media.sources import pdf
from mirage.media.square import Square
from mirage.media.unreadable import UnreadableImage
from mirage.runtime.console import progress
from mirage.runtime.threads import ahead

_PER_COMMIT = 500
_FEW_WORDS = 10
_Row = TypeVar("_Row")


def refresh_facts(catalogue: Catalogue, root: str) -> None:
    """Of the files that have a new name or other sidecars, or were indexed before such facts were read."""
    sidecars, stale = Sidecars(), []
    query = "SELECT files.*, stamp FROM files LEFT JOIN facts USING (path) WHERE position != ? ORDER BY position"
    for *row, stored in catalogue.db.execute(query, [SET_ASIDE]):
        path = from_stored(row[0], root)
        if stored != (stamp := stamp_for(row[2], path, beside := sidecars.of(path))):
            stale.append((FileRecord(*row), path, beside, stamp))
    for some in _in_turns("Reading tags", stale, len(stale)):
        # One that has changed, or is out of reach, keeps what it had until the intake comes to it.
        same = (one for one in some if stamp_of(one[1]) == one[0].stamp)
        rows = [(file.path, *FactRow.read(path, beside, stamp)) for file, path, beside, stamp in same]
        with catalogue.transaction():
            catalogue.put_facts(rows)


def refresh_pages(catalogue: Catalogue, root: str) -> None:
    """The text of PDFs from before format 4, which lacks what was typed into forms, and may be junk."""
    files = _from_before(catalogue, "page IS NOT NULL")
    with progress("Reading PDFs again", len(files)) as bar:
        for file in files:
            bar.update()
            path = from_stored(file.path, root)
            try:
                pages = {one.page: one.text for one in pdf.parts(path)}
            except UnreadableImage:
                continue
            stored = [about for _, _, about in catalogue.contents(file.sha256)] if stamp_of(path) == file.stamp else []
            with catalogue.transaction() as db:
                rows = [(_newer(one.text, pages.get(one.page)), file.sha256, one.part) for one in stored]
                db.executemany("UPDATE contents SET text = ?, digest = 0 WHERE sha256 = ? AND part = ?", rows)
                catalogue.unset(TRANSCRIBED)


def _newer(stored: str | None, own: str | None) -> str | None:
    """OCR had read a page with so few words of its own, and need not again."""
    if stored is not None and own is not None and len(own.split()) < _FEW_WORDS:
        return combined(own, stored)
    return own or stored


def note_pixels(catalogue: Catalogue, root: str, square: Square) -> None:
    """For photos from before format 4, so that editing their tags will not have them encoded again."""
    files = _from_before(catalogue, "page IS NULL AND time IS NULL")

    def digest(file: FileRecord) -> tuple[int | None, bytes]:
        with suppress(UnreadableImage):
            found = square.digest_of(path := from_stored(file.path, root))
            return found if stamp_of(path) == file.stamp else None, file.sha256
        return None, file.sha256

    threads = os.cpu_count() or 1
    for some in _in_turns(
        "Noting each photo's pixels", ahead(digest, files, threads=threads, depth=threads), len(files)
    ):
        with catalogue.transaction() as db:
            db.executemany("UPDATE contents SET digest = ? WHERE sha256 = ?", some)


def _from_before(catalogue: Catalogue, kind: str) -> list[FileRecord]:
    """One file for each content that has no digest."""
    query = f"SELECT files.* FROM files JOIN contents USING (sha256) WHERE digest IS NULL AND {kind} AND position != ?"
    return [FileRecord(*row) for row in catalogue.db.execute(f"{query} GROUP BY sha256", [SET_ASIDE])]


def _in_turns(doing: str, rows: Iterable[_Row], total: int) -> Iterator[list[_Row]]:
    rows = iter(rows)
    with progress(doing, total) as bar:
        while some := list(islice(rows, _PER_COMMIT)):
            yield some
            bar.update(len(some))
