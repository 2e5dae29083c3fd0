"""A plan with other images to pick, or another thing to look for."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from typing import Any, TypeVar

from mirage.plans import language as lang
from mirage.plans.language import Condition, Plan

_Node = TypeVar("_Node", bound=lang.Node)


def picked(plan: Plan) -> Condition | None:
    """What holds in the images that its answer is about."""
    match plan:
        case lang.Any(condition, where):
            return lang.both(where, condition)
        case lang.All(condition, where):
            return where if where is not None or isinstance(condition, lang.Not) else condition
        case lang.SideBySide(sides):
            return lang.either(*sides)
        case lang.Rank():
            return lang.both(plan.where, lang.either(*map(lang.Shows, plan.values)))
    return getattr(plan, "where", None)


def with_where(plan: Plan, change: Callable[[Condition | None], Condition | None]) -> Plan | None:
    """None if the plan does not pick its images by one condition."""
    if isinstance(plan, lang.Any) and plan.where is None:
        return lang.Any(change(plan.condition))
    return replace(plan, where=change(plan.where)) if hasattr(plan, "where") else None  # type: ignore[call-arg]


def swapped(condition: Condition | None, thing: Condition) -> Condition:
    """``thing`` in place of the first thing that is sought. What must be absent, or was added later, stays."""
    match condition:
        case lang.And() if len(lang.sought(thing)) >= len(lang.sought(condition)) > 1:  # "a cat and a mouse" for both
            return reduce(lang.And, (~lang.Shows(phrase) for phrase in absent(condition)), thing)
        case lang.And(lang.Not() as unwanted, present):
            return unwanted & swapped(present, thing)
        case lang.And(first, rest):
            return swapped(first, thing) & rest
        case lang.Not(lang.Shows()):
            return ~thing
        case lang.Counted(least=least, most=most) if type(thing) is lang.Shows:
            return lang.Counted(thing.phrase({}), least=least, most=most)
    return thing


def pruned(condition: Condition | None, change: Callable[[lang.Shows, bool], Condition | None]) -> Condition | None:
    """With each phrase that must be seen, or must not, changed or dropped. ``change`` is told if it is the latter."""
    match condition:
        case lang.And(left, right):
            return lang.both(pruned(left, change), pruned(right, change))
        case lang.Not(lang.Shows() as unwanted):
            return None if (changed := change(unwanted, True)) is None else ~changed
        case lang.Shows(parts) if all(isinstance(part, str) for part in parts):
            return change(condition, False)
    return condition


def substituted(node: _Node, old: Condition, new: Condition) -> _Node:
    """With ``new`` wherever ``old`` stood."""

    def change(held: Any) -> Any:
        if isinstance(held, tuple):
            return tuple(map(change, held))
        if not isinstance(held, lang.Node) or not held.children():
            return new if held == old else held
        return replace(held, **{name: change(child) for name, child in vars(held).items()})

    return change(node)


def reworded(node: _Node, change: Callable[[str], str]) -> _Node:
    """With every phrase, question and choice in it changed."""

    def changed(held: Any) -> Any:
        if isinstance(held, tuple):
            return tuple(map(changed, held))
        if not isinstance(held, lang.Node | lang.Variable):
            return change(held) if isinstance(held, str) else held
        vars(twin := copy.copy(held)).update({name: changed(one) for name, one in vars(held).items()})
        return held if twin == held else twin

    return changed(node)


def rephrased(node: _Node, old: str, new: str, question: Callable[[str], str]) -> _Node:
    """Looking for ``new`` wherever it looked for ``old``. ``question`` rewords what a reader is asked."""

    def swap(words: str) -> str:
        return new if words == old else words

    def changed(held: Any) -> Any:
        match held:
            case tuple():
                return tuple(map(changed, held))
            case lang.Shows() | lang.Number():
                return reworded(held, swap)
            case lang.Read():
                return replace(held, question=question(held.question), choices=tuple(map(swap, held.choices)))
            case lang.Rank():
                return replace(held, values=tuple(dict.fromkeys(map(swap, held.values))), where=changed(held.where))
            case lang.Node():
                return replace(held, **{name: changed(child) for name, child in vars(held).items()})
        return held

    return changed(node)


def without(plan: Plan, phrase: str) -> Plan | None:
    """Asking the same with no regard to ``phrase``. None if the plan would make no sense."""

    def rest(condition: Condition | None) -> Condition | None:
        match condition:
            case lang.And(left, right) | lang.Or(left, right):
                first, second = rest(left), rest(right)
                return second if first is None else first if second is None else type(condition)(first, second)
            case lang.Not(inner):
                return None if (kept := rest(inner)) is None else ~kept
        return None if isinstance(condition, lang.Shows) and condition.parts == (phrase,) else condition

    shorter = with_where(plan, rest)
    if isinstance(shorter, lang.Rank) and len(shorter.values) > 2:
        shorter = replace(shorter, values=tuple(one for one in shorter.values if one != phrase))
    if shorter is None or phrase in things_in(shorter):
        return None
    is_of_a_thing = isinstance(plan, lang.Best) or isinstance(getattr(plan, "value", None), lang.Number | lang.Property)
    return None if is_of_a_thing and not lang.sought(picked(shorter)) else shorter


def things_in(plan: Plan) -> dict[str, str]:
    """Each plain phrase that it looks for, with how it does: "no dog", "exactly 2 giraffes"."""
    nodes = list(plan.walk())
    unwanted = {one for node in nodes if isinstance(node, lang.Not) for one in lang.sought(node.condition)}
    things = {one: one for one in plan.values} if isinstance(plan, lang.Rank) else {}
    for node in nodes:
        if isinstance(node, lang.Shows) and len(node.parts) == 1 and isinstance(thing := node.parts[0], str):
            things[thing] = "no " * (thing in unwanted) + node.phrase({})
    return things


def subjects(condition: Condition | None) -> list[str]:
    """Each of "cats or dogs", but only the first of "dogs and a beach", where the rest says which images."""
    match condition:
        case lang.And(first, second):
            return subjects(first) or subjects(second)
        case lang.Or(first, second):
            return subjects(first) + subjects(second)
        case lang.Shows(parts) if all(isinstance(part, str) for part in parts):
            return lang.sought(condition)
    return []


def absent(condition: Condition | None) -> Iterator[str]:
    """The phrases that it wants not to be seen."""
    if isinstance(condition, lang.Not):
        yield from lang.sought(condition.condition)
    elif isinstance(condition, lang.And):
        yield from (*absent(condition.left), *absent(condition.right))
