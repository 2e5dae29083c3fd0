from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mirage.plans.aggregates.aggregate import Aggregate, Combined


@dataclass(frozen=True)
class Sum(Aggregate):
    """The values added up."""

    verb = "add up"
    needs_numbers = True

    def combine(self, values: Mapping[int, Any]) -> Combined:
        return Combined(sum(values.values()), list(values))
