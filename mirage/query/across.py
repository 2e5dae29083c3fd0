"""What a step across images is to read from each, by the word that names it: "colour", "year", "taller"."""

from __future__ import annotations

from dataclasses import replace

from mirage.plans import language as lang
from mirage.plans.aggregates import Aggregate, Each, Tally
from mirage.query.config import Tag
from mirage.query.tagged import Tagged

_COLOUR = {"colour", "color", "colours", "colors", "coloured", "colored", "colouring", "coloring", "shade", "hue"}


def completed(plan: Aggregate | lang.SideBySide, tagged: Tagged) -> lang.Plan:
    """The decoder writes only that there is a date, or a question."""
    named, value = tagged.joined(Tag.VALUE), plan.value
    if isinstance(value, lang.Date):
        by = _period(named) if getattr(plan, "relation", "same") in ("both", "same", "different") else None
        return replace(plan, value=lang.Date(by or ("month" if isinstance(plan, Tally) else "day")))
    if not isinstance(value, lang.Read):
        return plan
    name = property_named(tagged)
    if isinstance(plan, Aggregate):
        reply = "word" if isinstance(plan, Each | Tally) else "number"
        return replace(plan, value=lang.Property(name, reply) if name else replace(value, reply=reply))
    if name and plan.relation in ("both", "same", "different"):
        return replace(plan, value=lang.Property(name))
    # No one word for each side says which is the taller.
    if plan.relation in ("greatest", "smallest"):
        value = replace(value, reply="word", choices=tuple(" ".join(lang.sought(side)) for side in plan.sides))
    elif plan.relation not in ("both", "difference"):
        value = replace(value, reply="yes/no")
    return replace(plan, value=value, relation="open")


def property_named(tagged: Tagged) -> str | None:
    return "colour" if (named := tagged.joined(Tag.VALUE)) in _COLOUR else named


def _period(named: str | None) -> str | None:
    words = {word.removesuffix("s").removesuffix("ly") for word in (named or "").split()}
    return "weekday" if {"day", "week"} <= words else next((one for one in lang.PERIODS if one in words), None)
