"""What the executor needs from a model, and what it hands back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np


class Judge(ABC):
    """Judges each image of one collection on its own. Images are known by their rows."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def shows(self, phrases: Sequence[str]) -> np.ndarray:
        """[images, phrases]: the logit that the image shows the phrase, calibrated on photos as they come."""

    @abstractmethod
    def base_rates(self, phrases: Sequence[str]) -> np.ndarray:
        """[phrases]: the share of those photos that show the phrase, which is what ``shows`` assumes of each image."""

    def look(self, row: int, phrase: str) -> float | None:
        """The logit of ``shows``, revised after a costly look in detail. None where no look can be taken."""
        return None

    def read(self, row: int, question: str) -> str | None:
        """The reply to an open question about one image, within the caller's choices. None if it cannot be read."""
        return None

    def dates(self) -> Sequence[datetime | None]:
        return [None] * len(self)

    def name(self, row: int) -> str:
        """What to call the image when it is itself the reply."""
        return f"Image {row + 1}"


@dataclass(frozen=True)
class Outcome:
    text: str
    found: bool
    confidence: float | None
    plan: str
    """The plan in words, the number of images that it covered, and a count's likely range."""
    rows: list[int]
    """The images that decided it, best first."""
    scores: list[float]
    """For each of ``rows``, the chance that it fits what it is cited for, by its own judgements alone."""
    notes: list[str]
