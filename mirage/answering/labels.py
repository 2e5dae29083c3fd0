"""Which files a name fits. Is "Lisbon" a position, a folder or a tag? The reading says which it was taken for."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mirage.index.filtering import stars_of_a_favourite
from mirage.index.lookup import FILE_NAME, FOLDER, Lookup
from mirage.index.view import Index
from mirage.media.names import folded, holds, stems
from mirage.media.places import areas_named
from mirage.media.sources import raw
from mirage.plans.filters import Field, Labelled, Selected
from mirage.query.names import plainer
from mirage.results.notes import spoken_list

_HOW = {
    "person": "tagged with the person",
    "keyword": "with the keyword",
    "location": "tagged with the place",
    FOLDER: "in the folder",
    "title": "titled",
    "caption": "with a caption that has",
    FILE_NAME: "with a file name that has",
    "camera": "taken with",
    "lens": "taken with the lens",
    "format": "in the format",
}
_NAMES = ("person", "keyword", "location", FOLDER, "title", "caption", FILE_NAME)
_FORMATS = ({"jpg", "jpeg"}, {"tif", "tiff"}, {"heic", "heif"}, {"raw", *raw.SUFFIXES})
_MOST_NAMED, _SHORT = 3, 3

Ways = dict[str, np.ndarray]
"""In words, each way in which a name fits some entries of the listing; and which those are."""


@dataclass
class Labels:
    index: Index

    @property
    def _lookup(self) -> Lookup:
        return self.index.store.lookup

    def has(self, kind: str) -> bool:
        """Whether any of these files has such a fact."""
        return bool(self.with_any(kind)[self.index.entries].any())

    def with_any(self, kind: str) -> np.ndarray:
        is_a_place = kind == "place" and not self._lookup.is_a_field(kind)
        return self._lookup.is_placed if is_a_place else self._lookup.holding(kind)

    def field(self, one: Field) -> Selected | None:
        """None if no file has it, so that its lack says nothing."""
        lookup = self._lookup
        if one.name == "favourite" and (stars := stars_of_a_favourite(lookup)):
            return self.field(Field("rating", one.words, one.negated, stars, stars))
        if not self.has(one.name):
            return None
        if one.least is None:
            entries = self.with_any(one.name)
        else:
            numbers = (value if isinstance(value, int | float) else np.nan for value in lookup.values(one.name))
            entries = lookup.holding(one.name, [one.least <= value <= (one.most or value) for value in numbers])
        return Selected(one.words, str(one).removeprefix("not "), entries, one.negated)

    def named(self, one: Labelled, name: str) -> tuple[Ways, bool]:
        """For one of its names. And whether it is known to be a place, so that files with no position are in doubt."""
        if one.kind == "field":
            found = (self._in_words(name, kinds) for kinds in (["camera"], ["lens"], self._fields))
            return next(filter(None, found), None) or self._of_format(name) or self._of_maker(name), False
        if one.within:
            return self._in_words(name, one.within), False
        said = set(stems(name))
        for field in (field for field in self._fields if set(stems(field)) < said):  # "the Leeds shop"
            if own := self._in_words(" ".join(w for w in name.split() if stems(w) != stems(field)), [field]):
                return own, False
        words = self._in_words(name, [*_NAMES, *self._fields])
        if words and one.kind == "name":
            return self._of_a_person(name, words), False
        place = next((each for way in (name, *plainer(name)) if (each := self._as_places(way))), [])
        ways: Ways = {}
        for area, mask in (pair for part in place for pair in self._lookup.in_place(part).items()):
            ways[f"in {area}"] = mask | ways.get(f"in {area}", False)  # a continent comes country by country
        if not place or (one.kind == "name" and not ways):
            return words, False
        # A name in the tags of a photo that was taken in another country is some other thing's: "turkey".
        countries = {area.country for part in place for area in areas_named(part.partition(",")[0])}
        tags = self._lookup.facts.tags
        elsewhere = tags.holding("country") & ~tags.equal_to("country", countries)
        for part in place:
            others = [area.name for area in areas_named(part)[:1] if area.level != "countries"]  # "Rome" for "Roma"
            for spelling in dict.fromkeys([part, *others]):
                is_short = len(plainer(spelling)[-1]) <= _SHORT and spelling.isascii()  # a caption's "us" is no country
                own = self._in_words(spelling, _NAMES[1 : 4 if is_short else None], loosely=False)
                ways |= {how: mask & ~elsewhere for how, mask in own.items()}
            ways |= self._in_words(part, self._fields, loosely=False)
        ways = self._of_these(ways)
        people = {} if ways else self._in_words(name, ["person"])
        return ways or people, not people and (not ways or self.has("place"))

    def tagged_as(self, thing: str, *, or_folder: bool) -> Ways:
        """The files whose keyword or title, ``or_folder``, is just this folded phrase, in either number."""
        own, kinds = stems(thing), ("keyword", "title", *[FOLDER] * or_folder)
        return self._fitting(kinds, lambda label: stems(label) == own, thing) if thing else {}

    def of_person(self, name: str) -> Ways:
        return self._fitting(["person"], lambda label: holds(label, name), name) if name else {}

    def proper_names(self) -> dict[str, tuple[str, str]]:
        """Those that a question may hold, folded: each with its kind, and as it is written."""
        lookup, kinds = self._lookup, reversed(_NAMES[:5])
        return {
            name: (kind, value)
            for kind in kinds
            for name, value in zip(lookup.names(kind), lookup.values(kind), strict=True)
        }

    @property
    def _fields(self) -> list[str]:
        return [name for name in self._lookup.facts.fields.names if name not in _NAMES]

    @staticmethod
    def _as_places(name: str) -> list[str]:
        """None if any is not known. "Paris, Texas" is one place, and "Paris, Rome" is two."""
        if areas_named(name):
            return [name]
        places: list[str] = []
        for part in map(str.strip, name.split(",")):
            if not (areas := areas_named(part)):
                return []
            inner = areas_named(places[-1].partition(",")[0]) if places else ()
            if any(one.lies_in(area) for one in inner for area in areas):
                places[-1] += f", {part}"
            else:
                places.append(part)
        return places

    def _of_a_person(self, name: str, ways: Ways) -> Ways:
        """Where she is tagged, she is not in all of a folder that only mentions her: "Anna and Tom's wedding"."""
        if not any(how.startswith(_HOW["person"]) for how in ways):
            return ways
        own = self._fitting([FOLDER], folded(name).__eq__, name)
        rest = {how: mask for how, mask in ways.items() if not how.startswith(_HOW[FOLDER])}
        return rest | {how: mask for how, mask in own.items() if not mask.all()}

    def _in_words(self, name: str, kinds: Sequence[str], *, loosely: bool = True) -> Ways:
        """The files with its words in a row. Failing that, with all of them in any order and number."""
        for way in plainer(name)[: None if loosely else 2]:
            if found := self._fitting(kinds, lambda label, way=way: holds(label, way), way):  # type: ignore[misc]
                return found
            own = set(stems(way)) - {"and"}  # which a folder's name writes as "&"
            others = [kind for kind in kinds if kind != "person" and (len(own) > 1 or kind in ("keyword", FOLDER))]
            is_loose = loosely and (
                len(own) > 1 or not (name.istitle() or name.endswith(("'s", "\u2019s")))
            )  # Luca is not Lucas
            if is_loose and (found := self._fitting(others, lambda label, own=own: own <= set(stems(label)), way)):  # type: ignore[misc]
                return found
        return {}

    def _fitting(self, kinds: Sequence[str], fits: Callable[[str], bool], name: str) -> Ways:
        ways = self._of_these(dict(self._each_kind(kinds, fits, name)))
        # The folder that holds them all may be its owner's, and is the meaning only if there is no other.
        telling = {how: mask for how, mask in ways.items() if not (how.startswith(_HOW[FOLDER]) and mask.all())}
        return telling or ways

    def _each_kind(
        self, kinds: Sequence[str], fits: Callable[[str], bool], name: str
    ) -> Iterator[tuple[str, np.ndarray]]:
        lookup = self._lookup
        for kind in kinds:
            hits = lookup.hits(kind, fits)
            if lookup.is_a_field(kind) and name in lookup.names(kind):  # the shop "York" is not the shop "New York"
                hits &= np.array(lookup.names(kind), object) == name
            if hits.any():
                values = lookup.values(kind)
                whole = [values[at] for at in np.flatnonzero(hits)[: _MOST_NAMED + 1]]
                shown = [name] if kind in ("caption", FILE_NAME) or len(whole) > _MOST_NAMED else whole
                how = f"whose {kind} is" if lookup.is_a_field(kind) else _HOW[kind]
                yield how + " " + spoken_list([f'"{one}"' for one in shown], "or"), lookup.holding(kind, hits)

    def _of_maker(self, name: str) -> Ways:
        """By the start of its name, as "Fuji" is said for Fujifilm."""
        return self._fitting(["camera"], lambda label: len(name) > 3 and label.startswith(name), name)

    def _of_format(self, name: str) -> Ways:
        own = {name, name.removesuffix("s")}
        suffixes = {*own, *(one for each in _FORMATS if own & ({"raw"} if "raw" in each else each) for one in each)}
        hits = [folded(os.path.splitext(one)[1]) in suffixes for one in self._lookup.values(FILE_NAME)]
        return self._of_these({f"{_HOW['format']} {name.upper()}": self._lookup.holding(FILE_NAME, hits)})

    def _of_these(self, ways: Ways) -> Ways:
        return {how: mask for how, mask in ways.items() if mask[self.index.entries].any()}


def selected(words: str, ways: Ways, *, negated: bool = False) -> Selected:
    return Selected(words, spoken_list(list(ways), "or"), np.any(list(ways.values()), axis=0), negated)
