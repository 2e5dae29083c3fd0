"""The steps that count several things: which is in more images, and which kinds of a thing there are.

Each count is the one that "How many photos show it?" gets.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.answering.executor.dispatch import execute
from mirage.answering.executor.listing import logits_of
from mirage.answering.inference import counting
from mirage.answering.inference.result import Coverage, Result, Side
from mirage.answering.inference.scan import chosen
from mirage.plans import language as lang
from mirage.plans.aggregates import Sum
from mirage.plans.editing import absent
from mirage.results.notes import Note
from mirage.results.values import Scalar

# The members of a category resemble each other, so a tennis court also scores well for table tennis. A member is
# listed only if it is the best of some image, with at least this logit.
_CLEAR = 2.0


@execute.register
def _rank(plan: lang.Rank, collection: IndexCollection) -> Result:
    counted = {thing: _count(thing, plan.where, collection) for thing in plan.values}
    totals = [_total(one) for one in counted.values()]
    wins = counting.largest(np.stack([one.counts for one in counted.values()])[:, :: -1 if plan.fewest else 1])  # type: ignore[misc]
    order = sorted(range(len(totals)), key=lambda n: (totals[n] if plan.fewest else -totals[n], -wins[n]))
    best, level = order[0], totals[order[0]] == totals[order[1]]
    if level and totals[best] and not plan.of_images and collection.readers.backbone.config.counter:
        return _rank_by_things(plan, collection)
    listed = plan.values if plan.whether else [plan.values[n] for n in order]
    result, choices = _citing({thing: counted[thing] for thing in listed}, collection), collection.request.choices
    if plan.whether:
        result.value = best == 0 and not level
        result.confidence = float(wins[0] if result.value else 1 - wins[0])
    elif not level or choices:
        result.value, result.confidence = plan.values[best], float(wins[best])
    if choices:
        result.choice = chosen({result.value: 1}, choices)[1]
    return result


def _rank_by_things(plan: lang.Rank, collection: IndexCollection) -> Result:
    result = added_up({one: lang.both(lang.Shows(one), plan.where) for one in plan.values}, collection)
    if result.failure is not None:
        return result
    totals, choices = {side.name: side.value for side in result.sides}, collection.request.choices
    extreme = (min if plan.fewest else max)(totals.values())
    leaders = [thing for thing, total in totals.items() if total == extreme]
    value = leaders == [plan.values[0]] if plan.whether else leaders[0] if len(leaders) == 1 or choices else None
    return replace(result, value=value, choice=chosen({value: 1}, choices)[1] if choices else None)


def added_up(things: Mapping[str, lang.Condition | None], collection: IndexCollection) -> Result:
    """A side for each thing, with how many of it there are in all the images together."""
    alone = replace(collection, request=replace(collection.request, choices=None))
    sums = {thing: execute(Sum(where, lang.Number()), alone) for thing, where in things.items()}
    if unread := [thing for thing, one in sums.items() if one.failure is not None]:
        return Result(failure=Note.NO_VALUE_OF(things=unread))
    cited = {row: score for one in sums.values() for row, score in zip(one.rows, one.scores, strict=True)}
    sides = [Side(thing, _total(one), one.rows) for thing, one in sums.items()]
    result = Result(None, list(cited), list(cited.values()), sides=sides, coverage=Coverage(len(collection)))
    result.replies = {row: [f"{t}: {s.replies[row]}" for t, s in sums.items() if row in s.replies] for row in cited}
    result.notes = [note for one in sums.values() for note in one.notes]
    return result


@execute.register
def _kinds(plan: lang.Kinds, collection: IndexCollection) -> Result:
    if choices := collection.request.choices:
        chosen({}, choices)  # a summary is none of them
    logits = collection.logits(plan.values)  # [images, members]
    if plan.where is not None:
        logits = logits[logits_of(plan.where, collection) > 0]
    clear = np.unique(logits.argmax(axis=1)[logits.max(axis=1) > _CLEAR])
    counted = {
        plan.values[n]: _count(plan.values[n], plan.where, collection)
        for n in clear
        if plan.values[n] not in plan.excepted
    }
    counted = dict(
        sorted(((thing, one) for thing, one in counted.items() if one.value), key=lambda pair: -_total(pair[1]))
    )
    if not counted:
        failure = Note.NOT_FOUND(
            things=["any of those kinds", *lang.sought(plan.where)], without=list(absent(plan.where))
        )
        return Result(found=False, failure=failure, coverage=Coverage(len(collection)))
    return replace(_citing(counted, collection), value=list(counted), notes=[Note.BRACKETS()])


def _count(thing: str, where: lang.Condition | None, collection: IndexCollection) -> Result:
    alone = replace(collection, request=replace(collection.request, choices=None))  # with crops of its own to spend
    if side := next((one for one in collection.request.query.sides if one.words == thing), None):
        return _count_within(np.flatnonzero(side.entries[collection.index.entries]), where, alone)
    counted = execute(lang.Count(lang.both(where, lang.Shows(thing))), alone)
    collection.scored = alone.scored
    return counted


def _count_within(rows: np.ndarray, where: lang.Condition | None, collection: IndexCollection) -> Result:
    if not len(rows):
        return Result(0, counts=np.eye(1, len(collection) + 1)[0])
    counted = execute(lang.Count(where), collection.narrowed(rows))
    counts = np.eye(1, len(rows) + 1, _total(counted))[0] if counted.counts is None else counted.counts
    counts = np.pad(counts, (0, len(collection) + 1 - len(counts)))
    return replace(counted, rows=rows[list(counted.rows)].tolist(), counts=counts)


def _citing(counted: Mapping[str, Result], collection: IndexCollection) -> Result:
    """Each thing's best image, then each one's second, and so on. An image's reply is what it is cited for."""
    result = Result(tally=[(thing, _total(one)) for thing, one in counted.items()], coverage=Coverage(len(collection)))
    things: dict[int, list[Scalar]] = {}
    scores: dict[int, float] = {}
    for turn in zip_longest(*(zip(one.rows, one.scores, strict=True) for one in counted.values())):
        for thing, (row, score) in ((thing, cited) for thing, cited in zip(counted, turn, strict=True) if cited):
            things.setdefault(row, []).append(thing)
            scores.setdefault(row, score)
    return replace(result, rows=list(scores), scores=list(scores.values()), replies={**things})


def _total(counted: Result) -> int:
    assert isinstance(counted.value, int)
    return counted.value
