"""Conditions on how many of a thing an image shows: "exactly two giraffes", "people, three or more"."""

from __future__ import annotations

import re
from dataclasses import replace

from mirage.plans import language as lang
from mirage.plans.checking import MAX_NUMBER
from mirage.plans.editing import substituted
from mirage.query.config import Tag
from mirage.query.numbers import numbers_in
from mirage.query.query import Query
from mirage.query.tagged import Tagged

_ABOVE, _BELOW = {"more", "over", "above", "greater"}, {"fewer", "less", "under", "below"}
_FROM, _UP_TO = {"least", "atleast", "minimum", "min", "upwards", "plus", "+"}, {"most", "maximum", "max", "up"}
_EXACT = {"exactly", "precisely", "just", "only", "single", "pair", "half", "between", "from", "to", "-", "a", "an"}
_LIMITS = _ABOVE | _BELOW | _FROM | _UP_TO
_KNOWN = _LIMITS | _EXACT | {"no", "not", "than", "then", "or", "and", "at", "of", "x"}

Bounds = tuple[int, int | None]


def counted(query: Query, tagged: Tagged) -> Query:
    """Each number binds the phrase that follows it, or else the one before. One that binds nothing is unchecked."""
    phrases = tagged.runs(Tag.FIND, Tag.ASKED, Tag.OTHER)
    earlier: dict[str, Bounds | None] = {}
    again = [run for run in tagged.runs(Tag.UNCHECKED) if query.counted and bounds(tagged.typed(run))]  # "and two?"
    for run in tagged.runs(Tag.NUMBER) + again:
        words, plan = tagged.typed(run), query.plan
        query = replace(query, unchecked=tuple(one for one in query.unchecked if one != words))
        near = [one for one in phrases if one.start >= run.stop] or phrases[::-1]
        thing = (tagged.phrase(near[0]) if near else query.subject) or ""  # "only those with two"
        shown = [one for one in (plan.walk() if plan else ()) if isinstance(one, lang.Shows) and _begins(one, thing)]
        limits = earlier[thing] = _within(bounds(words), earlier.get(thing, (1, None)))
        if plan is None or not shown or limits is None:
            query = replace(query, unchecked=(*query.unchecked, words))
            continue
        old = shown[0]
        new = lang.Counted(*lang.sought(old), least=limits[0], most=limits[1])
        query = replace(query, plan=substituted(plan, old, lang.Shows(new.thing) if limits == (1, None) else new))
    return query


def bounds(text: str) -> Bounds | None:
    """The least and the most that the words allow, of a thing that is there. None if they are vague, or allow none."""
    sides = re.split(r"(?i),| but | and ", text)
    if len(sides) == 2 and all(map(_is_a_limit, sides)):
        return _within(*map(bounds, sides))  # "more than two and fewer than five"
    numbers, rest = numbers_in(text)
    words = set(re.findall(r"[a-z]+|[+-]", rest))
    numbers = numbers or [1] * ("single" in words) + [2] * ("pair" in words)
    if not 1 <= len(numbers) <= 2 or not words <= _KNOWN or max(numbers) >= MAX_NUMBER:
        return None
    least, most = (number // (1 + ("half" in words)) for number in (min(numbers), max(numbers)))
    negated, included = not words.isdisjoint({"no", "not"}), not words.isdisjoint({"or", "and"})
    limits: Bounds = least, most
    if least != most and (words & _LIMITS or ("or" in words and most > least + 1)):
        return None
    if words & _FROM or words & (_BELOW if negated else _ABOVE):
        limits = least + bool(words & _ABOVE and not included), None
    elif words & _UP_TO or words & (_ABOVE if negated else _BELOW):
        limits = 1, most - bool(words & _BELOW and not included)
    elif negated:
        return None
    return None if limits[1] == 0 else (max(limits[0], 1), limits[1])


def _is_a_limit(text: str) -> bool:
    numbers, rest = numbers_in(text)
    return bool(numbers) and not _LIMITS.isdisjoint(rest.split())


def _within(one: Bounds | None, other: Bounds | None) -> Bounds | None:
    if one is None or other is None:
        return None
    least, most = max(one[0], other[0]), min(filter(None, (one[1], other[1])), default=None)
    return (least, most) if least <= (most or least) else None


def _begins(node: lang.Shows, thing: str) -> bool:
    is_words = all(isinstance(part, str) for part in node.parts)
    return is_words and f"{lang.sought(node)[0]} ".startswith(f"{thing} ")
