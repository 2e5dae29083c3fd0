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
    glance: Blend = field(default_factory=lambda: Blend(before=0.0, reader=1.0))
    """Llama's opinion from the 32 tokens, and how far the retriever's informs it."""
    look: Blend = field(default_factory=lambda: Blend(reader=0.5))
    """The detail reader's opinion, as a revision of one image's score."""

    def at_even_odds(self, logits: np.ndarray, base_rates: np.ndarray | float) -> np.ndarray:
        return self.bias + self.score * logits + self.base_rate * base_rates


def outcomes(subject: np.ndarray, seen: np.ndarray, base_rate: float) -> np.ndarray:
    """[2, images]: the chance that each image is the one meant and that the answer is No (row 0) or Yes (row 1).

    All three are logits: of the subject in each image, of the thing asked about there at even odds, and of that thing
    in any photo. The image that is meant shows the thing half the time, and the others only at its base rate. So
    showing a rare thing makes an image likelier to be the one.
    """
    meant = subject - np.logaddexp(0, seen + base_rate)
    logits = np.stack([meant, meant + seen])
    odds = np.exp(logits - logits.max())
    return odds / odds.sum()


def chance(logit: np.ndarray | float) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(np.asarray(logit, dtype=np.float64) / 2)  # a sigmoid that cannot overflow
