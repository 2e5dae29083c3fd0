"""The values that an image's file or record gives: its place, its tags and its fields."""

from __future__ import annotations

import json
from decimal import Decimal
from typing import Any

from mirage.index.view import Index
from mirage.media.places import Position, label
from mirage.plans import language as lang

_PARTS = {"place": ("town", "region", "country"), "country": ("country",)}


class Spot(str):
    """A place's name, which knows the very position."""

    position: Position


def fact_of(index: Index, row: int, value: lang.Location | lang.Fact) -> Any:
    """None if it has none, and a tuple if it has several."""
    lookup, entry = index.store.lookup, index.entries[row]
    if isinstance(value, lang.Fact):
        held = tuple(dict.fromkeys(_typed(one) for one in lookup.of_entry(value.name, entry) if one not in value.but))
        return held if len(held) > 1 else next(iter(held), None)
    tags, position = lookup.facts.tags[entry], lookup.facts.position_of(entry)
    name = label(*map(tags.get, _PARTS.get(value.by, (value.by, "country"))))
    if value.by != "place" or position is None:
        return name if name and (value.by == "place" or value.by in tags) else None
    spot = Spot(name or position)
    spot.position = position
    return spot


def name_of_fact(value: lang.Node | None) -> str | None:
    """As in "a file with no ...". None for a value that no file gives."""
    if isinstance(value, lang.Fact):
        return "tagged person" if value.name == "person" else value.name
    return "date" if isinstance(value, lang.Date) else "position" if isinstance(value, lang.Location) else None


def _typed(value: Any) -> Any:
    return (
        Decimal(str(value))
        if isinstance(value, float)
        else value
        if isinstance(value, str | int)
        else json.dumps(value)
    )
