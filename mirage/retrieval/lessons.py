"""Learning a phrase from a few marked images: a Gaussian process over their tokens, around the retriever's logit."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import normalize

from mirage.backbones import packing
from mirage.backbones.backbone import EVERYDAY, LABELLED
from mirage.retrieval.marks import Scored, fit_to_marks

MARKED = 12.0
"""The size of an example's own logit, which no other image reaches."""

# The fall in cosine over which an example's say falls to a third, and the prior standard deviation of that say.
_OF_WORDS, _OF_A_NAME = (0.12, 3.0), (0.25, 15.0)
_LEVELS = (2.0, 2.0, 0.4)  # the same for the level of all the logits, by the words' familiarity
_SLOPE = 0.15  # and for their slope, against that
_FAIR = 8  # marks. Fewer, or any of one kind, are likely corrections of errors, and no sample of the collection
_NAME_LOGIT = -9.0  # a name says nothing of an image, and likeness says everything
_UNRELATED = -4.5  # a logit
_SAME = 1e-4  # how far two copies' products may differ
_BY_USUAL = 0.75  # the share of other images, beside the counter-examples, in saying what is commonplace


class Marked(NamedTuple):
    """The examples of one phrase."""

    tokens: torch.Tensor
    """[examples, tokens, width]"""
    fits: torch.Tensor
    usual: torch.Tensor
    """The tokens of some other images of the collection, which show what is commonplace there."""
    sample: torch.Tensor
    """Those of a fair sample of the images that are asked about, which show how common the thing is."""


class Lesson:
    def __init__(
        self, marked: Marked, by_words: Callable[[torch.Tensor], torch.Tensor], familiarity: float, *, proper: bool
    ) -> None:
        """``by_words`` gives the words' logits for tokens. A ``proper`` noun has a capital, or a script with none."""
        tokens, truth = marked.tokens, marked.fits.cpu()
        self._fits, self._keys = marked.fits, _keys(marked)
        self._wholes = tokens[:, 0] / tokens[:, 0].square().sum(dim=1, keepdim=True)
        logits = by_words(tokens)
        self.is_a_name = _is_a_name(logits.cpu()[truth], familiarity, proper=proper)
        """Whether the words miss the examples, as "Biscuit" misses a dog. They are then left out."""
        self._reach, say = _OF_A_NAME if self.is_a_name else _OF_WORDS
        own = self._scored(tokens, logits)._replace(marks=2.0 * truth - 1).precise()
        values, vectors = torch.linalg.eigh((own.features[:, 2:] + own.features[:, 2:].T) / 2)
        has_both = bool(0 < truth.sum() < len(truth))
        fair = min(1, len(truth) / _FAIR) ** 2 * (1 if has_both else 0.25)
        level = _LEVELS[0] if self.is_a_name else fair * float(np.interp(familiarity, (0, EVERYDAY, LABELLED), _LEVELS))
        scales = torch.block_diag(
            values.new_tensor([level, 0 if self.is_a_name else _SLOPE * level]).diag(),
            vectors / values.clamp(min=0.05).sqrt() * say,
        )
        sample = None
        if has_both and not self.is_a_name and len(marked.sample):  # a name has no level but its examples'
            sample = self._scored(marked.sample, by_words(marked.sample)).precise().scaled(scales)
        self._weights = (scales @ fit_to_marks(own.scaled(scales), sample, fair)).to(logits)

    def __call__(self, tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        """From stored tokens, and what the words alone make of them."""
        scored = self._scored(tokens, logits)
        learnt = scored.logits(self._weights).clamp(1 - MARKED, MARKED - 1)
        return torch.where(scored.marks == 0, learnt, scored.marks * MARKED)

    def _scored(self, tokens: torch.Tensor, logits: torch.Tensor) -> Scored:
        near, same = packing.dot(tokens, torch.cat([self._keys, self._wholes])).chunk(2, dim=-1)
        likeness = ((near.amax(dim=1) - 1) / self._reach).exp()
        return Scored(
            start=torch.full_like(logits, _NAME_LOGIT) if self.is_a_name else logits,
            features=torch.column_stack([torch.ones_like(logits), logits, likeness]),
            marks=(((same[:, 0] - 1).abs() < _SAME) * (2.0 * self._fits - 1)).sum(dim=1).sign(),
        )


def _is_a_name(logits: torch.Tensor, familiarity: float, *, proper: bool) -> bool:
    """From the logits of the images marked yes. People mark what was missed, so a familiar word must miss by far."""
    if not len(logits) or (familiarity >= EVERYDAY and not proper):
        return False
    return bool(logits.max() < (0 if proper and familiarity < EVERYDAY else _UNRELATED))


def _keys(marked: Marked) -> torch.Tensor:
    """[examples, width]: the token of each that shows the thing, or in a counter-example whatever is most like it.

    That is the one that the other examples share, and that is rare elsewhere, unlike the lawn under a dog. Of a lone
    example, it is the whole.
    """
    tokens, fits = normalize(marked.tokens, dim=-1), marked.fits
    if (wanted := int(fits.sum())) < 2:
        return tokens[:, 0]

    def shared_with(images: torch.Tensor) -> torch.Tensor:
        """[examples, tokens, images]"""
        return torch.stack([(tokens @ other.T).amax(dim=2) for other in images], dim=2)

    weights = torch.where(fits, 1 / (wanted - 1), (_BY_USUAL - 1) / max(len(fits) - wanted, 1))
    common = shared_with(marked.usual).topk(-(-len(marked.usual) // 4)).values.mean(dim=2)
    keys = tokens[torch.arange(len(tokens)), (shared_with(tokens) @ weights - _BY_USUAL * common).argmax(dim=1)]
    closest = tokens[torch.arange(len(tokens)), (tokens @ keys[fits].mean(dim=0)).argmax(dim=1)]
    return torch.where(fits[:, None], keys, closest)
