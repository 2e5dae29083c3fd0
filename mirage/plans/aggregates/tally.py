from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mirage.plans.aggregates.aggregate import Aggregate, Combined


@dataclass(frozen=True)
class Tally(Aggregate):
    """The commonest value, and how many images have each."""

    verb = "tally"

    def combine(self, values: Mapping[int, Any]) -> Combined:
        counts = Counter(values.values())
        rows = sorted(values, key=lambda row: -counts[values[row]])
        return Combined(values[rows[0]], rows, counts.most_common())
