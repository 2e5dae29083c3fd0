"""The many ways of naming a class, so that a model learns the thing and not one string."""

from __future__ import annotations

import random
import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path

import yaml

from mirage.errors import InputError
from mirage.formats.files import located, read_text


class Names:
    def __init__(self, classes: Sequence[str], file: Path | None = None) -> None:
        """``file`` is YAML. ``names`` maps a class to its other names, and ``groups`` a word to its classes."""
        self._others: dict[str, list[str]] = {}
        self.members: dict[str, frozenset[str]] = {name: frozenset([name]) for name in classes}
        if file is not None:
            with located(file, "read as names and groups"):
                try:
                    content = yaml.safe_load(read_text(file))
                except yaml.YAMLError as error:
                    raise InputError(f"{file} is not YAML: {error}") from error
                self._others = {name: list(map(str, others)) for name, others in content.get("names", {}).items()}
                groups = content.get("groups", {}).items()
                self.members |= {name: frozenset(members) for name, members in groups if set(members) <= set(classes)}

    def leave_out(self, classes: Collection[str]) -> None:
        if unknown := sorted(set(classes) - self.members.keys()):
            raise InputError(f"{unknown[0]!r} is to be left out, but the annotations have no such class.")
        self.members = {name: members for name, members in self.members.items() if members.isdisjoint(classes)}

    def columns(self, name: str) -> list[int]:
        """The places, in ``members``, of a class and of its groups."""
        return [column for column, members in enumerate(self.members.values()) if name in members]

    def every_word(self) -> set[str]:
        words = {word for name in self.members for word in (name, *self._others.get(name, ()))}
        return words | set(map(plural, words))

    def word(self, name: str, draw: random.Random) -> str:
        if draw.random() < 0.35:
            name = draw.choice(self._others.get(name, [name]))
        return plural(name) if draw.random() < 0.2 else name


@lru_cache(maxsize=1)
def wordings(names: Names, seed: int) -> tuple[str, ...]:
    """One wording of every class, for a whole batch, which can then be scored in one product."""
    draw = random.Random(seed)
    words = (names.word(name, draw) for name in names.members)
    return tuple(with_article(word) if draw.random() < 0.15 else word for word in words)


def read_words(file: Path) -> list[str]:
    if not (words := [line.strip() for line in read_text(file).splitlines() if line.strip()]):
        raise InputError(f"{file} is empty. Give a file with a word or phrase on each line.")
    return words


def plural(noun: str) -> str:
    if re.search(r"([^s]s|people|sheep|broccoli|luggage|cutlery|fe|one)$| (of|or|in) ", noun) and "phone" not in noun:
        return noun
    return re.sub(r"(?<=[^aeiou])y$", "ie", noun) + ("es" if noun.endswith(("ss", "sh", "ch", "x")) else "s")


def with_article(noun: str) -> str:
    if plural(noun) == noun and not noun.endswith("fe"):
        return noun
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
