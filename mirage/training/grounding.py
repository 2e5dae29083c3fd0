"""Keeping the vocabulary open. Labels name a few dozen things, and everything else must stay as findable as it was."""

from __future__ import annotations

import copy
import math
import random
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn

from mirage.backbones.small.qformer import QFormer
from mirage.errors import InputError
from mirage.training.data.names import read_words

_TEXTS_PER_STEP = 512


@dataclass
class Grounding:
    words: list[Path] = field(default_factory=list)
    """Files of a wide vocabulary, with a word or phrase on each line."""
    keep_weight: float = 0.01
    """Of the drift of those words' scores from where they were when the stage began."""
    keep_share: float = 1.0
    """Of each batch's images, on which that drift is measured. It costs them a second pass."""
    captions: list[Path] = field(default_factory=list)
    """Files of captions, of any photos, with one on each line."""
    caption_weight: float = 0.03
    """Of the drift of those captions' scores from those of the encoder's own single vector."""


class Anchor:
    """Holds the ``qformer`` and ``retriever`` of ``owner`` as they were.

    Not a module, so that it is neither trained, sharded nor saved.
    """

    def __init__(self, owner: Any, encoder: Any, settings: Grounding) -> None:
        if not isinstance(owner.qformer, QFormer):
            raise InputError("`grounding` needs the default architecture's Q-Former. Set it to null.")
        self._owner, self._encoder, self._settings = owner, encoder, settings
        self._qformer, self._retriever = copy.deepcopy(owner.qformer).eval(), copy.deepcopy(owner.retriever).eval()
        self._words = [word for file in settings.words for word in read_words(file)]
        self._captions = [caption for file in settings.captions for caption in read_words(file)]

    def losses(self, features: torch.Tensor, tokens: torch.Tensor, step: int) -> dict[str, torch.Tensor]:
        """Weighted means. Every name is there at every step."""
        settings, retriever, draw = self._settings, self._owner.retriever, random.Random(step)
        losses = dict.fromkeys(("words", "word_rates", "captions"), tokens.new_zeros(()))
        if self._words:
            words = self._encoder.embed_text(draw.choices(self._words, k=_TEXTS_PER_STEP))
            some = math.ceil(settings.keep_share * len(tokens))
            with torch.no_grad():
                before = self._retriever(self._qformer(features[:some]), words)  # [images, words]
            drift = nn.functional.smooth_l1_loss(retriever(tokens[:some], words), before)
            losses["words"] = settings.keep_weight * drift
            rates = retriever.base_rate(words).expand_as(before)
            losses["word_rates"] = nn.functional.binary_cross_entropy_with_logits(rates, before.sigmoid())
        if self._captions:
            captions = self._encoder.embed_text(draw.choices(self._captions, k=_TEXTS_PER_STEP))
            # Only how the images compare counts, since the two scores have different zeros.
            plain = self._retriever.scale.detach() * (tokens[:, 0].detach() @ captions.T).float()
            gap = retriever(tokens, captions) - plain  # [images, captions]
            drift = nn.functional.smooth_l1_loss(gap, gap.mean(dim=0).expand_as(gap))
            losses["captions"] = settings.caption_weight * drift
        return losses
