"""The plan language. A plan is frozen data in three layers: conditions and values per image, and one step over all."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import reduce, singledispatch
from typing import ClassVar

COMPARISONS = {"==": operator.eq, ">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
REPLIES = ("text", "word", "name", "number", "yes/no")
PERIODS = ("day", "week", "month", "year", "weekday")
AREAS = ("place", "town", "county", "region", "country")
RELATIONS = ("both", "same", "different", "more", "less", "greatest", "smallest", "difference", "open")
# A test is named by its phrase. One of a neighbouring image, or of a position, adds fields behind a mark that no
# checked text can hold. The mark is also the key of the offset, among the values that are bound.
MARK = "\ud800"
NODES: list[type[Node]] = []
"""Every kind of node, in the order of definition."""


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
    def __init_subclass__(cls, *, abstract: bool = False) -> None:
        if not abstract and cls.__module__.startswith("mirage.plans."):
            NODES.append(cls)

    def children(self) -> list[Node]:
        held = (getattr(self, field.name) for field in fields(self))
        return [one for each in held for one in (each if isinstance(each, tuple) else [each]) if isinstance(one, Node)]

    def walk(self) -> Iterator[Node]:
        """This node and all below it."""
        yield self
        for child in self.children():
            yield from child.walk()


@dataclass(frozen=True)
class Ranging(Node, abstract=True):
    """A step that tries each value of ``over``, except ``but``, in its condition."""

    over: Variable
    condition: Condition
    but: str | None = None

    @property
    def values(self) -> list[str]:
        return [value for value in self.over.values if value != self.but]


# What holds, or does not, in one image.


class Condition(Node, abstract=True):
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


@dataclass(frozen=True, init=False)
class Counted(Shows):
    """The image shows so many of a thing, and at least one: ``Counted("giraffes", least=2, most=2)``."""

    least: int = 1
    most: int | None = None

    def __init__(self, *parts: str, least: int = 1, most: int | None = None) -> None:
        vars(self).update(parts=parts, least=least, most=most)

    @property
    def thing(self) -> str:
        return super().phrase({})

    def allows(self, number: int) -> bool:
        return self.least <= number <= (self.most or number)

    def phrase(self, bound: dict[str, str]) -> str:
        if self.most is None:
            return f"at least {self.least} {super().phrase(bound)}"
        how_many = f"exactly {self.most}" if self.least == self.most else f"{self.least} to {self.most}"
        return f"{how_many} {super().phrase(bound)}"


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
class Neighbour(Condition, abstract=True):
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


# What is read from an image that a step picks. A condition gives Yes or No, and None the image itself.


class Value(Node, abstract=True):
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

    by: str = "day"
    """One of ``PERIODS``."""


@dataclass(frozen=True)
class Read(Value):
    """The reader's reply to a question about the image."""

    question: str
    reply: str = "text"
    """One of ``REPLIES``. Only "text" leaves the reader free to write a sentence."""
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Amount(Value):
    """The total on a receipt or an invoice, from its text."""


@dataclass(frozen=True)
class Number(Value):
    """How many of a thing are in the image; by default, of the thing that it was picked for."""

    thing: str | None = None


@dataclass(frozen=True)
class Property(Value):
    """A property, such as "colour", of the thing that the image was picked for, by the reader."""

    name: str
    reply: str = "word"
    """Or "number", as for a price."""

    @property
    def is_colour(self) -> bool:
        return self.name in ("colour", "color")


@dataclass(frozen=True)
class Location(Value):
    """Where the image was taken."""

    by: str = "place"
    """One of ``AREAS``."""


@dataclass(frozen=True)
class Fact(Value):
    """What the image's file or record gives under a name, such as "camera" or "keyword"."""

    name: str
    but: tuple[str, ...] = ()
    """Values to leave out."""


# The step over all images. Images are in order of date where they have one, else in the order given.


class Plan(Node, abstract=True):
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

    condition: Condition | None = None
    where: Condition | None = None


@dataclass(frozen=True)
class Count(Plan):
    """How many images fit?"""

    where: Condition | None = None


@dataclass(frozen=True)
class List(Plan):
    """Which images fit?"""

    where: Condition | None = None


@dataclass(frozen=True)
class Best(Plan):
    """The value in the image that fits best: "the photo with the truck"."""

    where: Condition | None = None
    value: Value | Condition | None = None
    granted: bool = True
    """Whether there is no answer if no image fits. Otherwise a number is then 0."""


@dataclass(frozen=True)
class SideBySide(Plan):
    """Compares the value in the best image for each side. For ``Amount``, a side is a name on the receipts to add."""

    sides: tuple[Condition, ...]
    value: Value
    relation: str = "both"
    """One of ``RELATIONS``. "more" and "less" ask it of the first side. "open" shows a reader them all at once."""


@dataclass(frozen=True)
class Closest(Plan):
    """The images that are most like some words, whether or not any fits."""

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


@dataclass(frozen=True)
class Rank(Plan):
    """The phrase that is seen in the most images, or the fewest, with each one's count."""

    values: tuple[str, ...]
    fewest: bool = False
    whether: bool = False
    """Whether it only asks if the first wins."""
    where: Condition | None = None
    of_images: bool = True
    """If not, and the images are level, the things in them are counted."""


@dataclass(frozen=True)
class Kinds(Plan):
    """Those of some rival phrases that are clearly seen, with each one's count."""

    values: tuple[str, ...]
    where: Condition | None = None
    excepted: tuple[str, ...] = ()
    """They are not listed, but still keep their images from going to the next most like them."""


def phrases(node: Node | None, bound: dict[str, str] | None = None) -> list[str]:
    """Every phrase that the node tests in an image, as often as it does."""
    if node is None:
        return []
    bound = bound or {}
    if isinstance(node, Shows | Position):
        return [node.phrase(bound)]
    if isinstance(node, Neighbour):
        return phrases(*node.moved(bound))
    if isinstance(node, Rank | Kinds):
        return [*node.values, *phrases(node.where)]
    if isinstance(node, Ranging):
        found = [phrases(node.condition, {**bound, node.over.name: value}) for value in node.values]
    else:
        found = [phrases(child, bound) for child in node.children()]
    return [phrase for some in found for phrase in some]


@singledispatch
def describe(plan: Plan) -> str:
    """The plan in plain words. ``wording.py`` registers them."""
    return repr(plan)


def both(*conditions: Condition | None) -> Condition | None:
    """The conjunction of those that are given."""
    given = [condition for condition in conditions if condition is not None]
    return reduce(And, given) if given else None


def either(*conditions: Condition) -> Condition | None:
    return reduce(Or, conditions) if conditions else None


def sought(node: Node | None) -> list[str]:
    """The plain phrases that a condition wants seen, without those that it wants absent."""
    if isinstance(node, And | Or):
        return sought(node.left) + sought(node.right)
    return [node.thing] if isinstance(node, Counted) else phrases(node) if isinstance(node, Shows) else []
