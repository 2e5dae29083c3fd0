"""What one step over the images concludes, before it is put into words."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from mirage.plans.language import Condition
from mirage.retrieval.ranking import top

YES, NO = "Yes.", "No."
UNSURE_BELOW = 0.65  # the confidence under which an answer says so
WORTH_CITING = 0.1  # the least probability of being the image that is meant


@dataclass(kw_only=True)
class Finding:
    replies: dict[str, float] = field(default_factory=dict)
    """The probability of each reply, unless the reply is a number or is unread."""
    counts: np.ndarray | None = None
    """The distribution of a number."""
    unread: float | None = None
    """If the reply is yet to be read from the best row, the probability that this is the right image."""
    is_choice: bool = True
    """Whether the reply's probability is worth giving as a confidence."""
    rows: np.ndarray
    """The deciding images, best first."""
    probs: np.ndarray
    """[images]: that it fits what it would be cited for, by its own scores."""
    missing: Condition | None = None
    """What the question took for granted, if it is probably not there."""
    doubts: list[tuple[list[str], np.ndarray]] = field(default_factory=list)
    """Phrases, and for each image how much doubt about the reply hangs on them. A variance, so 0.25 is a toss-up."""
    notes: list[str] = field(default_factory=list)


def yes_or_no(yes: float) -> dict[str, float]:
    return {NO: 1 - yes, YES: yes}


def best_rows(probs: np.ndarray, *, at_least: int = 0, above: float = 0.5) -> np.ndarray:
    """The likely images, best first."""
    return top(probs, max(at_least, int((probs > above).sum())))


def spoken_list(words: list[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"
