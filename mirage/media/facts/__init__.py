"""What a file says of itself: when and where it was taken, and its tags. No picture is decoded for it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from mirage.media.decode import ImageInput
from mirage.media.facts import containers, embedded, sidecars
from mirage.media.facts.dates import taken_of
from mirage.media.facts.found import Found
from mirage.media.names import folded
from mirage.media.places import LEVELS, Position, areas_named, place_at
from mirage.media.sources import source_of

VERSION = 1  # raise it when the same file would give other facts, so that indexes read theirs again
LISTS = ("keyword", "person", "location")  # "location" is the names of places that the file itself gives
SINGLES = ("title", "caption", "rating", "favourite", "camera", "lens")
MAX_LENGTH, MAX_VALUES = 2000, 500  # of one tag, and in one list
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")


@dataclass(frozen=True)
class Facts:
    taken: datetime | None = None
    """On the local clock."""
    position: Position | None = None
    tags: dict[str, Any] = field(default_factory=dict)
    """Those of ``LISTS``, ``SINGLES`` and the gazetteer's ``LEVELS`` that it has."""


def read_facts(source: ImageInput, beside: Sequence[str] = ()) -> Facts:
    """``beside`` are its sidecars, which go before what is embedded. Whatever is damaged is left out."""
    path = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    own = containers.read(path) if source_of(path) else embedded.read(source)
    found: dict[str, list[Any]] = {}
    for name, value in (pair for each in (*map(sidecars.read, beside), own) for pair in _until_damage(each)):
        if (value := _tidied(value)) not in (None, ""):
            found.setdefault(name, []).append(value)
    position = found["position"][0] if "position" in found else None
    tags = {name: found[name][0] for name in SINGLES if name in found and found[name][0]}  # no stars is no rating
    written = {level: found[level][0] for level in LEVELS if level in found}
    found["location"] = [*found.get("location", ()), *written.values()]
    tags |= {name: _distinct(found[name]) for name in LISTS if found.get(name)}
    tags |= (position and place_at(position)) or _as_the_gazetteer_has_it(written)
    return Facts(taken_of(found, os.path.basename(path), position), position, tags)


def _until_damage(found: Found) -> Iterator[tuple[str, Any]]:
    with suppress(Exception):  # parsers raise a dozen types on bad bytes, and a viewer still shows the picture
        yield from found


def _tidied(value: Any) -> Any:
    return (
        " ".join(_INVISIBLE.sub("", " ".join(value.split())).split())[:MAX_LENGTH] if isinstance(value, str) else value
    )


def _distinct(values: list[str]) -> list[str]:
    first = {folded(value) or value: value for value in reversed(values[: 4 * MAX_VALUES])}
    return [value for value in dict.fromkeys(values[: 4 * MAX_VALUES]) if value in first.values()][:MAX_VALUES]


def _as_the_gazetteer_has_it(written: dict[str, str]) -> dict[str, str]:
    """So that "Firenze, Italia" is counted with Florence and Italy, and gains its region."""
    place: dict[str, str] = {}
    for level in ("country", "region", "town"):
        if name := written.get(level):
            fits = [one for one in areas_named(name) if one.level == level or (level == "region" and one.namesakes)]
            fits = [one for one in fits if place.get("country", one.country) == one.country]
            fits = [one for one in fits if place.get("region", one.region) == one.region or level != "town"]
            if len(fits) == 1 and fits[0].level == level:
                place |= {"country": fits[0].country, "region": fits[0].region, level: fits[0].name}
            else:
                place[level] = name
            place = {key: value for key, value in place.items() if value}
    return place
