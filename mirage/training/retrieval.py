"""The retriever's stage."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch

from mirage.config import MirageConfig
from mirage.errors import InputError
from mirage.training import relevance
from mirage.training.data.samples import UNKNOWN, Batch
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
        self.thaw(self.model.retriever, *[self.model.qformer] * self._train_qformer)
        self.prepare_retrieval()

    def prepare_retrieval(self) -> None:
        self._texts = relevance.Texts(self.model)
        if self._grounding is not None:
            if self.model.config.is_paper or self.model.config.compressor != "qformer":
                raise InputError("`grounding` needs the default architecture's Q-Former. Set it to null.")
            self._anchor = Anchor(self.model, self._texts, self._grounding)

    def trained_config(self) -> MirageConfig:
        return replace(self.model.config, calibrated=False)

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        if not any(sample.queries for sample in batch.samples) and not any(sample.turns for sample in batch.samples):
            raise InputError("This data says nothing of relevance. Give conversations or labelled objects.")
        features = self.features(batch)
        return self.retrieval_losses(batch, features, self.model.qformer(features))

    def retrieval_losses(self, batch: Batch, features: torch.Tensor, tokens: torch.Tensor) -> dict[str, torch.Tensor]:
        searches = relevance.search(self.model, self._texts, tokens, batch.samples)
        if not self.training:
            found, needles = relevance.needle_recall(searches)
            self.measure("needle_recall", found / max(needles, 1), needles)
        losses = {"relevance": self._cross_entropy([(one.logits, one.labels) for one in searches])}
        if self.model.config.is_paper or not self.training:
            return losses
        rates = [(self.model.retriever.base_rate(one.queries).expand_as(one.logits), one.labels) for one in searches]
        losses["rates"] = self._cross_entropy(rates)
        if self._grounding is not None:
            terms = self._anchor.losses(features, tokens, self.global_step)
            losses |= {name: self.mean(loss * len(tokens), len(tokens)) for name, loss in terms.items()}
        return losses

    def _cross_entropy(self, pairs: list[tuple[torch.Tensor, torch.Tensor]]) -> torch.Tensor:
        """The mean over the known labels of (logits, labels) pairs."""
        shift = not self.model.config.is_paper  # whose scores pass 0.5 sooner, as the paper means them to
        # Begun from the trained weights, so that a batch without images still has a gradient, of zero.
        total = 0 * next(p for p in self.parameters() if p.requires_grad).sum()
        for logits, labels in pairs:
            total = total + relevance.cross_entropy(logits.float(), labels, self._positive_weight, shift=shift)
        return self.mean(total, sum(int((labels != UNKNOWN).sum()) for _, labels in pairs))
