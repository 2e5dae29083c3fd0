"""Mending a slip of the fingers in a noun, since the retriever would search for "bicylce" as it stands."""

from __future__ import annotations

import string
from collections.abc import Iterable, Iterator


class Spelling:
    def __init__(self, nouns: Iterable[str] = (), others: Iterable[str] = (), notice: str = "") -> None:
        """``nouns`` are what a word may be mended to, likeliest first. ``others`` are right as they are."""
        self.nouns = {noun: rank for rank, noun in enumerate(nouns)}
        self.others = frozenset(others)
        self.notice = notice  # of the words' source, whose licence asks that it go with every copy

    @classmethod
    def from_dict(cls, values: dict[str, str]) -> Spelling:
        return cls(values["nouns"].split(), values["others"].split(), values.get("notice", ""))

    def to_dict(self) -> dict[str, str]:
        return {"notice": self.notice, "nouns": " ".join(self.nouns), "others": " ".join(sorted(self.others))}

    def mend(self, word: str) -> str:
        if word in self.nouns or word in self.others or not 3 <= len(word) <= 20:
            return word
        meant = (noun for noun in _sources(word) if noun in self.nouns and word in slips(noun))
        return min(meant, key=self.nouns.__getitem__, default=word)


def slips(noun: str) -> Iterator[str]:
    """With two letters swapped, or one doubled or left out. Other edits would too often turn a name into a noun."""
    for at, letter in enumerate(noun):
        before, after = noun[:at], noun[at + 1 :]
        yield before + letter + letter + after
        if at:
            yield before[:-1] + letter + before[-1] + after
        if at and len(noun) > 5:
            yield before + after


def _sources(word: str) -> Iterator[str]:
    """Every string of which the word could be a slip, and a few more."""
    for at in range(1, len(word) + 1):
        before, after = word[:at], word[at:]
        yield from (before[:-1] + after, before[:-1] + after[:1] + before[-1] + after[1:])
        yield from (before + missing + after for missing in string.ascii_lowercase)
