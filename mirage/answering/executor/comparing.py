"""The step that finds each of several things, and compares a value of theirs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from mirage.answering.collection import IndexCollection
from mirage.answering.executor.dispatch import execute
from mirage.answering.executor.facts import Spot, name_of_fact
from mirage.answering.executor.money import Totals
from mirage.answering.executor.tallying import added_up
from mirage.answering.executor.values import Values
from mirage.answering.inference.cells import Cell, related
from mirage.answering.inference.result import Result, Side
from mirage.answering.inference.scan import chosen
from mirage.answering.selecting import select
from mirage.plans import language as lang
from mirage.plans.filters import Says
from mirage.results.notes import Note, Noted
from mirage.results.values import priced
from mirage.retrieval.scoring import probabilities, ranked

_OF_ORDER = ("more", "less", "greatest", "smallest", "difference")
_ALIKE = 2.5  # how much likelier two things are to be equal once someone has thought to ask
_SAME_PLACE = 1.0  # kilometres


class _Side(NamedTuple):
    name: str
    where: lang.Condition
    found: Result


@execute.register
def _side_by_side(plan: lang.SideBySide, collection: IndexCollection) -> Result:
    if isinstance(plan.value, lang.Amount):
        return _spending(plan, collection)
    if plan.value == lang.Number() and plan.relation == "difference":
        return _surplus(plan, collection)
    request = collection.request
    plain = replace(collection, request=replace(request, choices=None, k=None))
    sides = [_find(where, plain) for where in plan.sides]
    result = Result(found=all(side.found.found for side in sides), unsure=any(side.found.unsure for side in sides))
    cited = {row: score for side in sides for row, score in zip(side.found.rows, side.found.scores, strict=True)}
    result.rows, result.scores = list(cited), list(cited.values())
    result.notes = [note for side in sides for note in side.found.notes]
    if missing := [side.name for side in sides if not side.found.rows]:
        return replace(result, found=False, failure=Note.NOT_FOUND(things=missing, without=()))
    if plan.relation == "open":
        return _read_whole(plan, result, collection)
    cells = _cells(plan, sides, plain)
    if unread := [side.name for side, cell in zip(sides, cells, strict=True) if cell is None]:
        what = name_of_fact(plan.value)
        failure = Note.NOT_IN_FILE(fact=what, things=unread) if what else Note.NO_VALUE_OF(things=unread)
        return replace(result, failure=Note.CANNOT_OPEN() if collection.unreadable else failure)
    known = [cell for cell in cells if cell is not None]
    if plan.relation in _OF_ORDER and any(isinstance(cell.value, str) for cell in known):
        return replace(result, failure=Note.NO_NUMBERS())
    alike = _ALIKE if plan.relation in ("same", "different") else 1
    reply, values = related(known, partial(_relate, plan.relation, [side.name for side in sides]), alike)
    result.value = list(reply.value) if plan.relation == "both" else reply.value
    result.sides = [Side(side.name, value, side.found.rows) for side, value in zip(sides, values, strict=True)]
    for side, value in zip(sides, values, strict=True):
        for row in side.found.rows:
            result.replies[row] = [*result.replies.get(row, []), value]  # type: ignore[misc]
    if plan.relation not in ("both", "difference") and all(cell.probability is not None for cell in known):
        result.confidence = reply.probability
    if _are_spots(values):
        result.notes.append(Note.APART(kilometres=_farthest(values), near=_SAME_PLACE))
    if request.choices:
        replies = {} if plan.relation == "both" else reply.outcomes
        result.choice = chosen({one: prob for one, prob in replies.items() if one is not None}, request.choices)[1]
    return result


def _find(where: lang.Condition, collection: IndexCollection) -> _Side:
    alone = replace(collection, request=replace(collection.request, k=1))  # with crops of its own to spend
    found = execute(lang.Best(where), alone)
    return _Side(_name(where), where, found if found.failure is None else Result(found=False))


def _name(where: lang.Condition) -> str:
    return " and ".join(lang.sought(where))


def _surplus(plan: lang.SideBySide, collection: IndexCollection) -> Result:
    """How many more of one thing there are than of another is a matter of every image that shows either."""
    result, choices = added_up({_name(where): where for where in plan.sides}, collection), collection.request.choices
    if result.failure is not None:
        return result
    gap = _relate(plan.relation, (), tuple(side.value for side in result.sides))
    return replace(result, value=gap, choice=chosen({gap: 1}, choices)[1] if choices else None)


def _spending(plan: lang.SideBySide, collection: IndexCollection) -> Result:
    """A side is the sum of the receipts that have its name."""
    names, scores, rows = [_name(where) for where in plan.sides], dict[int, float](), []
    for name in names:
        own: dict[int, float] = {}
        if not isinstance(found := select(collection, [Says((name,))]), Noted):
            assert found.relevance is not None
            places, order = found.rows_in(collection), ranked(found.relevance)
            own = dict(zip(places[order].tolist(), probabilities(found.relevance, order), strict=True))
        scores |= own
        rows.append(list(own))
    totals = Totals.read(collection, list(scores))
    cited = list(totals.amounts) or totals.unread
    result = Result(None, cited, [scores[row] for row in cited], replies=dict(totals.replies), notes=totals.notes)
    if missing := [name for name, own in zip(names, rows, strict=True) if not own]:
        return replace(result, found=False, failure=Note.NOT_FOUND(things=missing, without=()))
    sums = [{one: sum(each.values(), Decimal(0)) for one, each in totals.by_currency(own).items()} for own in rows]
    if unread := [name for name, own in zip(names, sums, strict=True) if not own]:
        return replace(result, failure=Note.NO_VALUE_OF(things=unread))
    values: list[Any] = [
        " + ".join(priced(amount, one) for one, amount in own.items()) if totals.are_mixed else sum(own.values())
        for own in sums
    ]
    result.sides, result.unsure = list(map(Side, names, values, rows)), bool(totals.unread)
    if totals.are_mixed and plan.relation != "both":
        return replace(result, failure=Note.SEVERAL_CURRENCIES())
    result.value = values if plan.relation == "both" else _relate(plan.relation, names, tuple(values))
    if choices := collection.request.choices:
        result.choice = chosen({} if plan.relation == "both" or result.value is None else {result.value: 1}, choices)[1]
    return result


def _cells(plan: lang.SideBySide, sides: Sequence[_Side], collection: IndexCollection) -> list[Cell | None]:
    rows = [side.found.rows[0] for side in sides]
    each = [Values(collection, plan.value, side.where, numeric=plan.relation in _OF_ORDER) for side in sides]
    cells = [values.one(row) for values, row in zip(each, rows, strict=True)]
    said = tuple(dict.fromkeys(cell.value for cell in cells if cell))
    if all(cells) and plan.value == lang.Date() and plan.relation in _OF_ORDER[:-1] and len(said) < len(sides):
        return [Cell(collection.days[row].item()) for row in rows]  # on one day, the time tells
    if all(cells) and len(said) > 1 and plan.relation in ("same", "different") and collection.questioner.is_ours:
        # Two words may name one thing. If so, the reader finds either likely in both images.
        return [values.among(row, said) or cell for values, row, cell in zip(each, rows, cells, strict=True)]
    return cells


def _relate(relation: str, names: Sequence[str], values: tuple[Any, ...]) -> Any:
    """For "greatest" and "smallest" it is a side's name, or None if the leaders are level."""
    first, *rest = values
    match relation:
        case "same" | "different":
            same = _farthest(values) < _SAME_PLACE if _are_spots(values) else len(set(values)) == 1
            return same == (relation == "same")
        case "more" | "less":
            return first > max(rest) if relation == "more" else first < min(rest)
        case "greatest" | "smallest":
            extreme = max(values) if relation == "greatest" else min(values)
            return names[values.index(extreme)] if values.count(extreme) == 1 else None
        case "difference":
            gap = max(values) - min(values)
            return gap.days if isinstance(first, date) else gap
    return values


