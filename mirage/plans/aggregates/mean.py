from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from mirage.plans.aggregates.aggregate import Aggregate, Combined


@dataclass(frozen=True)
class Mean(Aggregate):
    """Their mean, to two places."""

    verb = "average"
    needs_numbers = True

    def combine(self, values: Mapping[int, Any]) -> Combined:
        return Combined(round(Decimal(sum(values.values())) / len(values), 2), list(values))
