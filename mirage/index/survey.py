"""Comparing the files on disk with the catalogue. Nothing here writes or encodes."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from mirage.index.catalogue import SET_ASIDE, Catalogue, from_stored, to_stored
from mirage.index.drives import on_unplugged_drives
from mirage.index.files import FileRecord, identify, stamp_of
from mirage.media.unreadable import UnreadableImage
from mirage.runtime.console import progress


@dataclass
class Survey:
    indexed: int = 0
    """How many files the catalogue held, without those set aside."""
    unsettled: list[int] = field(default_factory=list)
    """Positions of the files that are new, or whose stamp has changed."""
    reordered: list[tuple[int, bytes]] = field(default_factory=list)
    """(position, path) of the known files whose place in the order has changed."""
    renamed: list[tuple[bytes, FileRecord]] = field(default_factory=list)
    """(old path, new record)"""
    gone: list[bytes] = field(default_factory=list)
    out_of_reach: list[bytes] = field(default_factory=list)
    """On an unplugged drive, or behind a dangling link or a closed folder, so perhaps not gone at all."""
    still_missing: list[bytes] = field(default_factory=list)
    """Set aside by an earlier update, and behind no such obstacle."""
    left_behind: bool = False
    """Whether the index is being pointed at another folder, while files that it would lose are still in the old one."""


def survey(catalogue: Catalogue, paths: Sequence[str], root: str) -> Survey:
    old_root = catalogue.root() or root
    result = Survey()
    obstacles = set()
    db = catalogue.db
    # The comparison stays in SQLite, so that a large catalogue is never held in memory.
    db.execute("CREATE TEMP TABLE present (path BLOB PRIMARY KEY) WITHOUT ROWID")
    with catalogue.transaction(write=False):
        for position, path in enumerate(paths):
            stored, stamp = to_stored(path, root), stamp_of(path)
            known = catalogue.file(stored)
            # Cameras reuse names, so in another folder a name alone does not make it the same photo.
            if known and stamp and (root == old_root or stamp == known.stamp):
                db.execute("INSERT INTO present VALUES (?)", [stored])
                if known.position != position:
                    result.reordered.append((position, stored))
            if known is None or stamp != known.stamp:
                result.unsettled.append(position)
            if stamp is None and os.path.lexists(path):
                obstacles.add(stored)
        result.indexed = db.execute("SELECT count(*) FROM files WHERE position != ?", [SET_ASIDE]).fetchone()[0]
        missing = [FileRecord(*row) for row in db.execute("SELECT * FROM files WHERE path NOT IN present")]
    db.execute("DROP TABLE present")
    unplugged = on_unplugged_drives(catalogue, (record.path for record in missing), root)
    for record in _without_renamed(result, missing, paths, root):
        if not _is_behind(record.path, obstacles) and record.path not in unplugged:
            (result.still_missing if record.position == SET_ASIDE else result.gone).append(record.path)
        elif record.position != SET_ASIDE:
            result.out_of_reach.append(record.path)
    result.left_behind = root != old_root and any(os.path.exists(from_stored(path, old_root)) for path in result.gone)
    return result


def _is_behind(path: bytes, obstacles: set[bytes]) -> bool:
    while path and path not in obstacles:
        path = path.rpartition(b"/")[0]
    return bool(path)


def _without_renamed(result: Survey, missing: list[FileRecord], paths: Sequence[str], root: str) -> list[FileRecord]:
    """Tell a reorganised folder from a lost one, by hashing just the files that have a missing file's size."""
    by_content = defaultdict(list)
    for record in missing:
        by_content[record.sha256].append(record)
    sizes = {record.size for record in missing}
    suspects = [at for at in result.unsettled if sizes and (stamp := stamp_of(paths[at])) and stamp.size in sizes]
    with progress("Looking for moved files", len(suspects)) as bar:
        for position in suspects:
            bar.update()
            try:
                sha256, stamp = identify(paths[position])
            except UnreadableImage:
                continue  # reported when the unsettled files are read
            if by_content[sha256]:
                record = FileRecord(to_stored(paths[position], root), position, sha256, *stamp)
                result.renamed.append((by_content[sha256].pop().path, record))
    settled = {record.position for _, record in result.renamed}
    result.unsettled = [position for position in result.unsettled if position not in settled]
    return [record for same_content in by_content.values() for record in same_content]
