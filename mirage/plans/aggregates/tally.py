from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mirage.plans.aggregates.aggregate import Aggregate, Combined


@dataclass(frozen=True)
class Tally(Aggregate):
    """The commonest value, and how many images have each."""

    gives: str = "commonest"
    """Or "all" the values, or their "number"."""
    verb = "tally"

    def combine(self, values: Mapping[int, Any]) -> Combined:
        """An image with several values, such as keywords, counts for each."""
        each = {row: held if isinstance(held, tuple) else (held,) for row, held in values.items()}
        counts = Counter(one for held in each.values() for one in held)
        rows, tally = sorted(each, key=lambda row: -max(map(counts.__getitem__, each[row]))), counts.most_common()
        value = {"commonest": tally[0][0], "all": [one for one, _ in tally], "number": len(tally)}[self.gives]
        return Combined(value, rows, tally)
