"""The steps that read a value from each image that fits, and combine the values in code."""

from __future__ import annotations

from dataclasses import replace
from decimal import Decimal
from typing import Any

from mirage.answering.collection import IndexCollection
from mirage.answering.executor.dispatch import execute
from mirage.answering.executor.values import needs_a_reader, value_in
from mirage.answering.inference.result import Result
from mirage.answering.inference.scan import chosen
from mirage.plans import language as lang
from mirage.plans.aggregates import Aggregate, Sum
from mirage.results.notes import Note
from mirage.runtime.console import progress

MOST_READ = 12  # for one question, unless the caller gives k


@execute.register
def _aggregate(plan: Aggregate, collection: IndexCollection) -> Result:
    request = collection.request
    listed = execute(lang.List(plan.where), replace(collection, request=replace(request, choices=None)))
    if listed.failure is not None:
        return replace(listed, value=None)
    limit = request.k or MOST_READ
    if needs_a_reader(plan.value) and len(listed.rows) > limit:
        return replace(listed, value=None, failure=Note.TOO_MANY_TO_READ(images=len(listed.rows), limit=limit))
    values: dict[int, Any] = {}
    with progress("Reading", len(listed.rows) * needs_a_reader(plan.value)) as bar:
        for row in listed.rows:
            if (value := value_in(collection, row, plan.value, plan.where)) is not None:
                values[row] = value
            bar.update()
    if not values:
        return replace(listed, value=None, failure=Note.NO_VALUES(images=len(listed.rows)))
    if plan.needs_numbers and not all(isinstance(value, int | Decimal) for value in values.values()):
        return replace(listed, value=None, failure=Note.NO_NUMBERS(), replies=values)
    value, rows, tally = plan.combine(values)
    scores, unread = dict(zip(listed.rows, listed.scores, strict=True)), len(listed.rows) - len(values)
    result = replace(listed, value=value, rows=rows, scores=[scores[row] for row in rows], tally=tally, replies=values)
    result.notes += [Note.UNREAD_VALUES(images=unread)] * bool(unread) + [Note.ROUGH_COUNTS()] * (
        plan.value == lang.Number()
    )
    if isinstance(plan, Sum) and plan.value == lang.Amount() and not unread:
        result.interval = value, value
    if request.choices:
        result.choice = chosen({tuple(value) if isinstance(value, list) else value: 1}, request.choices)[1]
    return result
