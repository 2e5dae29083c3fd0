"""What one step over the images concludes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mirage.plans.language import Condition
from mirage.results.notes import Noted
from mirage.retrieval.ranking import top

UNSURE_BELOW = 0.65  # the confidence under which an answer says so
WORTH_CITING = 0.1  # the least probability of being the image that is meant
FAINTEST = 0.3  # the probability under which an image is not counted, however many are expected


class Fits(NamedTuple):
    """Of every image."""

    probs: np.ndarray
    listed: np.ndarray


@dataclass(kw_only=True)
class Finding:
    replies: dict[Any, float] = field(default_factory=dict)
    """The probability of each reply, unless the reply is a number or is unread."""
    counts: np.ndarray | None = None
    """The distribution of a number."""
    number: int | None = None
    """The one to give, if it is not that distribution's middle."""
    unread: float | None = None
    """If the reply is yet to be read from the best row, the probability that this is the right image."""
    is_choice: bool = True
    """Whether the reply's probability is worth giving as a confidence."""
    rows: np.ndarray
    """The deciding images, best first."""
    probs: np.ndarray
    """[images]: that it fits what it would be cited for, by its own scores."""
    fits: Fits | None = None
    """Of a list: the same in the light of the others."""
    missing: Condition | None = None
    """What the question took for granted, if it is probably not there."""
    doubts: list[tuple[list[str], np.ndarray]] = field(default_factory=list)
    """Phrases, and for each image how much doubt about the reply hangs on them. A variance, so 0.25 is a toss-up."""
    failure: Noted | None = None
    notes: list[Noted] = field(default_factory=list)


def yes_or_no(yes: float) -> dict[bool, float]:
    return {False: 1 - yes, True: yes}


def best_rows(probs: np.ndarray, *, at_least: int = 0, above: float = 0.5) -> np.ndarray:
    """The likely images, best first."""
    return top(probs, max(at_least, int((probs > above).sum())))
