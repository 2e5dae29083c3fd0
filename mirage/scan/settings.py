"""What a scan believes before it sees a collection, and how much it may spend."""

from __future__ import annotations

import math
from dataclasses import dataclass

from mirage.errors import InputError


@dataclass(frozen=True)
class ScanSettings:
    natural_rate: float = 0.036
    """The share of images that show a phrase, over the images and phrases on which the judge was calibrated."""
    rarity: float = 0.5
    """A thing that a question singles out is in n times as many images with n ** -rarity times the chance."""
    lone: float = 0.1
    """How often "all photos with a dog" is said with no thought of a second one."""
    granted: float = 0.8
    """The chance that what a question takes for granted is there."""
    rate_spread: float = 2.0
    """How far a collection's own rate strays from the natural one: a standard deviation, in log odds."""
    telling_images: float = 20.0
    """A count learns the collection's rate as if from this many images at most, as a phrase's errors are shared."""
    coverage: float = 0.9
    """The chance with which a count's likely range is meant to hold the truth."""
    looks: int = 4
    """The most looks in detail for one question."""
    worth_a_look: float = 0.03
    """The least doubt about the reply that one judgement must cause to be looked at, on a scale from 0 to 0.25."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_share = name in ("natural_rate", "lone", "granted", "coverage")
            may_be_zero = name in ("rarity", "looks", "worth_a_look")
            if not (0 < value < (1 if is_share else math.inf) or (may_be_zero and value == 0)):
                allowed = "between 0 and 1" if is_share else "0 or more" if may_be_zero else "above 0"
                raise InputError(f"The scan setting {name!r} must be {allowed}, not {value!r}.")
