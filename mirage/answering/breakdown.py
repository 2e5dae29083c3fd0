"""The groups that an answer's evidence falls into."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from mirage.answering.inference.result import Result
from mirage.plans import aggregates
from mirage.plans import language as lang
from mirage.results.answer import Breakdown, Group, Match
from mirage.results.values import Value, spell


def breakdown_of(plan: lang.Plan | None, result: Result, cited: Mapping[int, Match]) -> Breakdown:
    """``cited`` is the evidence, by row."""
    if result.sides:
        sides = [
            Group(side.name, _label(side.value), [cited[row].position for row in side.rows if row in cited])
            for side in result.sides
        ]
        return Breakdown("sides", sides)
    if isinstance(plan, aggregates.Sum | aggregates.Mean) and result.replies:
        return Breakdown("lines")
    if not (isinstance(plan, lang.Rank | lang.Kinds | aggregates.Tally) and result.tally):
        return Breakdown()
    positions: dict[Value, list[int]] = defaultdict(list)
    for row, match in cited.items():
        held = result.replies.get(row)
        for value in held if isinstance(held, list | tuple) else [held]:  # an image may count for several
            positions[value].append(match.position)
    return Breakdown("tally", [Group(_label(value), count, positions[value]) for value, count in result.tally])


def _label(value: Value) -> str:
    return "" if value is None else spell(value).removesuffix(".")
