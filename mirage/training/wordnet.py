"""WordNet 3's nouns for things that can be seen, in the order of a walk of its taxonomy."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mirage.formats.files import located, read_text

# Lexicographer files. Of the second kind, most nouns name nothing that a picture can tell from its neighbours.
_ALL = {"05", "06", "13", "17"}  # animal, artifact, food, object
_COMMON = {"08", "15", "18", "27"}  # body, location, person, substance
_PLANT = "20"
_RANK = re.compile(r"(genus|family|order|class|sub|super|phylum|division).*|.* (genus|family)")


class Noun(NamedTuple):
    name: str
    end: int
    """The place after the last of its kinds."""


def nouns(folder: Path) -> list[Noun]:
    """A name stands once for each of its senses."""
    with located(folder, "read as WordNet 3"):
        data, index = (
            [line.split("|")[0].split() for line in read_text(folder / name).splitlines() if not line.startswith(" ")]
            for name in ("data.noun", "index.noun")
        )
        first_senses = {row[-int(row[2])] for row in index if int(row[-int(row[2]) - 1])}  # of words in tagged texts
        kinds, names = defaultdict(list), {}
        for offset, file, _, count, *rest in data:
            pointers = rest[2 * int(count, 16) + 1 :]
            if "@i" not in pointers[::4]:  # one mountain or ship, and no kind of thing
                kinds[pointers[4 * pointers[::4].index("@") + 1] if "@" in pointers[::4] else None].append(offset)
                if _can_be_seen(name := rest[0].replace("_", " "), file, common=offset in first_senses):
                    names[offset] = name.lower()

    def walk(offset: str | None, start: int) -> Iterator[Noun]:
        below: list[Noun] = []
        start += offset in names
        for kind in kinds[offset]:
            below += walk(kind, start + len(below))
        if offset in names:
            yield Noun(names[offset], start + len(below))
        yield from below

    return list(walk(None, 0))


def _can_be_seen(name: str, file: str, *, common: bool) -> bool:
    if not re.fullmatch(r"[a-z][a-z'-]{2,}( [a-z'-]+){0,2}", name.lower()):
        return False
    if file in ("05", _PLANT) and _RANK.fullmatch(name):
        return False
    if file == _PLANT:
        return common or (name.islower() and " " not in name)
    is_latin = file == "05" and name.istitle() and name.endswith(("a", "ae", "es", "i", "us", "um")) and " " not in name
    return (file in _ALL and not is_latin) or (file in _COMMON and common)
