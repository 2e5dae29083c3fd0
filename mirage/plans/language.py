"""The plan language. A plan is frozen data in three layers: conditions and values per image, and one step over all."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import ClassVar

COMPARISONS = {"==": operator.eq, ">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_SIGNS = {"==": "exactly", ">=": "at least", "<=": "at most", ">": "more than", "<": "less than"}
# A test is named by its phrase. One of a neighbouring image, or of a position, adds fields behind a mark that no
# checked text can hold. The mark is also the key of the offset, among the values that are bound.
MARK = "\ud800"


@dataclass(frozen=True)
class Variable:
    """Stands for each of a named list of values in turn. It belongs to the nearest step that ranges over it."""

    name: str
    values: Sequence[str]
    none: str = "None"
    """The reply when no value fits."""

    def __post_init__(self) -> None:
        if isinstance(self.values, list):
            object.__setattr__(self, "values", tuple(self.values))


@dataclass(frozen=True)
class Node:
    def walk(self) -> Iterator[Node]:
        """This node and all below it."""
        yield self
        for field in fields(self):
            if isinstance(child := getattr(self, field.name), Node):
                yield from child.walk()


@dataclass(frozen=True)
class Ranging(Node):
    """A step that tries each value of ``over``, except ``but``, in its condition."""

    over: Variable
    condition: Condition
    but: str | None = None

    @property
    def values(self) -> list[str]:
        return [value for value in self.over.values if value != self.but]


# What holds, or does not, in one image.


class Condition(Node):
    """Combine conditions with ``&``, ``|`` and ``~``."""

    def __and__(self, other: Condition) -> Condition:
        return And(self, other)

    def __or__(self, other: Condition) -> Condition:
        return Or(self, other)

    def __invert__(self) -> Condition:
        return Not(self)

    def __bool__(self) -> bool:
        raise TypeError("Combine conditions with &, | and ~. Python's and, or and not would drop one of them.")


@dataclass(frozen=True, init=False)
class Shows(Condition):
    """The image shows a phrase, whose parts are joined by spaces: ``Shows("dog")``, ``Shows(animal, "on a sofa")``."""

    parts: tuple[str | Variable, ...]

    def __init__(self, *parts: str | Variable) -> None:
        object.__setattr__(self, "parts", parts)

    def phrase(self, bound: dict[str, str]) -> str:
        words = " ".join(part if isinstance(part, str) else bound[part.name] for part in self.parts)
        return f"{words}{MARK}{bound[MARK]}" if bound.get(MARK, "0") != "0" else words


@dataclass(frozen=True)
class Not(Condition):
    condition: Condition


@dataclass(frozen=True)
class And(Condition):
    left: Condition
    right: Condition


@dataclass(frozen=True)
class Or(Condition):
    left: Condition
    right: Condition


@dataclass(frozen=True)
class Some(Ranging, Condition):
    """The condition holds for at least one value."""


@dataclass(frozen=True)
class Compare(Condition):
    """``Compare(HowMany(...), ">=", 3)``"""

    count: HowMany
    sign: str
    number: int


@dataclass(frozen=True)
class Position(Condition):
    """The image's place in the order: ``Position("<=", 10)`` is the first ten, ``Position(">=", -10)`` the last."""

    sign: str
    number: int

    def phrase(self, bound: dict[str, str]) -> str:
        return MARK.join(["", bound.get(MARK, "0"), self.sign, str(self.number)])


@dataclass(frozen=True)
class Neighbour(Condition):
    """There is an image beside this one, and the condition holds in it."""

    condition: Condition
    step: ClassVar[int]

    def moved(self, bound: dict[str, str]) -> tuple[Condition, dict[str, str]]:
        return Position(">=", 1) & self.condition, {**bound, MARK: str(int(bound.get(MARK, 0)) + self.step)}


@dataclass(frozen=True)
class Previous(Neighbour):
    step = -1


@dataclass(frozen=True)
class Next(Neighbour):
    step = 1


# What is read from the image that First, Last or At picks. A condition gives Yes or No, and None the image itself.


class Value(Node):
    pass


@dataclass(frozen=True)
class Which(Ranging, Value):
    """The values for which the condition holds."""


@dataclass(frozen=True)
class HowMany(Ranging, Value):
    """The number of values for which the condition holds."""


@dataclass(frozen=True)
class Date(Value):
    """When the image was taken."""


@dataclass(frozen=True)
class Read(Value):
    """The reader's reply to an open question about the image."""

    question: str


# The step over all images. Images are in order of date where they have one, else in the order given.


class Plan(Node):
    """A whole plan. ``str(plan)`` gives it in words."""

    def __str__(self) -> str:
        return describe(self)


@dataclass(frozen=True)
class All(Plan):
    """Does the condition hold in every image? With ``where``, in every such image, taking for granted that some are."""

    condition: Condition
    where: Condition | None = None


@dataclass(frozen=True)
class Any(Plan):
    """Does the condition hold in any image? With ``where``, in any such image, taking for granted that some are."""

    condition: Condition
    where: Condition | None = None


@dataclass(frozen=True)
class Count(Plan):
    """How many images fit?"""

    where: Condition | None = None


@dataclass(frozen=True)
class List(Plan):
    """Which images fit?"""

    where: Condition


@dataclass(frozen=True)
class First(Plan):
    """The value in the first image that fits. Without ``where``, ``Which`` takes the first in which some value does."""

    where: Condition | None = None
    value: Value | Condition | None = None