def _are_spots(values: Sequence[Any]) -> bool:
    return all(isinstance(one, Spot) for one in values)


def _farthest(spots: Sequence[Spot]) -> float:
    return max(float(one.position.kilometres_to(*other.position)) for one in spots for other in spots)


def _read_whole(plan: lang.SideBySide, result: Result, collection: IndexCollection) -> Result:
    read = plan.value
    assert isinstance(read, lang.Read)
    is_weak = collection.questioner.is_ours and len(result.rows) > 1  # it blends them into a reply that fits none
    if is_weak and collection.request.abstain:
        return replace(result, failure=Note.WEAK_ON_SEVERAL())
    prompt = collection.readers.prompt(collection.request, read)
    fits = collection.readers.capacity(collection.request, read) >= len(result.rows)
    reply = collection.reply(result.rows, len(result.rows), prompt, read) if fits else None
    if reply is None or len(reply.rows) < len(result.rows):
        return replace(result, failure=Note.CANNOT_OPEN() if collection.unreadable else Note.NOT_TOGETHER())
    said = reply.response
    if (read.reply == "yes/no" and not isinstance(said.value, bool)) or (
        read.choices and not said.choice and said.value not in read.choices
    ):
        return replace(result, failure=Note.NO_VALUES(images=len(result.rows)))
    result.unsure, result.confidence = result.unsure or is_weak, None if is_weak else said.probability
    return replace(result, value=said.value, choice=said.choice)
