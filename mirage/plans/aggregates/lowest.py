from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mirage.plans.aggregates.aggregate import Aggregate, Combined


@dataclass(frozen=True)
class Lowest(Aggregate):
    """The lowest value, or the earliest date."""

    verb = "take the lowest of"
    picks_one = True

    def combine(self, values: Mapping[int, Any]) -> Combined:
        rows = sorted(values, key=values.__getitem__)
        return Combined(values[rows[0]], rows)
