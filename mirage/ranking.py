"""Scoring every image of an index, and deciding which to keep."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from mirage.devices import Batcher
from mirage.index.view import Index

# Enough to hide the cost of a call, and few enough for a CPU's cache. A GPU holds no more than this at a time.
_CHUNK_IMAGES = {"cpu": 256}
_GPU_CHUNK_IMAGES = 512


def score_all(index: Index, score: Callable[[torch.Tensor], torch.Tensor], device: torch.device) -> torch.Tensor:
    """Apply ``score``, from tokens [images, tokens, width] to [images, ...], to a whole index, a chunk at a time."""
    batcher = Batcher(_CHUNK_IMAGES.get(device.type, _GPU_CHUNK_IMAGES))
    results = None
    for rows, tokens in index._chunks(batcher.size):
        values = batcher.run(score, tokens).cpu()
        if results is None:
            results = values.new_empty(len(index), *values.shape[1:])
        results[rows] = values
    assert results is not None, "an empty index is refused before it is scored"
    return results


@dataclass
class Ranking:
    logits: torch.Tensor
    """[images]"""

    def best(self, count: int | None = None) -> list[int]:
        """Rows, best first. Ties keep their order."""
        return self.logits.argsort(descending=True, stable=True)[:count].tolist()

    def logit(self, row: int) -> float:
        return float(self.logits[row])

    def scores(self, rows: Sequence[int]) -> list[float]:
        return self.logits[list(rows)].double().sigmoid().tolist()
