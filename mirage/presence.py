"""Is the thing in this collection at all? An image's own score cannot say: the best of many is high by chance."""

import math
from dataclasses import dataclass, field

import numpy as np

from mirage.verdict import Blend

# A few images say little about how unrelated ones score, so the usual logit of one stands in for this many more.
_USUAL_BACKGROUND, _STAND_INS = -7.0, 9
_HIGHEST_BACKGROUND = -3.0  # above this, the typical image is no longer an unrelated one


@dataclass(frozen=True)
class Presence:
    """Two logistic models, of the two ways in which a thing can be there, and what a reader's opinion adds.

    A thing in one photo shows as a best match that stands out for the size of the collection. A common thing may score
    only moderately, but in many photos, which shows in the mean odds whatever the size. Both are judged
    against the background, since some phrases score higher than others on any photo.
    """

    single_bias: float = 0.0
    single_best: float = 1.0
    single_size: float = 0.0
    single_background: float = 0.0
    common_bias: float = 0.0
    common_odds: float = 1.0
    common_background: float = 0.0
    glance: Blend = field(default_factory=Blend)
    """Llama's opinion of the best match, from its 32 tokens."""
    look: Blend = field(default_factory=Blend)
    """The detail reader's."""
    sure: float = 4.0
    """Neither is asked for beyond this logit, in either direction."""

    def by_retriever(self, logits: np.ndarray) -> float:
        """The logit of presence, from every image's logit of relevance. Both ways count as equally likely."""
        best, log_size, background, log_mean_odds = summary(logits)
        single = self.single_bias + self.single_best * best + self.single_size * log_size
        single += self.single_background * background
        common = self.common_bias + self.common_odds * log_mean_odds + self.common_background * background
        return float(np.logaddexp(single, common)) - math.log(2)


def summary(logits: np.ndarray) -> tuple[float, float, float, float]:
    """The best logit, the log of the number of images, an unrelated image's logit, and the log of the mean odds."""
    best = float(logits.max())
    background = min(float(np.median(np.append(logits, [_USUAL_BACKGROUND] * _STAND_INS))), _HIGHEST_BACKGROUND)
    return best, math.log(len(logits)), background, best + math.log(np.exp(logits - best).mean())
