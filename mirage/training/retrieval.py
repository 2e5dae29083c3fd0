"""The retriever's stage."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch

from mirage.errors import InputError
from mirage.losses import relevance
from mirage.losses.batch import Batch
from mirage.losses.objective import Output
from mirage.training.grounding import Anchor, Grounding
from mirage.training.stage import Stage


class RetrieverWarmUp(Stage):
    """Teaches the retriever which images are relevant. Llama does not run, so this is the cheap place to learn."""

    def __init__(
        self,
        train_qformer: bool = False,
        positive_weight: float = 5.0,
        grounding: Grounding | None = None,
        **stage: Any,
    ) -> None:
        """
        Args:
            train_qformer: let the Q-Former learn too. The default retriever is small, and most of its skill is there.
            positive_weight: of relevant images in the loss.
            grounding: further losses, for the default architecture.
        """
        super().__init__(**stage)
        self._train_qformer, self._positive_weight, self._grounding = train_qformer, positive_weight, grounding

    def choose_trained(self) -> None:
        self.thaw(self.backbone.retriever, *[self.backbone.qformer] * self._train_qformer)
        self.prepare_retrieval()

    def prepare_retrieval(self) -> None:
        if self._grounding is not None:
            self._anchor = Anchor(self.backbone, self.backbone.encoder, self._grounding)

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        if not any(sample.queries for sample in batch.samples) and not any(sample.turns for sample in batch.samples):
            raise InputError("This data says nothing of relevance. Give conversations or labelled objects.")
        samples = [replace(sample, turns=(), caption=None) for sample in batch.samples]
        return self.retrieval_losses(self.model(replace(batch, samples=samples, positive_weight=self._positive_weight)))

    def retrieval_losses(self, output: Output) -> dict[str, torch.Tensor]:
        searches, images = output.searches, len(output.tokens)
        # Begun from the trained weights, so that a batch without images still has a gradient, of zero.
        zero = 0 * next(p for p in self.parameters() if p.requires_grad).sum()
        losses = {"relevance": self.mean(zero + output.relevance_sum, output.labelled)}
        if not self.training:
            found, needles = relevance.needle_recall(searches)
            self.measure("needle_recall", found / max(needles, 1), needles)
            return losses
        if self.backbone.has_planner:  # plans need each phrase's base rate
            rates = ((self.backbone.base_logits(one.queries), one.labels) for one in searches)
            pairs = [(logits.expand_as(labels), labels) for logits, labels in rates if logits is not None]
            total, count = relevance.loss(self.backbone, pairs, self._positive_weight)
            losses["rates"] = self.mean(zero + total, count)
        if self._grounding is not None:
            terms = self._anchor.losses(output.features, output.tokens, self.global_step)
            losses |= {name: self.mean(loss * images, images) for name, loss in terms.items()}
        return losses
