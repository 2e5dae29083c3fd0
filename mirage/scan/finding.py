"""What one step over the images concludes, before it is put into words."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from mirage.scan.language import Condition


@dataclass(kw_only=True)
class Finding:
    replies: dict[str, float] = field(default_factory=dict)
    """The chance of each reply, unless the reply is a number or is unread."""
    counts: np.ndarray | None = None
    """The distribution of a number."""
    unread: float | None = None
    """If the reply is yet to be read from the best row, the chance that this is the right image."""
    is_choice: bool = True
    """Whether the reply's chance is worth giving as a confidence."""
    rows: np.ndarray
    """The deciding images, best first."""
    chances: np.ndarray
    """[images]: that it fits what it would be cited for, by its own judgements."""
    missing: Condition | None = None
    """What the question took for granted, if it is probably not there."""
    doubts: list[tuple[list[str], np.ndarray]] = field(default_factory=list)
    """Phrases, and for each image how much doubt about the reply hangs on them, from 0 to 0.25."""
    notes: list[str] = field(default_factory=list)


def yes_or_no(yes: float) -> dict[str, float]:
    return {"No.": 1 - yes, "Yes.": yes}


def best_rows(chances: np.ndarray, *, at_least: int = 0, above: float = 0.5) -> np.ndarray:
    """The likely images, best first."""
    return np.argsort(-chances, kind="stable")[: max(at_least, int((chances > above).sum()))]


def spoken_list(words: list[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"
