"""A photo's id comes from its content, so a link outlives a rename. Copies add a mark of their own names to it."""

from __future__ import annotations

from functools import lru_cache
from hashlib import blake2b
from typing import TYPE_CHECKING

import numpy as np

from mirage.errors import NotFoundError

if TYPE_CHECKING:
    from mirage.index.view import Index, Store

PATTERN = "^[0-9a-f]{16}(-[0-9a-f]{12})?$"


def ids_of(view: Index) -> list[str]:
    own, every = _numbers(view), _by_content(view.store)
    shared, counts = np.unique(every[np.isin(every, own)], return_counts=True)
    has_copies = np.isin(own, shared[counts > 1])
    return [
        f"{number:016x}-{_mark(view.store, entry)}" if is_a_copy else f"{number:016x}"
        for number, entry, is_a_copy in zip(own.tolist(), view.entries.tolist(), has_copies, strict=True)
    ]


def row_of(index: Index, photo: str) -> int:
    """If that copy has gone, another will do."""
    number, _, mark = photo.partition("-")
    if not (rows := np.flatnonzero(_kept_numbers(index) == np.uint64(int(number, 16))).tolist()):
        raise NotFoundError("No indexed photo has this id. Its file may have been changed or deleted.")
    return next((row for row in rows if _mark(index.store, index.entries[row]) == mark), rows[0])


def is_lasting(photo: str) -> bool:
    """Whether this id always means the same pixels."""
    return not photo.startswith("0000")


def _numbers(view: Index) -> np.ndarray:
    """An index in memory keeps no hashes, so its files go by their names."""
    numbers = _by_content(view.store)[view.entries]
    for row in np.flatnonzero(numbers == 0).tolist():
        numbers[row] = int(_mark(view.store, view.entries[row]), 16)
    return numbers


_kept_numbers = lru_cache(2)(_numbers)  # every thumbnail looks itself up in the same index


def _by_content(store: Store) -> np.ndarray:
    starts = store.listing.sha256.view(">u8")[:, 0]
    return np.where(starts, starts + store.listing.part.astype(np.uint64), np.uint64(0))


def _mark(store: Store, entry: int) -> str:
    name = store.listing.name(entry), store.facts.described(entry)[0], int(store.listing.part[entry])
    return blake2b(repr(name).encode(), digest_size=6).hexdigest()
