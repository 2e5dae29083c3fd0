"""The images of an index as columns, so that a million open at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

NO_HASH = bytes(32)
_DATE = "datetime64[us]"


class Entry(NamedTuple):
    name: bytes
    """The path as the catalogue stores it. Empty for an image in memory."""
    position: int
    """Its place in the input that it was indexed from, skipped files counted."""
    block: int
    row: int
    taken: str | None = None
    """In ISO form."""
    sha256: bytes = NO_HASH


@dataclass(frozen=True)
class Listing:
    names: np.ndarray
    """Bytes, end to end."""
    starts: np.ndarray
    """Of each name, and then the end of the last."""
    position: np.ndarray
    block: np.ndarray
    row: np.ndarray
    taken: np.ndarray
    """As integers, which safetensors can hold."""
    sha256: np.ndarray

    @classmethod
    def of(cls, entries: Iterable[tuple]) -> Listing:
        """From tuples laid out as ``Entry``."""
        names, *numbers, taken, hashes = list(zip(*entries, strict=True)) or [()] * len(Entry._fields)
        position, block, row = (np.array(column, np.int32) for column in numbers)
        return cls(
            np.frombuffer(b"".join(names), np.uint8),
            np.cumsum([0, *map(len, names)]),
            position,
            block,
            row,
            np.array(taken, _DATE).view(np.int64),
            np.frombuffer(b"".join(hashes), np.uint8).reshape(len(names), len(NO_HASH)),
        )

    def __len__(self) -> int:
        return len(self.position)

    @property
    def dates(self) -> np.ndarray:
        return self.taken.view(_DATE)

    def name(self, number: int) -> bytes:
        return self.names[self.starts[number] : self.starts[number + 1]].tobytes()

    def __iter__(self) -> Iterator[Entry]:
        content = self.names.tobytes()
        names = (content[start:end] for start, end in pairwise(self.starts.tolist()))
        dates = (date and date.isoformat() for date in self.dates.tolist())
        numbers = (column.tolist() for column in (self.position, self.block, self.row))
        return map(Entry, names, *numbers, dates, map(bytes, self.sha256))
