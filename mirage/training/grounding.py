"""Keeping the vocabulary open. Labels name a few dozen things, and everything else must stay as findable as it was."""

from __future__ import annotations

import copy
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import nn

from mirage.model import MirageModel
from mirage.training.data.names import read_words
from mirage.training.data.samples import Sample
from mirage.training.relevance import Texts

_WORDS_PER_STEP = 512


@dataclass
class Grounding:
    words: list[Path] = field(default_factory=list)
    """Files of a wide vocabulary, with a word or phrase on each line."""
    keep_weight: float = 0.01
    """Of the drift of those words' scores from where they were when the stage began."""
    caption_weight: float = 0.03
    """Of the drift of captions' scores from those of the encoder's own single vector."""
    contrast_weight: float = 0.0
    """Of finding each caption's own image among those of its batch, or of its process's share of the batch."""


class Anchor:
    """Holds the Q-Former and retriever as they were. Not a module, so that it is neither trained, sharded nor saved."""

    def __init__(self, model: MirageModel, texts: Texts, settings: Grounding) -> None:
        self._model, self._texts, self._settings = model, texts, settings
        self._qformer, self._retriever = (copy.deepcopy(part).eval() for part in (model.qformer, model.retriever))
        self._words = [word for file in settings.words for word in read_words(file)]

    def losses(
        self, features: torch.Tensor, tokens: torch.Tensor, samples: Sequence[Sample], step: int
    ) -> dict[str, torch.Tensor]:
        """Weighted means. Every name is there at every step."""
        settings, retriever = self._settings, self._model.retriever
        losses = dict.fromkeys(("words", "word_rates", "captions", "contrast"), tokens.new_zeros(()))
        if self._words:
            words = self._texts(random.Random(step).choices(self._words, k=_WORDS_PER_STEP))
            with torch.no_grad():
                before = self._retriever(self._qformer(features), words)  # [images, words]
            losses["words"] = settings.keep_weight * nn.functional.smooth_l1_loss(retriever(tokens, words), before)
            rates = retriever.base_rate(words).expand_as(before)
            losses["word_rates"] = nn.functional.binary_cross_entropy_with_logits(rates, before.sigmoid())
        if captioned := [(sample.pictures[0], sample.caption) for sample in samples if sample.caption]:
            captions = self._texts([text for _, text in captioned])
            logits = retriever(tokens, captions)  # [images, captions]
            # Only how the images compare counts, since the two scores have different zeros.
            gap = logits - self._retriever.scale.detach() * (tokens[:, 0].detach() @ captions.T).float()
            drift = nn.functional.smooth_l1_loss(gap, gap.mean(dim=0).expand_as(gap))
            losses["captions"] = settings.caption_weight * drift
            own = torch.tensor([row for row, _ in captioned], device=logits.device)
            losses["contrast"] = settings.contrast_weight * nn.functional.cross_entropy(logits.T, own)
        return losses
