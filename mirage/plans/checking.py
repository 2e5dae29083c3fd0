"""Every plan is checked before it runs, whoever wrote it."""

from __future__ import annotations

import re
import reprlib
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from numbers import Integral
from typing import get_type_hints

from mirage.errors import InputError, check_option, check_text
from mirage.plans.aggregates import Aggregate, Tally
from mirage.plans.language import (
    AREAS,
    COMPARISONS,
    NODES,
    PERIODS,
    RELATIONS,
    REPLIES,
    At,
    Compare,
    Condition,
    Counted,
    Date,
    Fact,
    Kinds,
    Location,
    Node,
    Number,
    Plan,
    Position,
    Property,
    Ranging,
    Rank,
    Read,
    Shows,
    SideBySide,
    Variable,
    phrases,
)

MAX_DEPTH = 24
MAX_VALUES = 100
MAX_SIDES = 8
MAX_PHRASES = 256
MAX_TESTS = 5000  # of a phrase in one image, once every variable is spelt out
MAX_TEXT = 500
MAX_NUMBER = 10**9

_CONDITION = "a condition, such as Shows('dog')"
_EXPECTED = {
    **dict.fromkeys(("condition", "where", "left", "right"), _CONDITION),
    "over": "a Variable",
    "but": "one of the variable's values",
    "count": "HowMany(...)",
    "value": "a condition, Which(...), HowMany(...), Date(), Read(...) or another value",
}
_types: Callable[[type], dict[str, type]] = cache(get_type_hints)


def check(plan: object) -> Plan:
    """The plan itself, or an ``InputError`` that says what is wrong with it."""
    if not isinstance(plan, Plan):
        steps = ", ".join(kind.__name__ for kind in NODES if issubclass(kind, Plan))
        raise InputError(f"A plan starts with one of {steps} from mirage.plans, not with {_show(plan)}.")
    _Checker().visit(plan, {}, depth=1, repeats=1)
    if (count := len(set(phrases(plan)))) > MAX_PHRASES:
        raise InputError(f"The plan looks for {count:,} phrases, and the limit is {MAX_PHRASES}. Use shorter lists.")
    return plan


def check_variable(variable: Variable) -> None:
    check_words(variable.name, "A variable's name")
    check_words(variable.none, f"The word for no {variable.name}")
    if not isinstance(variable.values, tuple) or not 1 <= len(variable.values) <= MAX_VALUES:
        raise InputError(f"{variable.name!r} needs a list of 1 to {MAX_VALUES} values, not {_show(variable.values)}.")
    for value in variable.values:
        check_words(value, f"Each value of {variable.name!r}")
    if len({word.casefold() for word in (*variable.values, variable.none)}) <= len(variable.values):
        raise InputError(f"{variable.name!r} has a value twice, or its word for none as a value. Remove one.")


def check_words(text: object, what: str) -> None:
    if not isinstance(text, str) or not text.strip() or len(text) > MAX_TEXT:
        raise InputError(f"{what} must be text of 1 to {MAX_TEXT} characters, not {_show(text)}.")
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"{what} holds bytes that are not UTF-8. Check the encoding that it was read with.")


class _Checker:
    def __init__(self) -> None:
        self._tests = 0

    def visit(self, node: Node, scope: dict[str, Variable], depth: int, repeats: int) -> set[str]:
        """The names of the variables from ``scope`` that the node uses."""
        if depth > MAX_DEPTH:
            raise InputError(f"The plan is nested more than {MAX_DEPTH} deep. Put alternatives in a Variable.")
        if type(node) not in NODES:
            raise InputError(f"{type(node).__name__} is not a step of a plan. Use those in mirage.plans.")
        _check_fields(node)
        if isinstance(node, Shows):
            return self._shows(node, {} if isinstance(node, Counted) else scope, repeats)
        if isinstance(node, Ranging):
            return self._ranging(node, scope, depth, repeats)
        return {name for child in node.children() for name in self.visit(child, scope, depth + 1, repeats)}

    def _ranging(self, node: Ranging, scope: dict[str, Variable], depth: int, repeats: int) -> set[str]:
        step, name = type(node).__name__, node.over.name
        check_variable(node.over)
        if node.but is not None:
            check_option(f"{step}'s but", node.but, tuple(node.over.values))
        if not node.values:
            raise InputError(f"{step} leaves out the only value of {name!r}. Add values, or remove but.")
        used = self.visit(node.condition, {**scope, name: node.over}, depth + 1, repeats * len(node.values))
        if name not in used:
            raise InputError(f"{step} ranges over {name!r}, but its condition never uses it. Put it in a Shows.")
        return used - {name}

    def _shows(self, node: Shows, scope: dict[str, Variable], repeats: int) -> set[str]:
        self._tests += repeats
        if self._tests > MAX_TESTS:
            raise InputError(f"The plan makes more than {MAX_TESTS:,} tests of each image. Use shorter lists.")
        for part in node.parts or ("",):
            if not isinstance(part, Variable):
                check_words(part, "Each part of Shows that is not a Variable")
                continue
            check_variable(part)
            if scope.get(part.name) != part:
                raise InputError(
                    f"Nothing ranges over the variable {part.name!r} with these values. "
                    "Use it inside Some, Which, HowMany, Distinct, Most or Least."
                )
        return {part.name for part in node.parts if isinstance(part, Variable)}


