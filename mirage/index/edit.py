"""Adding files to an index, or removing some, without looking at the rest."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from mirage.errors import InputError, StorageError
from mirage.index.catalogue import SET_ASIDE, Catalogue, explained, to_stored
from mirage.index.embedding import Encoding
from mirage.index.facts import stamp_for
from mirage.index.files import FileRecord, stamp_of
from mirage.index.intake import Intake, Item
from mirage.index.lookup import composed
from mirage.index.schema import FORMAT_VERSION
from mirage.index.update import Changes, check_holds_files, common_folder, paths_of
from mirage.index.view import Index, other_weights, places
from mirage.index.writer import Writer, open_writer
from mirage.media.facts.sidecars import Sidecars
from mirage.media.inputs import Inputs
from mirage.runtime.console import Progress


def add_files(folder: Path, inputs: Inputs, encoding: Encoding, progress: Progress | None) -> tuple[Index, Changes]:
    """New files go at the end. One that is there already keeps its place, and is encoded again if it has changed."""
    paths = paths_of(inputs)
    with open_writer(folder, encoding.fingerprint, pack=encoding.pack, mend=False) as writer:
        catalogue = writer.catalogue
        check_holds_files(catalogue)
        if catalogue.get("fingerprint") != encoding.fingerprint:
            raise other_weights(folder)
        lacking, root = _lacking(writer), catalogue.root() or inputs.folder or common_folder(paths)
        placed, new, end, sidecars = {}, 0, catalogue.end, Sidecars()
        for path in paths:
            known = catalogue.file(to_stored(path, root))
            if known is None or known.position == SET_ASIDE:
                placed[end + new], new = path, new + 1
            elif known.stamp != stamp_of(path) or _has_other_facts(catalogue, known, path, sidecars.of(path)):
                placed[known.position] = path
        with writer.beginning(0, ocr=encoding.transcriber is not None):
            catalogue.set_root(root)
            catalogue.db.executemany("DELETE FROM skipped WHERE path = ?", [[to_stored(path, root)] for path in paths])
            catalogue.expect(_held(catalogue) + new + lacking)
        intake = Intake(writer, encoding, progress=progress)
        intake.run((Item.of_file(position, path, root) for position, path in placed.items()), len(placed))
        with catalogue.transaction():
            removed = intake.record_skipped()
        if encoding.transcriber:
            writer.transcribe(encoding.transcriber)
        index = writer.finish(whole=not lacking, notes=inputs.notes)
    return index, Changes(intake.encoded, index.files - intake.encoded, removed)


def remove_files(folder: Path, items: Sequence[str | os.PathLike[str]]) -> tuple[Index, Changes]:
    """Each is a file or a folder, which need no longer exist. The photos themselves are not touched."""
    with explained(folder), closing(Catalogue(folder)) as catalogue:
        root = catalogue.root() or ""
        stored = [(composed(path) + os.sep, name) for name, path in catalogue.paths().items()]
    names = []
    for item in items:
        prefixes = (composed(os.path.join(place, "")) for place in places(item, root) if os.fspath(item))
        under = ([name for path, name in stored if path.startswith(prefix)] for prefix in prefixes)
        if not (found := next(filter(None, under), None)):
            raise InputError(f"{item} is not in the index at {folder}, so nothing was removed.")
        names += found
    return remove_stored(folder, names)


def remove_stored(folder: Path, names: Sequence[bytes]) -> tuple[Index, Changes]:
    """``names`` are paths as the catalogue stores them."""
    pack, rows = any(block.is_packed for block in Index.open(folder).store.blocks), [[name] for name in names]
    with open_writer(folder, "", pack=pack, mend=False) as writer:
        catalogue, lacking = writer.catalogue, _lacking(writer)
        with writer.beginning(0):
            removed = catalogue.db.executemany("DELETE FROM files WHERE path = ?", rows).rowcount
            catalogue.db.executemany("DELETE FROM skipped WHERE path = ?", rows)
            catalogue.expect(_held(catalogue) + lacking)
        index = writer.finish(whole=not lacking)
    return index, Changes(0, index.files, removed)


def _has_other_facts(catalogue: Catalogue, known: FileRecord, path: str, sidecars: list[str]) -> bool:
    query = "SELECT 1 FROM facts WHERE path = ? AND stamp = ?"
    values = [known.path, stamp_for(known.sha256, path, sidecars)]
    return catalogue.version < FORMAT_VERSION or not catalogue.db.execute(query, values).fetchone()


def _held(catalogue: Catalogue) -> int:
    query = "SELECT (SELECT count(*) FROM files WHERE position != ?) + (SELECT count(*) FROM skipped)"
    return catalogue.db.execute(query, [SET_ASIDE]).fetchone()[0]


def _lacking(writer: Writer) -> int:
    """The files that an earlier update never reached. Only a whole update can make up for those."""
    if damaged := writer.damaged_shards():
        file, folder = damaged[0].file(writer.catalogue.folder), writer.catalogue.folder
        raise StorageError(f"The index shard {file} is damaged. Mend it first: `mirage index PHOTOS --out {folder}`.")
    return max(0, (writer.catalogue.expected() or 0) - _held(writer.catalogue))
