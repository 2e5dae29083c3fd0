from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mirage.plans.aggregates.aggregate import Aggregate, Combined


@dataclass(frozen=True)
class Each(Aggregate):
    """The list of values."""

    verb = "list"

    def combine(self, values: Mapping[int, Any]) -> Combined:
        return Combined(list(values.values()), list(values))
