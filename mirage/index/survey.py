"""Comparing the files on disk with the catalogue. Nothing here writes or encodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from mirage.console import progress
from mirage.images.decode import UnreadableImage
from mirage.index.catalogue import Catalogue, to_stored
from mirage.index.files import FileRecord, identify, stamp_of


@dataclass
class Survey:
    indexed: int = 0
    """How many files the catalogue held."""
    unsettled: list[int] = field(default_factory=list)
    """Positions of the files that are new, or whose stamp has changed."""
    reordered: list[tuple[int, bytes]] = field(default_factory=list)
    """(position, path) of the known files whose place in the order has changed."""
    renamed: list[tuple[bytes, FileRecord]] = field(default_factory=list)
    """(old path, new record)"""
    gone: list[bytes] = field(default_factory=list)


def survey(catalogue: Catalogue, paths: Sequence[str], root: str) -> Survey:
    same_root = catalogue.root() == root
    result = Survey()
    db = catalogue.db
    # The comparison stays in SQLite, so that a large catalogue is never held in memory.
    db.execute("CREATE TEMP TABLE present (path BLOB PRIMARY KEY) WITHOUT ROWID")
    with catalogue.transaction(write=False):
        for position, path in enumerate(paths):
            stored, stamp = to_stored(path, root), stamp_of(path)
            row = db.execute("SELECT * FROM files WHERE path = ?", [stored]).fetchone()
            known = FileRecord(*row) if row else None
            # Cameras reuse names, so in another folder a name alone does not make it the same photo.
            if known and stamp and (same_root or stamp.size == known.size):
                db.execute("INSERT INTO present VALUES (?)", [stored])
                if known.position != position:
                    result.reordered.append((position, stored))
            if known is None or stamp != known.stamp:
                result.unsettled.append(position)
        result.indexed = db.execute("SELECT count(*) FROM files").fetchone()[0]
        missing = [FileRecord(*row) for row in db.execute("SELECT * FROM files WHERE path NOT IN present")]
    db.execute("DROP TABLE present")
    _find_renamed(result, missing, paths, root)
    return result


def _find_renamed(result: Survey, missing: list[FileRecord], paths: Sequence[str], root: str) -> None:
    """Tell a reorganised folder from a lost one, by hashing just the files that have a missing file's size."""
    old_paths = defaultdict(list)
    for record in missing:
        old_paths[record.sha256].append(record.path)
    sizes = {record.size for record in missing}
    suspects = [at for at in result.unsettled if sizes and (stamp := stamp_of(paths[at])) and stamp.size in sizes]
    with progress("Looking for moved files", len(suspects)) as bar:
        for position in suspects:
            bar.update()
            try:
                sha256, stamp = identify(paths[position])
            except UnreadableImage:
                continue  # reported when the unsettled files are read
            if old_paths[sha256]:
                record = FileRecord(to_stored(paths[position], root), position, sha256, *stamp)
                result.renamed.append((old_paths[sha256].pop(), record))
    settled = {record.position for _, record in result.renamed}
    result.unsettled = [position for position in result.unsettled if position not in settled]
    result.gone = [path for same_content in old_paths.values() for path in same_content]
