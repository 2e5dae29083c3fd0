"""The step that sets a value from two images side by side."""

from __future__ import annotations

from dataclasses import replace

from mirage.answering.collection import IndexCollection
from mirage.answering.executor.dispatch import execute
from mirage.answering.inference.result import Result
from mirage.answering.inference.scan import chosen
from mirage.plans import language as lang


@execute.register
def _side_by_side(plan: lang.SideBySide, collection: IndexCollection) -> Result:
    request = collection.request
    if request.choices:
        chosen({}, request.choices)  # two values are none of them
    result = Result([])
    for where in (plan.left, plan.right):
        side = execute(lang.Best(where, plan.value), replace(collection, request=replace(request, k=1)))
        if side.failure is not None:
            return side
        assert isinstance(result.value, list)
        result.value.append(side.value)  # type: ignore[arg-type]
        result.rows, result.scores = [*result.rows, *side.rows], [*result.scores, *side.scores]
        result.replies |= side.replies
        result.found, result.unsure = result.found and side.found, result.unsure or side.unsure
    return result
