"""Is the thing in this collection at all? An image's own score cannot say: the best of many is high by chance."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Presence:
    """Two logistic models, of the two ways in which a thing can be there, and a third for the reader's opinion.

    A thing in one photo shows as a best match that stands out for the size of the collection. A common thing may score
    only moderately, but in many photos, which shows in the mean odds whatever the size.
    """

    single_bias: float = 0.0
    single_best: float = 1.0
    single_size: float = 0.0
    common_bias: float = 0.0
    common_odds: float = 1.0
    look_bias: float = 0.0
    look_retriever: float = 1.0
    look_reader: float = 0.0
    """With zero, no second look is taken."""
    sure: float = 4.0
    """Nor is one taken beyond this logit, in either direction."""

    def by_retriever(self, logits: np.ndarray) -> float:
        """The logit of presence, from every image's logit of relevance. Both ways count as equally likely."""
        best, log_size, log_mean_odds = summary(logits)
        single = self.single_bias + self.single_best * best + self.single_size * log_size
        common = self.common_bias + self.common_odds * log_mean_odds
        return float(np.logaddexp(single, common)) - math.log(2)

    def after_look(self, by_retriever: float, by_reader: float) -> float:
        return self.look_bias + self.look_retriever * by_retriever + self.look_reader * by_reader


def summary(logits: np.ndarray) -> tuple[float, float, float]:
    """The best logit, the logarithm of the number of images, and the logarithm of their mean odds."""
    best = float(logits.max())
    return best, math.log(len(logits)), best + math.log(np.exp(logits - best).mean())
