"""An index of a developer's records, which are added, replaced and removed by their ids."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import closing
from pathlib import Path
from typing import Any

from mirage.errors import InputError, StorageError
from mirage.index.catalogue import SET_ASIDE, Catalogue, explained, key_of
from mirage.index.edit import remove_stored
from mirage.index.embedding import Encoding
from mirage.index.intake import Intake, Item
from mirage.index.schema import STREAMING
from mirage.index.update import Changes
from mirage.index.view import Index, other_weights
from mirage.index.writer import open_writer
from mirage.media.decode import detached
from mirage.media.inputs import Inputs
from mirage.media.records import Record, checked_id
from mirage.runtime.console import Progress, plural, say


def index_records(
    folder: Path,
    inputs: Inputs,
    encoding: Encoding,
    *,
    add: bool,
    prune: bool,
    rebuild: bool,
    progress: Progress | None,
) -> tuple[Index, Changes]:
    """With ``add``, the others stay, and one that is replaced keeps its place. Otherwise it holds only these."""
    with open_writer(folder, encoding.fingerprint, pack=encoding.pack, mend=not add, rebuild=rebuild) as writer:
        catalogue = writer.catalogue
        if catalogue.get("root"):
            raise InputError(f"The index at {folder} holds the files of a folder. Give records an index of their own.")
        if catalogue.get("fingerprint") != encoding.fingerprint and not rebuild:
            raise other_weights(folder)
        held = dict(catalogue.db.execute("SELECT path, position FROM files"))
        if isinstance(inputs.sources, list):  # then it can be refused before anything has changed
            keys = {item.key for item in _items(inputs, held, catalogue.end if add else None)}
            if not (add or prune) and (refusal := _too_many_lost(folder, held.keys() - keys, len(held))):
                raise refusal
        with writer.beginning(0, ocr=encoding.transcriber is not None):
            catalogue.set(STREAMING, catalogue.get(STREAMING) or "some" if add else "all")
        if rebuild:
            writer.clear(encoding.fingerprint)
        if damaged := writer.damaged_shards():
            say(f"Found {plural(len(damaged), 'damaged shard')}. Their records are dropped until they are given again.")
            writer.drop(damaged)
            with catalogue.transaction():
                catalogue.set(STREAMING, "all")
        intake, seen = Intake(writer, encoding, progress=progress), set[bytes]()
        errors: list[Exception] = []
        intake.run(_until_broken(_items(inputs, held, catalogue.end if add else None, seen), errors), inputs.total)
        for error in errors:
            if isinstance(error, OSError):  # or it would pass for a fault of the index's own disk
                raise InputError(f"The records broke off: {error!r}. The {len(seen):,} before are stored.") from error
            raise error
        lost = set() if add else held.keys() - seen
        refusal = None if prune else _too_many_lost(folder, lost, len(held), stored=len(seen))
        with catalogue.transaction() as db:
            db.executemany("DELETE FROM files WHERE path = ?", [[key] for key in (() if refusal else lost)])
            earlier = [row for row in db.execute("SELECT path FROM skipped") if not add or row[0] in seen]
            db.executemany("DELETE FROM skipped WHERE path = ?", earlier)
            removed = len(lost) + intake.record_skipped(keep=True)
            if not add or catalogue.get(STREAMING) == "some":
                catalogue.unset(STREAMING)
        writer.transcribe(encoding.transcriber)
        index = writer.finish()
    if refusal:
        raise refusal
    return index, Changes(intake.encoded, index.files - intake.encoded, removed)


def remove_records(folder: Path, items: Iterable[Any]) -> tuple[Index, Changes]:
    """Each is an id, or a record."""
    ids = [checked_id(one.get("id") if isinstance(one, Mapping) else one, "What is to be removed") for one in items]
    with explained(folder), closing(Catalogue(folder)) as catalogue:
        held = {key for (key,) in catalogue.db.execute("SELECT path FROM files UNION SELECT path FROM skipped")}
    if unknown := [one for one in ids if key_of(one) not in held]:
        raise InputError(f"No record in the index at {folder} has the id {unknown[0]!r}, so nothing was removed.")
    return remove_stored(folder, list(map(key_of, ids)))


def _items(
    inputs: Inputs, held: Mapping[bytes, int], end: int | None, seen: set[bytes] | None = None
) -> Iterator[Item]:
    """New records are placed from ``end`` on. Without that, all are placed as they come."""
    seen = set() if seen is None else seen
    for number, record in enumerate(inputs):
        assert isinstance(record, Record)
        if end is not None and record.is_numbered:
            raise InputError(f"Record {number} has no id. To be added, each needs an 'id' that no other has.")
        seen.add(key := key_of(record.id))
        position = number
        if end is not None and (position := held.get(key, SET_ASIDE)) == SET_ASIDE:
            position, end = end, end + 1
        # A stream may close or overwrite a picture once it moves on.
        image = record.image if isinstance(inputs.sources, list) else detached(record.image)
        yield Item(position, key, image, record.fields)


def _until_broken(items: Iterator[Item], errors: list[Exception]) -> Iterator[Item]:
    """Ends quietly, so that the records which the encoder has in hand are stored too."""
    try:
        yield from items
    except Exception as error:
        errors.append(error)


def _too_many_lost(folder: Path, lost: Set[bytes], held: int, stored: int = 0) -> StorageError | None:
    if len(lost) * 2 <= held:
        return None
    done = f"The {stored:,} given were stored, and none was removed" if stored else "Nothing was changed"
    return StorageError(
        f"{len(lost):,} of the {plural(held, 'record')} in the index at {folder}, such as {json.loads(min(lost))!r}, "
        f"are not among those given. {done}. To add records and keep the rest, pass add=True. "
        "To remove the rest, pass prune=True."
    )
