"""An offline gazetteer: the town at a position, and the areas that go by a name. README.md credits its data."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import tzfpy

from mirage.media.names import folded, holds

TOWNS, NAMES = (Path(__file__).with_name(f"{name}.parquet") for name in ("towns", "names"))
LEVELS = ("town", "county", "region", "country")
_EARTH = 6371.0  # its radius. All distances are in kilometres
_NEAR = 30.0  # beyond this, the nearest town does not name the place, nor the nearest coast the sea
_BAND = 0.5  # degrees of latitude, which is more than that
_LEAST_REACH, _REACH = 2.5, 0.008  # a town reaches so far, times the root of its population: 24 for London
_CITY = 100_000  # inhabitants, from which a name means the town rather than the region that is named after it


class Position(NamedTuple):
    north: float
    east: float

    @classmethod
    def of(cls, north: float, east: float) -> Position | None:
        """None if it is absurd. A camera with no fix writes 0, 0."""
        is_sound = max(abs(north), abs(east)) > 1e-4 and abs(north) <= 90 and abs(east) <= 180
        return cls(round(north, 6), round(east, 6)) if is_sound else None

    def __str__(self) -> str:
        return f"{abs(self.north):.4f} {'NS'[self.north < 0]}, {abs(self.east):.4f} {'EW'[self.east < 0]}"

    @property
    def zone(self) -> str:
        """Its time zone's name. At sea that starts with "Etc/"."""
        return tzfpy.get_tz(self.east, self.north)

    def kilometres_to(self, north: np.ndarray | float, east: np.ndarray | float) -> np.ndarray:
        here, there = math.radians(self.north), np.radians(north)
        across = math.cos(here) * np.cos(there) * np.sin(np.radians(east - self.east) / 2) ** 2
        return 2 * _EARTH * np.arcsin(np.sqrt(np.sin((there - here) / 2) ** 2 + across).clip(max=1))


@dataclass(frozen=True)
class Area:
    level: str
    """One of ``LEVELS``, or "countries" for one country of a continent or the like."""
    name: str
    country: str
    region: str = ""
    centre: Position | None = None
    """Of a town, as is the rest."""
    reach: float = 0.0
    population: float = math.inf
    namesakes: tuple[Area, ...] = ()
    """The county or region that is named after it, and holds its outskirts."""

    def lies_in(self, other: Area) -> bool:
        is_wider = other.level.startswith("countr") or any(
            one.level == "region" and one.name == self.region for one in (other, *other.namesakes)
        )
        return self.country == other.country and self.level != other.level and is_wider

    def __str__(self) -> str:
        return self.name if self.level.startswith("countr") else label(self.name, self.region, self.country)


def label(*parts: str | None) -> str:
    """Such as "Adelaide, South Australia, Australia"."""
    return ", ".join(dict.fromkeys(filter(None, parts)))


@lru_cache(maxsize=4096)
def place_at(position: Position) -> dict[str, str]:
    """Its name at each of ``LEVELS`` that has one. A district goes by the name of the city around it."""
    towns = _towns()
    rows = np.arange(*np.searchsorted(towns["north"], [position.north - _BAND, position.north + _BAND]))
    rows = rows[
        abs((towns["east"][rows] - position.east + 180) % 360 - 180) * math.cos(math.radians(position.north)) < 1
    ]
    rows = rows[position.kilometres_to(towns["north"][rows], towns["east"][rows]) < _NEAR]
    # Time zones are drawn along borders, which the nearest town may lie beyond.
    of_the_zone = _of_zone(position.zone)
    if len(of_the_zone):
        is_near = np.isin(towns["country"][rows], _countries_of(position.zone))
        rows = rows[is_near] if is_near.any() else of_the_zone
    if not len(rows):
        return {}
    distances = position.kilometres_to(towns["north"][rows], towns["east"][rows])
    nearest = rows[distances.argmin()]
    around = rows[(distances < towns["reach"][rows]) & (towns["region"][rows] == towns["region"][nearest])]
    cities = around[towns["population"][around] >= _CITY]
    town = cities[towns["population"][cities].argmax()] if len(cities) else nearest
    place = {"town": towns["name"][town], **{level: towns[level][nearest] for level in LEVELS[1:]}}
    return {level: place[level] for level in (LEVELS if distances.min() < _NEAR else LEVELS[2:]) if place[level]}


@lru_cache(maxsize=256)
def areas_named(name: str) -> tuple[Area, ...]:
    """Under any of their usual English and local names."""
    rows = pq.read_table(NAMES, filters=pc.field("name") == folded(name).removeprefix("the ")).to_pylist()
    rows = rows or pq.read_table(NAMES, filters=pc.field("name") == folded(name)).to_pylist()
    wide = [Area(row["kind"], row["area"], row["country"]) for row in rows if row["kind"] != "town"]
    towns = [_town(row["town"], wide) for row in rows if row["kind"] == "town"]
    taken = {area for town in towns for area in town.namesakes}
    return (*(area for area in wide if area not in taken), *towns)


def _town(row: int, wide: list[Area]) -> Area:
    own = {name: column[row] for name, column in _towns().items()}
    around = (Area(level, own[level], own["country"]) for level in LEVELS[1:3] if own["population"] >= _CITY)
    namesakes = tuple(one for one in around if one in wide or holds(folded(one.name), folded(own["name"])))
    centre = Position(float(own["north"]), float(own["east"]))
    return Area(
        "town",
        own["name"],
        own["country"],
        own["region"],
        centre,
        float(own["reach"]),
        float(own["population"]),
        namesakes,
    )


@cache
def _towns() -> dict[str, np.ndarray]:
    """Columns, from south to north."""
    table = pq.read_table(TOWNS, read_dictionary=["county", "region", "country", "zone"])
    towns = {name: table[name].to_numpy() for name in table.column_names}
    reach = np.maximum(_REACH * np.sqrt(towns["population"]), _LEAST_REACH)
    return towns | {"north": towns["north"] / 1000, "east": towns["east"] / 1000, "reach": reach}


@cache
def _of_zone(zone: str) -> np.ndarray:
    return np.flatnonzero(_towns()["zone"] == zone)


@cache
def _countries_of(zone: str) -> list[str]:
    return list(set(_towns()["country"][_of_zone(zone)]))
