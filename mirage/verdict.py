"""Is the thing that a question asks about in the image that it means? The weights of that decision."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Blend:
    """A logistic model that revises a logit by a reader's opinion. With no weight on the reader, it is not asked."""

    bias: float = 0.0
    before: float = 1.0
    reader: float = 0.0

    def __call__(self, before: float, reader: float) -> float:
        return self.bias + self.before * before + self.reader * reader


@dataclass(frozen=True)
class Verdict:
    """People ask about what may well be there, so Yes and No start even, however rare the thing is in other photos."""

    bias: float = 0.0
    score: float = 1.0
    base_rate: float = -1.0
    sharpness: float = 1.0
    """Multiplies the subject's logits before they say which image is meant."""
    glance: Blend = field(default_factory=lambda: Blend(before=0.0, reader=1.0))
    """Llama's opinion from the 32 tokens, and how far the retriever's informs it."""
    look: Blend = field(default_factory=lambda: Blend(reader=0.5))
    """The detail reader's opinion, as a revision of one image's score."""

    def at_even_odds(self, logits: np.ndarray, base_rates: np.ndarray) -> np.ndarray:
        return self.bias + self.score * logits + self.base_rate * base_rates

    def meant(self, subject_logits: np.ndarray) -> np.ndarray:
        """Each image's chance of being the one that is meant, along the last axis."""
        odds = np.exp(self.sharpness * (subject_logits - subject_logits.max(axis=-1, keepdims=True)))
        return odds / odds.sum(axis=-1, keepdims=True)


def chance(logit: np.ndarray | float) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(np.asarray(logit, dtype=np.float64) / 2)  # a sigmoid that cannot overflow