@dataclass(frozen=True)
class Last(Plan):
    """As ``First``, from the other end."""

    where: Condition | None = None
    value: Value | Condition | None = None


@dataclass(frozen=True)
class At(Plan):
    """The value in the image at a position: 1 is the first, and -1 the last."""

    position: int
    value: Value | Condition | None = None


@dataclass(frozen=True)
class Distinct(Ranging, Plan):
    """For how many values does the condition hold in at least one image?"""


@dataclass(frozen=True)
class Never(Ranging, Plan):
    """The values for which the condition holds in no image."""


@dataclass(frozen=True)
class CountNever(Ranging, Plan):
    """For how many values does the condition hold in no image?"""


@dataclass(frozen=True)
class Most(Ranging, Plan):
    """The value for which the condition holds in the most images."""


@dataclass(frozen=True)
class Least(Ranging, Plan):
    """The value for which the condition holds in the fewest images, which may be none."""


NODES: tuple[type[Node], ...] = (
    *(Shows, Not, And, Or, Some, Compare, Position, Previous, Next, Which, HowMany, Date, Read),
    *(All, Any, Count, List, First, Last, At, Distinct, Most, Least, Never, CountNever),
)


def phrases(node: Node | None, bound: dict[str, str] | None = None) -> list[str]:
    """Every phrase that the node tests in an image, as often as it does."""
    if node is None:
        return []
    bound = bound or {}
    if isinstance(node, Shows | Position):
        return [node.phrase(bound)]
    if isinstance(node, Neighbour):
        return phrases(*node.moved(bound))
    if isinstance(node, Ranging):
        found = [phrases(node.condition, {**bound, node.over.name: value}) for value in node.values]
    else:
        found = [phrases(child, bound) for child in vars(node).values() if isinstance(child, Node)]
    return [phrase for some in found for phrase in some]


# A plan in plain words, so that its user can see whether the question was understood.


def describe(plan: Plan) -> str:
    match plan:
        case All(condition, where):
            return f"Check whether in every image{_where(where)}, {clause(condition)}."
        case Any(condition, where):
            return f"Check whether in any image{_where(where)}, {clause(condition)}."
        case Count(where):
            return f"Count the images{_where(where)}."
        case List(where):
            return f"List the images{_where(where)}."
        case First(where, value) | Last(where, value):
            if where is None and isinstance(value, Which):
                where = Some(value.over, value.condition, value.but)
            return f"Take the {type(plan).__name__.lower()} image{_where(where)}{_then(value)}."
        case At(-1, value):
            return f"Take the last image{_then(value)}."
        case At(position, value):
            return f"Take image {abs(position):,}{' from the end' if position < 0 else ''}{_then(value)}."
        case Distinct():
            return f"Count each {_each(plan)} for which, in some image, {clause(plan.condition)}."
        case Never() | CountNever():
            verb = "Name" if isinstance(plan, Never) else "Count"
            return f"{verb} each {_each(plan)} for which, in no image, {clause(plan.condition)}."
        case Most() | Least():
            extreme = "most" if isinstance(plan, Most) else "fewest"
            return f"Find the {_each(plan)} with the {extreme} images{_where(plan.condition)}."
    return repr(plan)


def clause(condition: Condition) -> str:
    match condition:
        case Shows():
            return f"{_quote(condition)} is seen"
        case Not(Shows() as shows):
            return f"{_quote(shows)} is not seen"
        case Not(Some() as some):
            return f"for no {_each(some)} {_nested(some.condition)}"
        case Not(inner):
            return f"it is false that {_nested(inner)}"
        case And(left, right) | Or(left, right):
            sides = (clause(side) if type(side) is type(condition) else _nested(side) for side in (left, right))
            return f" {type(condition).__name__.lower()} ".join(sides)
        case Some():
            return f"for some {_each(condition)} {_nested(condition.condition)}"
        case Compare(HowMany() as count, sign, number):
            return f"for {_SIGNS.get(sign, sign)} {number} of {_values(count)} {_nested(count.condition)}"
        case Position(sign, number):
            return f"the position is {_SIGNS.get(sign, sign)} {number:,}" + " (-1 is the last)" * (number < 0)
        case Neighbour(inner):
            return f"in the {type(condition).__name__.lower()} image {_nested(inner)}"
    return repr(condition)


def _nested(condition: Condition) -> str:
    inner = condition.condition if isinstance(condition, Not) else condition
    return clause(condition) if isinstance(inner, Shows) else f"({clause(condition)})"


def _where(where: Condition | None) -> str:
    return "" if where is None else f" where {clause(where)}"


def _then(value: Value | Condition | None) -> str:
    match value:
        case Which():
            return f", and say for which {_each(value)} {clause(value.condition)}"
        case HowMany():
            return f", and count each {_each(value)} for which {clause(value.condition)}"
        case Date():
            return ", and give its date"
        case Read(question):
            return f', and ask of it "{question}"'
        case Condition():
            return f", and check whether {clause(value)}"
    return ""


def _each(step: Ranging) -> str:
    return f"<{step.over.name}>" + ("" if step.but is None else f" other than {step.but}")


def _values(step: Ranging) -> str:
    return f"the values of {_each(step)}"


def _quote(shows: Shows) -> str:
    return '"' + " ".join(f"<{p.name}>" if isinstance(p, Variable) else str(p) for p in shows.parts) + '"'