def _check_fields(node: Node) -> None:
    step = type(node).__name__
    for field in fields(node):
        given, kind = getattr(node, field.name), _types(type(node))[field.name]
        if field.name in _EXPECTED and not isinstance(node, Fact) and not isinstance(given, kind):
            raise InputError(f"{step}'s {field.name} must be {_EXPECTED[field.name]}, not {_show(given)}.")
    if isinstance(node, Tally):
        check_option("Tally's gives", node.gives, ("commonest", "all", "number"))
    if isinstance(node, Read):
        check_text(node.question, "question of Read")
        check_option("Read's reply", node.reply, REPLIES)
        _check_list(node.choices, 0, "Read's choices")
    elif isinstance(node, Rank | Kinds):
        _check_list(node.values, 2, f"{step}'s values")
        _check_list(getattr(node, "excepted", ()), 0, f"{step}'s exceptions")
    elif isinstance(node, Property):
        check_words(node.name, "Property's name")
        check_option("Property's reply", node.reply, ("word", "number"))
    elif isinstance(node, Number) and node.thing is not None:
        check_words(node.thing, "Number's thing")
    elif isinstance(node, Date):
        check_option("Date's by", node.by, PERIODS)
    elif isinstance(node, Location):
        check_option("Location's by", node.by, AREAS)
    elif isinstance(node, Fact):
        check_words(node.name, "Fact's name")
        _check_list(node.but, 0, "Fact's but")
    elif isinstance(node, Counted):
        least, most = node.least, node.least if node.most is None else node.most
        if not (_is_whole(least) and _is_whole(most) and 1 <= least <= most):
            raise InputError(f"Counted needs whole numbers with 1 <= least <= most, not {least!r} and {node.most!r}.")
    elif isinstance(node, Aggregate | SideBySide) and isinstance(node.value, Ranging):
        raise InputError(f"{step}'s value must be Amount(), Date(), Number(), Property(...) or Read(...).")
    elif isinstance(node, SideBySide):
        _check_sides(node)
    elif isinstance(node, Compare):
        check_option("Compare's sign", node.sign, tuple(COMPARISONS))
        if not _is_whole(node.number) or node.number < 0:
            raise InputError(f"Compare's number must be a whole number from 0 to 10^9, not {_show(node.number)}.")
    elif isinstance(node, Position):
        check_option("Position's sign", node.sign, tuple(COMPARISONS))
        if not _is_whole(node.number):
            raise InputError(f"Position counts from 1, or from -1 for the last image; {_show(node.number)} is none.")
    elif isinstance(node, At) and (not _is_whole(node.position) or node.position == 0):
        raise InputError(f"At's position counts from 1, or from -1 for the last image; {_show(node.position)} is none.")


def _check_sides(plan: SideBySide) -> None:
    sides, relation = plan.sides, plan.relation
    if not (isinstance(sides, tuple) and 2 <= len(sides) <= MAX_SIDES and all(isinstance(s, Condition) for s in sides)):
        raise InputError(f"SideBySide's sides must be a tuple of 2 to {MAX_SIDES} conditions, not {_show(sides)}.")
    check_option("SideBySide's relation", relation, RELATIONS)
    if relation == "open" and not isinstance(plan.value, Read):
        raise InputError("An open comparison needs a question for the reader. Give it Read(...) as its value.")


def _check_list(values: object, least: int, what: str) -> None:
    if not isinstance(values, tuple) or not least <= len(values) <= MAX_VALUES:
        raise InputError(f"{what} must be a tuple of {least} to {MAX_VALUES} texts, not {_show(values)}.")
    for value in values:
        check_words(value, f"Each of {what}")


def _is_whole(number: object) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool) and abs(int(number)) <= MAX_NUMBER


def _show(given: object) -> str:
    return f"{type(given).__name__}(...)" if isinstance(given, Node) else reprlib.repr(given)
