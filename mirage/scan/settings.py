"""What a scan believes before it sees a collection, and how much it may spend."""

from __future__ import annotations

import math
from dataclasses import dataclass

from mirage.errors import InputError


@dataclass(frozen=True)
class ScanSettings:
    rarity: float = 1.5
    """A thing that a question singles out is in n times as many images with n ** -rarity times the chance."""
    lone: float = 0.05
    """How often "all photos with a dog" is said with no thought of a second one."""
    granted: float = 0.7
    """The chance that what a question takes for granted is there."""
    context: float = 1.2
    """How much higher a thing's logit is, there or not, in the images about which someone would think to ask of it."""
    trust: float = 0.7
    """The weight of the judge's evidence in those images, which are harder than most."""
    typical: float = 0.5
    """The chance that a thing is as common in a collection as its base rate says."""
    rate_spread: float = 2.5
    """If it is not, how far its rate strays: a standard deviation, in log odds."""
    telling_matches: float = 5.0
    """A count learns that rate as if from this many matches at most, since the errors for one phrase are shared."""
    coverage: float = 0.9
    """The chance with which a count's likely range is meant to hold the truth."""
    looks: int = 4
    """The most looks in detail for one question."""
    worth_a_look: float = 0.03
    """The least doubt about the reply that one judgement must cause to be looked at, on a scale from 0 to 0.25."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_share = name in ("lone", "granted", "typical", "coverage")
            may_be_zero = name in ("rarity", "context", "looks", "worth_a_look")
            if not (0 < value < (1 if is_share else math.inf) or (may_be_zero and value == 0)):
                allowed = "between 0 and 1" if is_share else "0 or more" if may_be_zero else "above 0"
                raise InputError(f"The scan setting {name!r} must be {allowed}, not {value!r}.")
