"""What the steps that combine a value from each image have in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from mirage.plans.language import Amount, Condition, Plan, Value


class Combined(NamedTuple):
    value: Any
    rows: Sequence[int]
    """The images to cite, the most telling first."""
    tally: Sequence[tuple[Any, int]] = ()
    """Values, and how many images have each."""


@dataclass(frozen=True)
class Aggregate(Plan, abstract=True):
    """Reads ``value`` from each image that fits, and combines them.

    A subclass is a whole step: it is checked, stored, described, run, and offered to the planner by its name.
    """

    where: Condition | None = None
    value: Value = field(default=Amount())
    verb: ClassVar[str]
    """What it does, as in "add up" the totals."""
    needs_numbers: ClassVar[bool] = False
    picks_one: ClassVar[bool] = False
    """Whether the value is that of the first image that it cites. Of equal ones, that is the first given."""

    def combine(self, values: Mapping[int, Any]) -> Combined:
        """``values`` holds at least one, by row, with the best match first."""
        raise NotImplementedError
