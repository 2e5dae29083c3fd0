"""The crop scorer's stage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from mirage.errors import InputError
from mirage.losses.batch import Batch, Sample
from mirage.losses.objective import features_of
from mirage.training.grounding import Anchor, Grounding
from mirage.training.stage import Stage

_LEFT_OUT = -50.0  # a logit that adds nothing to a sum
_POSITIVE_WEIGHT = 2.0


class CropScoring(Stage):
    """Teaches the crop scorer where things are. Tokens and their scores stay as they are, and so do indexes."""

    def __init__(self, grounding: Grounding | None = None, **stage: Any) -> None:
        """
        Args:
            grounding: further losses, which hold the scores of other words where they were.
        """
        super().__init__(**stage)
        self._grounding = grounding

    def choose_trained(self) -> None:
        backbone = self.backbone
        if not backbone.has_grid:
            raise InputError("Only the default architecture's Q-Former says where to crop. Start from such a model.")
        backbone.configure(replace(backbone.config, crop_scorer=True))
        self.thaw(self._scorer.qformer, self._scorer.retriever)
        self._scorer.retriever.sharpness.requires_grad_(False)
        self._scorer.retriever.rate_head.requires_grad_(False)
        self._anchor = Anchor(self._scorer, backbone.encoder, self._grounding) if self._grounding else None

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        if any(sample.boxes is None for sample in batch.samples):
            raise InputError("This data has no boxes. Give mirage.training.data.crops.CropData.")
        scorer, images = self._scorer, len(batch.images)
        features = features_of(self.backbone, batch)
        tokens = scorer.qformer(features)
        text = torch.stack(list(self.backbone.embed(batch.samples[0].queries)))  # a batch shares its wordings
        logits = scorer.cell_logits(tokens, text)[[one.pictures[0] for one in batch.samples]]
        losses = {"boxes": box_loss(logits, batch.samples)}
        if self._anchor is not None:
            losses |= self._anchor.losses(features, tokens, self.global_step)
        return {name: self.mean(loss * images, images) for name, loss in losses.items()}

    @property
    def _scorer(self) -> Any:
        return self.backbone.crop_scorer


def box_loss(logits: torch.Tensor, samples: Sequence[Sample]) -> torch.Tensor:
    """Some cell in a thing's boxes must match it, and none outside them. logits [samples, cells², queries]"""
    cells = round(logits.shape[1] ** 0.5)
    inside = torch.zeros(len(samples), cells, cells, logits.shape[2], dtype=torch.bool)
    starts, ends = torch.arange(cells) / cells, torch.arange(1, cells + 1) / cells
    for grid, sample in zip(inside, samples, strict=True):
        for query, (left, top, right, bottom) in sample.boxes or ():
            grid[..., query] |= ((ends > top) & (starts <= bottom))[:, None] & (ends > left) & (starts <= right)
    inside = inside.flatten(1, 2).to(logits.device)
    shown = torch.cat([sample.labels == 1 for sample in samples if sample.labels is not None]).to(logits.device)
    within, beyond = (logits.float().masked_fill(mask, _LEFT_OUT).logsumexp(dim=1) for mask in (~inside, inside))
    return (_POSITIVE_WEIGHT * shown * nn.functional.softplus(-within) + nn.functional.softplus(beyond)).mean()
