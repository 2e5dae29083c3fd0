"""Bringing an index on disk up to date with its photos."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mirage.errors import InputError, StorageError
from mirage.index.catalogue import SET_ASIDE, Catalogue, from_stored
from mirage.index.drives import record_mounts, worth_waiting_for
from mirage.index.embedding import Encoding
from mirage.index.intake import Borrow, Intake, Item
from mirage.index.refreshing import note_pixels, refresh_facts, refresh_pages
from mirage.index.schema import MAYBE_SIDEWAYS
from mirage.index.survey import Survey, survey
from mirage.index.view import Index, other_weights
from mirage.index.writer import open_writer
from mirage.media.decode import is_stored_upright
from mirage.media.inputs import Inputs
from mirage.media.unreadable import UnreadableImage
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
    forget: Callable[[set[bytes], set[bytes]], None] | None = None,
    progress: Progress | None = None,
) -> tuple[Index, Changes]:
    """Where an index of the user's own refuses, an ``automatic`` one waits, rebuilds or sets files aside.

    If anything has changed, ``forget`` is given the hashes that the index holds, and those that have left it.
    """
    paths, fingerprint = paths_of(inputs), encoding.fingerprint
    with open_writer(folder, fingerprint, pack=encoding.pack, wait=automatic, rebuild=rebuild or automatic) as writer:
        catalogue = writer.catalogue
        check_holds_files(catalogue)
        if catalogue.get("fingerprint") != fingerprint and not rebuild:
            if not automatic:
                raise other_weights(folder)
            say("The model has changed, so every image is encoded again.")
            rebuild = True
        root = inputs.folder or catalogue.root() or common_folder(paths)
        found = survey(catalogue, paths, root)
        missing = len(found.gone) + len(found.out_of_reach)
        notes = inputs.notes
        if not prune and (missing * 2 > found.indexed or found.left_behind):
            if not automatic:
                raise StorageError(
                    f"{missing:,} of the {plural(found.indexed, 'image')} in the index at {folder} are missing from "
                    f"{inputs.folder or 'the list given'}, so nothing was changed. Check that this is the right folder "
                    "and that its drive is connected. To remove them for good, pass --prune (prune=True). "
                    "To add these files and keep the rest, pass --add (add=True)."
                )
            waiting = worth_waiting_for(catalogue, found.gone, root)
            found.out_of_reach, found.gone = [*found.out_of_reach, *waiting], list(set(found.gone) - waiting)
            if found.gone:
                notes = [*notes, f"Erased {plural(len(found.gone), 'indexed file')} now gone from the folder."]
        found.gone += set(found.still_missing) - worth_waiting_for(catalogue, found.still_missing, root)
        with writer.beginning(len(paths), ocr=encoding.transcriber is not None):
            removed = _record_moves(catalogue, found, root, prune=prune)
            record_mounts(catalogue, paths)
            sideways = _drop_sideways(catalogue, root, encoding)
        if rebuild:
            writer.clear(fingerprint)
        if damaged := writer.damaged_shards():
            say(f"Found {plural(len(damaged), 'damaged shard')}. Their images are encoded again.")
            writer.drop(damaged)
        unsettled = (survey(catalogue, paths, root) if rebuild or damaged or sideways else found).unsettled
        refresh_facts(catalogue, root)
        intake = Intake(writer, encoding, borrow, progress)
        intake.run((Item.of_file(position, paths[position], root) for position in unsettled), len(unsettled))
        with catalogue.transaction() as db:
            db.execute("DELETE FROM skipped")
            removed += intake.record_skipped()
        refresh_pages(catalogue, root)
        writer.transcribe(encoding.transcriber)
        if encoding.square and not automatic:  # it opens every photo, which no question should wait for
            note_pixels(catalogue, root, encoding.square)
        index = writer.finish(notes=notes)
    if forget and writer.changed:
        forget(set(map(bytes, index.store.listing.sha256)), writer.dropped)
    return index, Changes(intake.encoded, index.files - intake.encoded, removed)


def check_holds_files(catalogue: Catalogue) -> None:
    if catalogue.holds_records:
        raise InputError(
            f'The index at {catalogue.folder} holds records. Give each file as {{"image": path, "id": name}}.'
        )


def paths_of(inputs: Inputs) -> list[str]:
    paths: dict[str, None] = {}  # a file named twice is one entry
    for source in inputs.sources:
        if not isinstance(source, str):
            raise InputError(
                'An index on disk holds files or records, and this image is in memory. Give each as {"image": image, '
                '"id": name}, or leave out the path to index them in memory.'
            )
        paths[source] = None
    return list(paths)


def common_folder(paths: list[str]) -> str:
    try:
        return os.path.commonpath([os.path.dirname(path) for path in paths])
    except ValueError:  # no paths, or several Windows drives
        return os.getcwd()


def _record_moves(catalogue: Catalogue, found: Survey, root: str, *, prune: bool) -> int:
    """Returns how many files left. Their tokens stay until the run ends, in case a file not yet read has them."""
    db = catalogue.db
    catalogue.set_root(root)
    db.executemany(_DELETE_FILE, [[path] for path in (*found.gone, *(old for old, _ in found.renamed))])
    db.executemany(_PLACE_FILE, [*found.reordered, *((SET_ASIDE, path) for path in found.out_of_reach)])
    catalogue.put_files([new for _, new in found.renamed])
    kept = [db.execute("SELECT * FROM facts WHERE path = ?", [old]).fetchone() for old, _ in found.renamed]
    catalogue.put_facts((new.path, *facts[1:]) for (_, new), facts in zip(found.renamed, kept, strict=True) if facts)
    pruned = db.execute("DELETE FROM files WHERE position = ?", [SET_ASIDE]).rowcount if prune else 0
    return len(found.gone) + pruned


def _drop_sideways(catalogue: Catalogue, root: str, encoding: Encoding) -> bool:
    """The last step of the migration to format 3. Returns whether any photos are to be encoded again."""
    if (pending := catalogue.get(MAYBE_SIDEWAYS)) is None:
        return False
    query = "SELECT path, sha256 FROM files JOIN contents USING (sha256) WHERE page IS NULL AND time IS NULL"
    left, sideways, unchecked = set(pending.split()), [], set()
    for path, sha256 in catalogue.db.execute(query).fetchall() if encoding.pads else ():
        try:
            if (not left or sha256.hex() in left) and not is_stored_upright(from_stored(path, root)):
                sideways.append([sha256])
        except UnreadableImage:
            unchecked.add(sha256.hex())
    catalogue.db.executemany("DELETE FROM contents WHERE sha256 = ?", sideways)
    catalogue.db.execute("DELETE FROM files WHERE sha256 NOT IN (SELECT sha256 FROM contents)")
    catalogue.unset(MAYBE_SIDEWAYS)
    if unchecked:
        catalogue.set(MAYBE_SIDEWAYS, " ".join(unchecked))
    return bool(sideways)
