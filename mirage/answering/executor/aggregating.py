"""The steps that read a value from each image that fits, and combine the values in code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.answering.executor.dispatch import execute
from mirage.answering.executor.facts import name_of_fact
from mirage.answering.executor.listing import logits_of
from mirage.answering.executor.money import Totals, combined
from mirage.answering.executor.values import Values
from mirage.answering.inference.cells import Cell, draws
from mirage.answering.inference.logits import SURE, sigmoid
from mirage.answering.inference.result import Result
from mirage.answering.inference.scan import chosen
from mirage.answering.receipts import receipts_in
from mirage.plans import language as lang
from mirage.plans.aggregates import Aggregate, Sum, Tally
from mirage.readers.replies import is_a_sentence
from mirage.results.notes import Note
from mirage.retrieval.scoring import probabilities, ranked

_FAINT, _WORTH_READING = -4.0, -3.0  # logits, from which an image that is not listed may add to a total; and is read
_MOST_FAINT = 2000


@dataclass
class _Gathered:
    cells: dict[int, Cell]
    """With the best match first. Some may have None, as images that only may fit."""
    unread: list[int]
    """Those that were tried, and gave no value."""
    untried: list[int] = field(default_factory=list)
    sample: Sequence[int] = ()
    """Those that stand for the others."""


@execute.register
def _aggregate(plan: Aggregate, collection: IndexCollection) -> Result:
    request, counts = collection.request, isinstance(plan.value, lang.Number)
    collection.scores.in_full = True  # each image must be known to fit, and not only how many do
    collection = replace(collection, request=replace(request, choices=None))
    listed = execute(lang.List(plan.where), collection)
    # Where there is none, they add up to 0.
    zero = Result(0, interval=(0, 0), coverage=listed.coverage) if counts and isinstance(plan, Sum) else None
    if not listed.rows:
        return _chosen(zero, request.choices) if zero else replace(listed, value=None)
    if isinstance(plan.value, lang.Amount):
        return _of_receipts(plan, listed, collection, request.choices)
    values = Values(collection, plan.value, plan.where, numeric=plan.needs_numbers or plan.picks_one)
    logits = np.full(len(collection), SURE) if plan.where is None else logits_of(plan.where, collection)
    if counts:
        gathered = _counted(plan, values, listed, logits, collection)
    else:
        gathered = _read(values, list(listed.rows), collection)
    known = {row: cell.value for row, cell in gathered.cells.items() if cell.value is not None}
    fact = name_of_fact(plan.value)
    if not known and gathered.unread:
        failure = Note.NONE_FOUND_HAS(fact=fact) if fact else Note.NO_VALUES(images=len(listed.rows))
        return replace(listed, value=None, failure=failure)
    if not known:
        missing = Result(found=False, failure=Note.NOT_FOUND(things=values.things, without=()))
        return _chosen(zero, request.choices) if zero else missing
    if plan.needs_numbers and not all(type(value) in (int, Decimal) for value in known.values()):
        return replace(listed, value=None, failure=Note.NO_NUMBERS(), replies=known)
    if isinstance(plan, Tally) and not fact and 2 * sum(is_a_sentence(str(one)) for one in known.values()) > len(known):
        return replace(listed, value=None, failure=Note.NO_TALLY(), replies=known)
    result = replace(listed, failure=None, found=listed.found, unsure=listed.failure is not None, replies=known)
    _combine(result, plan, known, gathered, collection)
    scores = dict(zip(listed.rows, listed.scores, strict=True))
    result.scores = probabilities(logits, result.rows) if plan.where is not None else [scores[r] for r in result.rows]
    lacking = [Note.LACKING(files=collection.index.rows(gathered.unread).files, fact=fact)] * bool(gathered.unread)
    result.notes += lacking if fact else collection.questioner.unread(gathered.unread) + [Note.ROUGH_COUNTS()] * counts
    return _chosen(result, request.choices)


def _of_receipts(plan: Aggregate, listed: Result, collection: IndexCollection, choices: Sequence[str] | None) -> Result:
    # A list gives a receipt's best page, and its total may be on another.
    rows = np.flatnonzero(receipts_in(collection.index).whole(np.array(listed.rows))).tolist()
    totals = Totals.read(collection, [*dict.fromkeys([*listed.rows, *rows])])
    result, scores = combined(plan, totals), dict(zip(listed.rows, listed.scores, strict=True))
    result.scores = [scores.get(row, min(scores.values())) for row in result.rows]
    result.found, result.unsure, result.coverage = listed.found, listed.failure is not None, listed.coverage
    result.notes = listed.notes + result.notes
    if choices and totals.are_mixed:
        return replace(result, value=None, failure=Note.SEVERAL_CURRENCIES())
    return result if result.failure else _chosen(result, choices)


def _chosen(result: Result, choices: Sequence[str] | None) -> Result:
    reply = tuple(result.value) if isinstance(result.value, list) else result.value
    return replace(result, choice=chosen({reply: 1}, choices)[1]) if choices else result


def _read(values: Values, rows: list[int], collection: IndexCollection) -> _Gathered:
    """All of them, or else a sample, which is the same each time, with any others that were read before."""
    limit, tried, sample = collection.questioner.most_read, rows, rows
    if values.takes_time and len(rows) > limit:
        sample = np.random.default_rng(0).permutation(sorted(rows))[:limit].tolist()
        untried = set(values.unasked(rows)).difference(sample)
        tried = [row for row in rows if row not in untried]
    with collection.questioner.reading(len(values.unasked(tried)), of=len(values.unasked(rows))) as on_read:
        cells = values.read(tried, on_read=on_read)
    unread, rest = [row for row in tried if row not in cells], sorted(set(rows).difference(tried))
    if rest:
        seconds = collection.questioner.seconds_for(len(rest))
        collection.notes.append(Note.SAMPLED(read=len(tried), images=len(rows), seconds=seconds))
    return _Gathered(cells, unread, rest, [row for row in sample if row in cells])


def _counted(
    plan: Aggregate, values: Values, found: Result, logits: np.ndarray, collection: IndexCollection
) -> _Gathered:
    """The counter takes every image that may fit, and a reader, which may find none, those that matter most."""
    rows, listed = list(found.rows), set(found.rows)
    if not values.has_counter:
        gathered = _read(values, rows, collection)
    else:
        near = ranked(logits, len(rows) + _MOST_FAINT)
        faint = [row for row in collection.index.distinct([*rows, *near]) if row not in listed and logits[row] > _FAINT]
        rough = values.read([*rows, *faint], closely=())
        looks = collection.readers.backbone.config.scan.looks * collection.questioner.is_ours
        doubtful = [row for row in faint[:looks] if logits[row] > _WORTH_READING]
        closely = [*_by_importance(plan, rows, rough), *doubtful][
            : collection.questioner.most_counted
        ] * values.takes_time
        with collection.questioner.reading(len(values.unasked(closely))) as on_read:
            cells = values.read([*rows, *faint], closely, on_read)
        if values.takes_time and (rest := len(rows) - len(closely)) > 0:
            seconds = collection.questioner.seconds_for(rest)
            collection.notes.append(Note.COUNTER_ALONE(rest=rest, images=len(rows), seconds=seconds))
        gathered = _Gathered(cells, [row for row in rows if row not in cells], sample=[r for r in rows if r in cells])
    for row, cell in gathered.cells.items():
        # The list has already weighed each score against the rest of the collection.
        there = float(
            sigmoid(max(logits[row], 0.01) if row in listed and not found.failure else min(logits[row], -0.01))
        )
        gathered.cells[row] = values.or_none(row, cell, there)
    return gathered


def _by_importance(plan: Aggregate, rows: list[int], rough: Mapping[int, Cell]) -> list[int]:
    """Those that may win or, where all of them count, those that are most in doubt."""
    if plan.picks_one:
        return list(plan.combine({row: sum(n * p for n, p in rough[row].outcomes.items()) for row in rows}).rows)
    return sorted(rows, key=lambda row: rough[row].probability or 0)


def _combine(
    result: Result, plan: Aggregate, known: dict[int, Any], gathered: _Gathered, collection: IndexCollection
) -> None:
    """The step runs on the likeliest values. Run on many others that they may be, it gives the doubt."""
    cells, missing = gathered.cells, [*gathered.unread, *gathered.untried]
    result.value, result.rows, result.tally = plan.combine(known)
    result.sampled = bool(gathered.untried)
    is_a_number = type(result.value) in (int, Decimal) and not isinstance(plan.value, lang.Date)
    is_a_number = is_a_number and not (result.tally and name_of_fact(plan.value))
    if not (is_a_number or (result.tally and gathered.untried)):
        return
    others = [plan.combine(one) if one else None for one in draws(cells, missing, gathered.sample)]
    coverage = collection.readers.backbone.config.scan.coverage
    if result.tally:
        totals = [dict(one.tally).get(result.value, 0) if one else 0 for one in others]
        low, _, high = _spread(totals, coverage)
        result.notes += [Note.LIKELY_IN_ALL(value=str(result.value), low=low, high=high)] * bool(gathered.untried)
        return
    if plan.picks_one:
        wins = Counter(one.rows[0] for one in others if one)
        result.value, result.rows, _ = plan.combine(dict(sorted(known.items(), key=lambda pair: -wins[pair[0]])))
        if len(level := [row for row in result.rows if known[row] == result.value]) > 1:
            result.notes.append(Note.AS_MANY(images=len(level) - 1))
    low, middle, high = _spread([one.value if one else 0 for one in others], coverage)
    if gathered.untried and isinstance(plan, Sum):
        result.value = middle
    result.interval = min(low, result.value), max(high, result.value)


def _spread(values: list[Any], coverage: float) -> tuple[Any, Any, Any]:
    ordered, tail = sorted(values), int(len(values) * (1 - coverage) / 2)
    return ordered[tail], ordered[len(ordered) // 2], ordered[-1 - tail]
