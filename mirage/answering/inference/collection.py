"""What a scan needs to know of a set of images."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

import numpy as np


class Collection(Protocol):
    """Images are known by their rows."""

    def __len__(self) -> int: ...

    def logits(self, phrases: Sequence[str], rows: Sequence[int] | None = None) -> np.ndarray:
        """[rows, phrases]: the logit that the image shows the phrase, calibrated on photos as they come."""

    def base_logits(self, phrases: Sequence[str]) -> np.ndarray:
        """[phrases]: the logit of the share of those photos that show the phrase."""

    def familiarity(self, phrase: str) -> float:
        """0 for words that calibration never met, 1 for everyday ones, and 2 for those that it had labels for."""

    def dates(self) -> Sequence[datetime | None]: ...

    def videos(self) -> Sequence[np.ndarray]:
        """Groups of rows that each count as one."""
