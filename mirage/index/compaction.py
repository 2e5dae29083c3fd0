"""Choosing which shards to write again. Merging, reclaiming space, migrating and sketching are all that one step."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from mirage.backbones import packing
from mirage.index import shards, sketch
from mirage.index.catalogue import Shard
from mirage.index.shards import Basis, MappedShard

MIN_SKETCHED = 4096  # fewer images are scored in full in no time
_REFIT = 8  # an index that has grown so many times over may no longer resemble its basis
_SAMPLE = 1024  # images


class Compaction:
    def __init__(self, folder: Path, stored: list[Shard], live: Mapping[int, int], *, pack: bool, refit: bool) -> None:
        """``live`` counts the rows of each shard that are still in use. ``refit`` allows a new basis."""
        self._live, self._pack = live, pack
        # Ties go by content, not by the random ids, so that the same images give the same basis and the same estimates.
        ordered = sorted(stored, key=lambda one: (-one.rows, one.digest))
        self._shards = {shard: MappedShard(folder, shard) for shard in ordered}
        self._capacity = min((shards.capacity(self._sample(one, 1)[0]) for one in self._shards.values()), default=1)
        newest, total = max(stored, key=lambda shard: shard.basis, default=None), sum(live.values())
        self._basis = Basis(newest.basis, self._shards[newest].tensor("basis")) if newest and newest.basis else None
        if pack and refit and newest and total >= max(MIN_SKETCHED, _REFIT * newest.basis):
            samples = [self._sample(one, 1 + _SAMPLE * len(one) // total) for one in self._shards.values()]
            self._basis = Basis(total, sketch.fit(torch.cat(samples)))

    def groups(self) -> list[list[Shard]]:
        """Each is to become one shard."""
        groups: list[list[Shard]] = []
        room = 0
        for shard in self._shards:
            rows = self._live.get(shard.id, 0)
            if self._is_large(rows) and not self._is_stale(shard):
                continue
            if rows > room or not groups:
                groups.append([])
                room = self._capacity
            groups[-1].append(shard)
            room -= rows
        return [group for group in groups if len(group) > 1 or self._is_stale(group[0])]

    def basis_for(self, rows: int) -> Basis | None:
        """A small shard will soon be merged, and is quick to score without a sketch."""
        return self._basis if self._is_large(rows) else None

    def take(self, shard: Shard, rows: np.ndarray) -> torch.Tensor:
        """Once for each shard, which is then let go, so that memory does not grow with the index."""
        return self._as_stored(self._shards.pop(shard).take(rows))

    def _is_large(self, rows: int) -> bool:
        return rows > self._capacity // 2

    def _is_stale(self, shard: Shard) -> bool:
        basis = self.basis_for(shard.rows)
        unpacked = self._pack and not self._shards[shard].is_packed
        return unpacked or self._live.get(shard.id, 0) < shard.rows or bool(basis and basis.number != shard.basis)

    def _sample(self, shard: MappedShard, count: int) -> torch.Tensor:
        return self._as_stored(shard.take(np.linspace(0, len(shard) - 1, min(count, len(shard))).astype(np.int64)))

    def _as_stored(self, tokens: torch.Tensor) -> torch.Tensor:
        if not self._pack or packing.is_packed(tokens):
            return tokens
        return torch.stack([packing.pack(image) for image in tokens])
