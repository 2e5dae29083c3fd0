"""Scoring every image of an index against phrases."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch

from mirage.backbones.backbone import Backbone
from mirage.errors import InputError
from mirage.index.view import Index
from mirage.runtime.devices import Batcher

# Enough to hide the cost of a call, and few enough for a CPU's cache. A GPU holds no more than this at a time.
_CHUNK_IMAGES = {"cpu": 256}
_GPU_CHUNK_IMAGES = 512


class Scores:
    """The retriever's logits for one index, computed once however many questions need them."""

    def __init__(self, backbone: Backbone, index: Index) -> None:
        self._backbone, self._index = backbone, index
        self._known: dict[tuple[str, ...], np.ndarray] = {}

    def prefetch(self, groups: Iterable[Sequence[str]]) -> None:
        """Score each group of phrases just as ``logits`` would, but in one pass over the tokens."""
        if new := [group for group in dict.fromkeys(map(tuple, groups)) if group and group not in self._known]:
            logits = self._compute(self._index, new).split(list(map(len, new)), dim=1)
            self._known |= {group: one.numpy() for group, one in zip(new, logits, strict=True)}

    def logits(self, phrases: Sequence[str], rows: Sequence[int] | None = None) -> np.ndarray:
        """[rows, phrases]; by default for every row."""
        if rows is not None:
            return self._compute(self._index.subset(rows), [phrases]).numpy()
        self.prefetch([phrases])
        return self._known[tuple(phrases)]

    @torch.no_grad()
    def base_logits(self, phrases: Sequence[str]) -> np.ndarray:
        """[phrases]: for a photo, sight unseen."""
        logits = self._backbone.base_logits(self._backbone.embed(phrases))
        assert logits is not None, "plans are refused for a retriever without base rates"
        return logits.cpu().numpy()

    @torch.no_grad()
    def _compute(self, index: Index, groups: Sequence[Sequence[str]]) -> torch.Tensor:
        backbone = self._backbone
        embedded = [backbone.embed(group) for group in groups]
        return score_all(
            index, lambda tokens: torch.cat([backbone.score(tokens, one) for one in embedded], dim=1), backbone.device
        )


def score_tokens(backbone: Backbone, tokens: torch.Tensor, phrases: Sequence[str]) -> torch.Tensor:
    """A caller's own tokens -> logits [images, phrases]."""
    shape = backbone.tokens_per_image, backbone.token_width
    if not isinstance(tokens, torch.Tensor | np.ndarray) or tuple(tokens.shape[1:]) != shape or not len(tokens):
        found = list(tokens.shape) if hasattr(tokens, "shape") else f"a {type(tokens).__name__}"
        raise InputError(f"tokens must be [images, {shape[0]}, {shape[1]}], as `encode` returns them, not {found}.")
    return backbone.score(torch.as_tensor(tokens).to(backbone.device, torch.float32), backbone.embed(phrases))


def score_all(index: Index, score: Callable[[torch.Tensor], torch.Tensor], device: torch.device) -> torch.Tensor:
    """Apply ``score``, from tokens [images, tokens, width] to [images, ...], to a whole index, a chunk at a time."""
    batcher = Batcher(_CHUNK_IMAGES.get(device.type, _GPU_CHUNK_IMAGES))
    results = None
    for rows, tokens in index.chunks(batcher.size):
        values = batcher.run(score, tokens).cpu()
        if results is None:
            results = values.new_empty(len(index), *values.shape[1:])
        results[rows] = values
    assert results is not None, "an empty index is refused before it is scored"
    return results


def ranked(logits: np.ndarray, count: int | None = None) -> list[int]:
    """The best ``count`` rows, best first. Ties keep their order."""
    rows = np.arange(len(logits))
    if count is not None and count < len(logits):  # sorting them all would cost more than scoring them
        rows = np.flatnonzero(~(logits < np.partition(logits, -count)[-count]))
    return rows[np.argsort(-logits[rows], kind="stable")][:count].tolist()


def probabilities(logits: np.ndarray, rows: Sequence[int]) -> list[float]:
    return torch.from_numpy(logits[list(rows)]).double().sigmoid().tolist()
