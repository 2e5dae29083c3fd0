"""The files' facts, and the records' fields: as rows of the catalogue, and as columns for a reader."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import xxhash

from mirage.index.columns import Columns
from mirage.index.files import stamp_of
from mirage.index.listing import transposed
from mirage.media.decode import ImageInput
from mirage.media.facts import VERSION, read_facts
from mirage.media.places import LEVELS, Position, label


class FactRow(NamedTuple):
    """A row of the catalogue's ``facts`` table, after its path."""

    stamp: int = 0
    """Changes when reading them again could give others."""
    taken: str | None = None
    north: float | None = None
    east: float | None = None
    tags: str | None = None
    """As JSON. None until they have been read."""

    @classmethod
    def read(cls, source: ImageInput, sidecars: Sequence[str] = (), stamp: int = 0) -> FactRow:
        facts = read_facts(source, sidecars)
        north, east = facts.position or (None, None)
        return cls(stamp, facts.taken.isoformat() if facts.taken else None, north, east, json.dumps(facts.tags))


def stamp_for(sha256: bytes, path: str, sidecars: Sequence[str]) -> int:
    beside = [(os.path.basename(one), stamp_of(one)) for one in sidecars]
    return xxhash.xxh3_64_intdigest(sha256 + ascii((VERSION, os.path.basename(path), beside)).encode()) >> 1


@dataclass(frozen=True)
class FactTable:
    """By entry of the listing."""

    position: np.ndarray
    """[2, entries]: north and east, or NaN."""
    is_read: np.ndarray
    tags: Columns
    fields: Columns
    """A record's own, with its id."""

    @classmethod
    def of(cls, rows: Iterable[tuple]) -> FactTable:
        """From each entry's north, east, tags and fields."""
        north, east, tags, own = transposed(rows, 4)
        is_read = np.array([one is not None for one in tags], bool)
        return cls(np.array([north, east], np.float64), is_read, Columns.of(tags), Columns.of(own))

    @classmethod
    def unread(cls, entries: int) -> FactTable:
        """For an index from before they were stored."""
        none = Columns(**vars(Columns.of([None])) | {"codes": np.zeros(entries, np.int32)})
        return cls(np.broadcast_to(np.nan, (2, entries)), np.zeros(entries, bool), none, none)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> FactTable:
        tags, own = (Columns(*(arrays[f"{of}.{one.name}"] for one in fields(Columns))) for of in ("tags", "fields"))
        return cls(arrays["position"], arrays["is_read"], tags, own)

    def arrays(self) -> dict[str, np.ndarray]:
        both = {"tags": self.tags, "fields": self.fields}
        columns = {f"{of}.{one.name}": getattr(held, one.name) for of, held in both.items() for one in fields(Columns)}
        return {"position": self.position, "is_read": self.is_read, **columns}

    def position_of(self, entry: int) -> Position | None:
        north, east = self.position[:, entry].tolist()
        return None if math.isnan(north) else Position(north, east)

    def described(self, entry: int) -> tuple[str | int | None, dict[str, Any]]:
        """A match's id and metadata: a record's own fields, or else what its file says."""
        if own := self.fields[entry]:
            return own.pop("id"), own
        tags, position = self.tags[entry], self.position_of(entry)
        place = label(*(tags.get(level) for level in LEVELS if level != "county"))
        return None, ({"place": place} if place else {}) | ({"position": list(position)} if position else {}) | tags
