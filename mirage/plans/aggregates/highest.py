from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mirage.plans.aggregates.aggregate import Aggregate, Combined


@dataclass(frozen=True)
class Highest(Aggregate):
    """The highest value, or the latest date."""

    verb = "take the highest of"
    picks_one = True

    def combine(self, values: Mapping[int, Any]) -> Combined:
        rows = sorted(values, key=values.__getitem__, reverse=True)
        return Combined(values[rows[0]], rows)
