"""The keywords of ``Index.filter``, other than its folder and dates."""

from __future__ import annotations

from collections.abc import Set
from typing import Any

import numpy as np

from mirage.errors import InputError
from mirage.index.lookup import Lookup
from mirage.media.facts import SINGLES
from mirage.media.names import folded
from mirage.media.places import LEVELS, areas_named
from mirage.media.records import as_json

FACTS = ("place", "keyword", "person", *SINGLES)
_WHOLE = ("keyword", "person")  # the others need only hold the words
_MOST_NAMED = 30


def passing(lookup: Lookup, name: str, wanted: Any) -> np.ndarray:
    """[entries]. ``wanted`` is a value, several of which any will do, a function of a value, or None for no value."""
    if not lookup.is_a_field(name) and name not in FACTS:
        known = ", ".join(map(repr, [*list(lookup.facts.fields.names)[:_MOST_NAMED], *FACTS]))
        raise InputError(f"Nothing in this index has a field {name!r}. Filter by 'folder', 'since', 'until', {known}.")
    kinds = (*LEVELS, "location") if name == "place" and not lookup.is_a_field(name) else (name,)
    if callable(wanted):
        return np.any([lookup.holding(one, list(map(bool, map(wanted, lookup.values(one))))) for one in kinds], axis=0)
    values = as_json(list(wanted) if isinstance(wanted, list | tuple | Set | range | np.ndarray) else [wanted], name)
    lacking = ~np.any([lookup.holding(one) for one in kinds], axis=0) & (None in values)
    if lookup.is_a_field(name):
        return lacking | lookup.facts.fields.equal_to(name, values)
    if name in ("rating", "favourite"):
        return lacking | _marked(lookup, name, [one for one in values if one is not None])
    return np.any([lacking, *(_named(lookup, name, one) for one in values if one is not None)], axis=0)


def stars_of_a_favourite(lookup: Lookup) -> int | None:
    """The rating that stands for the mark, where no file has one."""
    return None if lookup.holding("favourite").any() else 5


def _marked(lookup: Lookup, name: str, values: list[Any]) -> np.ndarray:
    tags, allowed = lookup.facts.tags, range(-1, 6) if name == "rating" else (True, False)
    if wrong := [one for one in values if one not in allowed]:
        raise InputError(
            f"{name} must be {'a number from 0 to 5' if name == 'rating' else 'True or False'}, not {wrong[0]!r}."
        )
    if name == "rating":
        return tags.equal_to(name, values) | (~tags.holding(name) & (0 in values))
    stars = stars_of_a_favourite(lookup)
    return np.isin(tags.equal_to("rating", [stars]) if stars else tags.holding(name), values)


def _named(lookup: Lookup, name: str, value: Any) -> np.ndarray:
    if not isinstance(value, str) or not folded(value):
        raise InputError(f"{name} must be a name, a list of names or a function, not {value!r}.")
    if name in _WHOLE:
        return lookup.fitting(name, folded(value).__eq__)
    if name != "place":
        return lookup.mentioning(name, value)
    written = lookup.fitting("location", folded(value).__eq__)
    if not written.any() and not (areas_named(value) or all(map(areas_named, value.split(",")))):
        raise InputError(
            f"{value!r} is no town, region or country that is known. Check its spelling, or give a wider one."
        )
    return np.any([written, *lookup.in_place(value).values()], axis=0)
