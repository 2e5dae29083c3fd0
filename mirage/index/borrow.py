"""Taking tokens from the automatic indexes, so that what a question has had encoded is not encoded again."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

import torch

from mirage.errors import MirageError
from mirage.index.cache import cache_folder
from mirage.index.catalogue import is_index
from mirage.index.embedding import Encoding
from mirage.index.listing import About
from mirage.index.view import Index


class Neighbours:
    """Those other than ``folder`` that have the same fingerprint. Opened only once there is something to encode."""

    def __init__(self, folder: Path, encoding: Encoding) -> None:
        self._folder, self._fingerprint, self._pads = folder, encoding.fingerprint, encoding.pads

    def __call__(self, sha256: bytes) -> list[tuple[torch.Tensor, About]]:
        if sha256 in self._holders:
            index, first = self._holders[sha256]
            with suppress(MirageError):  # a damaged neighbour only costs the encoding
                rows = index.rows_of_file(first)
                return [(index.stored(row), index.store.listing.about(index.entries[row])) for row in rows]
        return []

    @cached_property
    def _holders(self) -> dict[bytes, tuple[Index, int]]:
        holders = {}
        for folder in set(filter(is_index, cache_folder().glob("*"))) - {self._folder}:
            with suppress(MirageError):
                index = Index.open(folder)
                if index.store.fingerprint == self._fingerprint and not (self._pads and index.store.maybe_sideways):
                    hashes = index.store.listing.sha256[index.entries]
                    holders.update({bytes(one): (index, row) for row, one in enumerate(hashes)})
        return holders
