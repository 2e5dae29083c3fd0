"""Logistic regression on marked images, allowing for how they were chosen.

Marks that were chosen at random, or by their scores, can be fitted as they are. Ten yes and ten no that were chosen by
their labels cannot, since they make anything seem to be in half of the images. Nobody says which it was, so both fits
are made, and weighed by how well each explains that these very images were marked.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch.nn.functional import logsigmoid

# Ways to choose by score, as powers of an image's probability and of its complement, after a shift of its logit:
# at random, from the top, and by doubt, as it stands or as earlier marks have moved it.
_BY_SCORE = ((0, 0, 0), (1, 0, 0), (0.75, 0.75, 0), (0.6, 0.6, -2), (0.6, 0.6, 2), (0.6, 0.6, 4))
_BY_LABEL = -1.2  # the prior logit that they were chosen by label instead
_EVEN = 2  # of a beta prior on the share of yeses, among marks that were chosen by label
_ROUNDS, _STEPS, _LONGEST, _SETTLED = 12, 50, 2.0, 1e-3  # the last two are changes in a logit


class Scored(NamedTuple):
    """Some images, as the regression sees them."""

    start: torch.Tensor
    """The logits before anything is learnt."""
    features: torch.Tensor
    marks: torch.Tensor
    """1 for yes, -1 for no, and 0 for none."""

    def logits(self, weights: torch.Tensor) -> torch.Tensor:
        return self.start + self.features @ weights

    def precise(self) -> Scored:
        return Scored(*(one.cpu().double() for one in self))

    def scaled(self, scales: torch.Tensor) -> Scored:
        return self._replace(features=self.features @ scales)


def fit_to_marks(marked: Scored, sample: Scored | None, trust: float) -> torch.Tensor:
    """Weights under a standard normal prior. ``trust`` is how far the marks may be taken for a sample at all."""
    plain = _most_probable(marked, marked.features.new_zeros(marked.features.shape[1]))
    if sample is None:
        return plain
    corrected = _by_label(marked, sample)
    between = (plain.lerp(corrected, share) for share in (0, 0.5, 1))  # a free fit would shrink the rate to the marks
    by_label = torch.stack([_log_joint(marked, one) + _of_labels(marked, _rate(sample, one)) for one in between]).max()
    odds = _BY_LABEL + by_label - _log_joint(marked, plain) - _of_scores(marked, sample)
    return plain.lerp(corrected, trust * odds.sigmoid())


def _by_label(marked: Scored, sample: Scored) -> torch.Tensor:
    """Case-control regression. The marks' odds exceed the other images' by an offset, which depends on the fit."""
    share, rest = (marked.marks > 0).double().mean(), Scored(*(one[sample.marks == 0] for one in sample))
    weights = marked.features.new_zeros(marked.features.shape[1])
    for _ in range(_ROUNDS):
        offset = share.logit() - _rate(rest, weights).logit()
        weights = _most_probable(marked._replace(start=marked.start + offset), weights)
    return weights


def _rate(images: Scored, weights: torch.Tensor) -> torch.Tensor:
    """The share that fit. One more at even odds keeps it from 0 and 1, and keeps a few images from saying much."""
    fits = torch.where(images.marks == 0, images.logits(weights).sigmoid(), images.marks > 0)
    return (fits.sum() + 0.5) / (len(fits) + 1)


def _of_labels(marked: Scored, rate: torch.Tensor) -> torch.Tensor:
    """The log of how much likelier these images are to be chosen by their labels than at random."""
    yes, no = int((marked.marks > 0).sum()), int((marked.marks < 0).sum())
    return _log_beta(yes + _EVEN, no + _EVEN) - _log_beta(_EVEN, _EVEN) - yes * rate.log() - no * (-rate).log1p()


def _of_scores(marked: Scored, sample: Scored) -> torch.Tensor:
    """The same, by their scores."""
    of_yes, of_no, shifts = marked.start.new_tensor(_BY_SCORE).T
    shifted = (one.start[:, None] + shifts for one in (marked, sample))
    own, every = (of_yes * logsigmoid(logits) + of_no * logsigmoid(-logits) for logits in shifted)
    each = (own - every.logsumexp(dim=0) + math.log(len(every))).sum(dim=0)
    return each.logsumexp(dim=0) - math.log(len(each))


def _most_probable(marked: Scored, weights: torch.Tensor) -> torch.Tensor:
    """Newton's method from ``weights``, in steps too short to overshoot far."""
    features, prior = marked.features, torch.ones_like(weights).diag()
    for _ in range(_STEPS):
        probs = marked.logits(weights).sigmoid()
        slope = features.T @ (probs - (marked.marks > 0).double()) + weights
        step = torch.linalg.solve(features.T * probs * (1 - probs) @ features + prior, slope)
        change = float((features @ step).abs().max())
        weights = weights - step / max(1, change / _LONGEST)
        if change < _SETTLED:
            break
    return weights


def _log_joint(marked: Scored, weights: torch.Tensor) -> torch.Tensor:
    return logsigmoid(marked.logits(weights) * marked.marks).sum() - weights.square().sum() / 2


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
