"""What a step across images is to read from each, by the word that names it: "colour", "year", "taller"."""

from __future__ import annotations

from dataclasses import replace

from mirage.plans import language as lang
from mirage.plans.aggregates import Aggregate, Each, Tally
from mirage.query.config import Tag
from mirage.query.tagged import Tagged

_COLOUR = {"colour", "color", "colours", "colors", "coloured", "colored", "colouring", "coloring", "shade", "hue"}
_COLOUR |= {"paint", "painted"}


def completed(plan: Aggregate | lang.SideBySide, tagged: Tagged) -> lang.Plan:
    """The decoder writes only that there is a date, or a question."""
    name, value = property_named(tagged), plan.value
    if isinstance(plan, lang.SideBySide) and name:  # "the bus's colour"
        plan = replace(plan, sides=tuple(map(_without_possessive, plan.sides)))
    if isinstance(value, lang.Date):
        is_plain = getattr(plan, "relation", "same") in ("both", "same", "different")
        by = _period(name or tagged.asked_for()) if is_plain else None
        return replace(plan, value=lang.Date(by or ("month" if isinstance(plan, Tally) else "day")))
    if not isinstance(value, lang.Read):
        return plan
    if isinstance(plan, Aggregate):
        reply = "word" if isinstance(plan, Each | Tally) else "number"
        unnamed = value if reply == "word" else lang.Number()  # "Where are the most sheep?"
        return replace(plan, value=lang.Property(name, reply) if name else unnamed)
    if name and plan.relation in ("both", "same", "different"):
        return replace(plan, value=lang.Property(name))
    # No one word for each side says which is the taller.
    if plan.relation in ("greatest", "smallest"):
        value = replace(value, reply="word", choices=tuple(" ".join(lang.sought(side)) for side in plan.sides))
    elif plan.relation not in ("both", "difference"):
        value = replace(value, reply="yes/no")
    return replace(plan, value=value, relation="open")


def property_named(tagged: Tagged) -> str | None:
    """Once, though it may be said of each side."""
    named = " ".join(tagged.phrases(Tag.VALUE))
    return "colour" if named and set(named.split()) <= _COLOUR else named or None


def _without_possessive(side: lang.Condition) -> lang.Condition:
    return lang.Shows(side.phrase({}).removesuffix("'s")) if type(side) is lang.Shows else side


def _period(named: str | None) -> str | None:
    words = {word.removesuffix("s").removesuffix("ly") for word in (named or "").split()}
    return "weekday" if {"day", "week"} <= words else next((one for one in lang.PERIODS if one in words), None)
