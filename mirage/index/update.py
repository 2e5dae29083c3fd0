"""Bringing an index on disk up to date with its photos."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from mirage.errors import InputError, StorageError
from mirage.index.catalogue import SET_ASIDE
from mirage.index.embedding import Encoding
from mirage.index.intake import Borrow, Intake
from mirage.index.survey import Survey, survey
from mirage.index.view import Index, other_weights
from mirage.index.writer import Writer, open_writer
from mirage.media.inputs import Inputs
from mirage.runtime.console import Progress, plural, say

_DELETE_FILE = "DELETE FROM files WHERE path = ?"
_PLACE_FILE = "UPDATE files SET position = ? WHERE path = ?"


@dataclass(frozen=True)
class Changes:
    encoded: int
    unchanged: int
    """Needing no encoding: as they were, renamed, or copies of another file."""
    removed: int


def update_index(
    folder: Path,
    inputs: Inputs,
    encoding: Encoding,
    *,
    prune: bool = False,
    rebuild: bool = False,
    automatic: bool = False,
    borrow: Borrow | None = None,
    progress: Progress | None = None,
) -> tuple[Index, Changes]:
    """Where an index of the user's own refuses, an ``automatic`` one waits, rebuilds or sets files aside."""
    paths, fingerprint = paths_of(inputs), encoding.fingerprint
    with open_writer(folder, fingerprint, pack=encoding.pack, wait=automatic, rebuild=rebuild or automatic) as writer:
        catalogue = writer.catalogue
        if catalogue.get("fingerprint") != fingerprint and not rebuild:
            if not automatic:
                raise other_weights(folder)
            say("The model has changed, so every image is encoded again.")
            rebuild = True
        root = inputs.folder or catalogue.root() or common_folder(paths)
        found = survey(catalogue, paths, root)
        missing = len(found.gone) + len(found.out_of_reach)
        if not prune and (missing * 2 > found.indexed or found.left_behind):
            if not automatic:
                raise StorageError(
                    f"{missing:,} of the {plural(found.indexed, 'image')} in the index at {folder} are missing from "
                    f"{inputs.folder or 'the list given'}, so nothing was changed. Check that this is the right folder "
                    "and that its drive is connected. To remove them for good, pass --prune (prune=True). "
                    "To add these files and keep the rest, pass --add (add=True)."
                )
            found.out_of_reach, found.gone = found.out_of_reach + found.gone, []
        removed = _record_moves(writer, found, root, len(paths), prune=prune)
        if rebuild:
            writer.clear(fingerprint)
        if damaged := writer.damaged_shards():
            say(f"Found {plural(len(damaged), 'damaged shard')}. Their images are encoded again.")
            writer.drop(damaged)
        intake = Intake(writer, dict(enumerate(paths)), root, borrow, progress)
        intake.run(survey(catalogue, paths, root).unsettled if rebuild or damaged else found.unsettled, encoding.embed)
        with catalogue.transaction() as db:
            db.execute("DELETE FROM skipped")
            removed += intake.record_skipped()
        writer.transcribe(encoding.transcriber)
        # Mapped while the lock is held, so that the view is of this run.
        index = Index.from_manifest(writer.finish(), folder, expected=None, verified=True, notes=inputs.notes)
    return index, Changes(intake.encoded, index.files - intake.encoded, removed)


def paths_of(inputs: Inputs) -> list[str]:
    paths: dict[str, None] = {}  # a file named twice is one entry
    for source in inputs.sources:
        if not isinstance(source, str):
            raise InputError(
                "An index on disk holds files, and this image is in memory. Save the images first, "
                "or leave out the path to index them in memory."
            )
        paths[source] = None
    return list(paths)


def common_folder(paths: list[str]) -> str:
    try:
        return os.path.commonpath([os.path.dirname(path) for path in paths])
    except ValueError:  # no paths, or several Windows drives
        return os.getcwd()


def _record_moves(writer: Writer, found: Survey, root: str, expected: int, *, prune: bool) -> int:
    """Returns how many files left. Their tokens stay until the run ends, in case a file not yet read has them."""
    db = writer.catalogue.db
    with writer.beginning(expected):
        writer.catalogue.set_root(root)
        db.executemany(_DELETE_FILE, [[path] for path in (*found.gone, *(old for old, _ in found.renamed))])
        db.executemany(_PLACE_FILE, [*found.reordered, *((SET_ASIDE, path) for path in found.out_of_reach)])
        writer.catalogue.put_files([new for _, new in found.renamed])
        pruned = db.execute("DELETE FROM files WHERE position = ?", [SET_ASIDE]).rowcount if prune else 0
    return len(found.gone) + pruned
