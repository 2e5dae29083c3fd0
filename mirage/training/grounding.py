"""Losses that only the default architecture has: its tokens live in the encoder's text space, and each has a region."""

from __future__ import annotations

import copy
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from mirage.model import MirageModel
from mirage.modules.qformer import cells
from mirage.training.data.names import read_words
from mirage.training.data.samples import UNKNOWN, Sample
from mirage.training.relevance import Search, Texts

_WORDS_PER_STEP = 512
_INSIDE = 0.3  # of the box or of the region, whichever is smaller. A slighter overlap is left unlabelled


@dataclass
class Grounding:
    words: Path | None = None
    """A wide vocabulary, a word or phrase on each line. Labels name few things, and all others must stay findable."""
    keep_weight: float = 0.003
    """Of the drift of those words' scores from where they were when the stage began."""
    caption_weight: float = 0.003
    """Of the drift of captions' scores from those of the encoder's own single vector."""
    box_weight: float = 0.0
    """Of the retriever's loss on each region's token, labelled by the boxes in the region."""


class Anchor:
    """The Q-Former and retriever as they were. Not a module, so that it is neither trained, sharded nor saved."""

    def __init__(self, model: MirageModel, texts: Texts, settings: Grounding) -> None:
        self._model, self._texts = model, texts
        self._qformer, self._retriever = (copy.deepcopy(part).eval() for part in (model.qformer, model.retriever))
        self._words = read_words(settings.words) if settings.words else []
        self._head = model.encoder.pooling_head().float().to(model._device)

    def word_drift(self, features: torch.Tensor, tokens: torch.Tensor, step: int) -> torch.Tensor:
        """Summed over images, and averaged over words."""
        if not self._words:
            return tokens.new_zeros(())
        words = self._texts(random.Random(step).choices(self._words, k=_WORDS_PER_STEP))
        with torch.no_grad():
            before = self._retriever(self._qformer(features), words)
        return nn.functional.smooth_l1_loss(self._model.retriever(tokens, words), before) * len(tokens)

    def caption_drift(self, features: torch.Tensor, tokens: torch.Tensor, samples: Sequence[Sample]) -> torch.Tensor:
        """Only how the images compare for each caption counts, since the two scores have different zeros."""
        if not (captions := [sample.caption for sample in samples if sample.caption]):
            return tokens.new_zeros(())
        texts = self._texts(captions)
        with torch.no_grad():
            nothing = tokens.new_zeros(1, self._head.width), tokens.new_zeros(1, features.shape[1])
            whole = nn.functional.normalize(self._head(features.float(), *nothing)[:, 0].float(), dim=-1)
        gap = self._model.retriever(tokens, texts) - self._retriever.scale.detach() * (
            whole @ texts.T
        )  # [images, captions]
        return nn.functional.smooth_l1_loss(gap, gap.mean(dim=0).expand_as(gap)) * len(tokens)


def region_labels(search: Search, grids: Sequence[int]) -> torch.Tensor:
    """[rows, tokens, queries]: whether the thing is in the token's region. Whole-image tokens are left unlabelled."""
    device = search.labels.device
    regions = cells(grids).to(device)  # [tokens, 4]
    boxes, first = [], 0
    for sample in search.samples:
        boxes += [(first + row, *rest) for row, *rest in sample.boxes]
        first += len(sample.pictures)
    table = torch.tensor(boxes, device=device).reshape(-1, 6)
    places, areas = table[:, 0].long() * search.labels.shape[1] + table[:, 1].long(), table[:, None, 2:]
    sides = torch.minimum(areas[..., 2:], regions[:, 2:]) - torch.maximum(areas[..., :2], regions[:, :2])
    shares = sides.clamp(min=0).prod(dim=-1) / torch.minimum(_size(areas), _size(regions)).clamp(min=1e-9)
    most = torch.zeros(search.labels.numel(), len(regions), device=device)
    most = most.scatter_reduce(0, places[:, None].expand_as(shares), shares.float(), "amax")
    most = most.unflatten(0, search.labels.shape).mT  # [rows, tokens, queries]
    unknown = (search.labels[:, None] == UNKNOWN) | (_size(regions) == 1)[:, None] | ((most > 0) & (most <= _INSIDE))
    unknown |= (search.labels[:, None] > 0) & (most.amax(dim=1, keepdim=True) == 0)  # a label without a box
    return (most > _INSIDE).to(torch.int8).masked_fill(unknown, UNKNOWN)


def _size(areas: torch.Tensor) -> torch.Tensor:
    return (areas[..., 2:] - areas[..., :2]).prod(dim=-1)
