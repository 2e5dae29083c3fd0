"""Expands the lines of ``wordings/`` into spans of words, each with its role. The README there gives the notation."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import NamedTuple

from mirage.formats.files import read_text
from mirage.query.words import split

WORDINGS = Path(__file__).with_name("wordings")
FOUND = "F"  # the role of words that are given no other
_SYMBOL = re.compile(r"\\.|<\w+(?::\w)?>|\{\w+\}|[\d.]+\*|%\d+|\[\w+:|[()\[\]|+]|[^\s()\[\]|<%+\\]+")


class Span(NamedTuple):
    role: str | None
    words: tuple[str, ...]


@dataclass
class Wording:
    spans: list[Span] = field(default_factory=list)
    flags: set[str] = field(default_factory=set)

    @property
    def words(self) -> list[tuple[str, str | None]]:
        return [(word, span.role) for span in self.spans for word in span.words]


@dataclass
class Choice:
    ways: list[list[tuple[Choice | str, float]]]
    """Each is a row of parts, with the chance that the part is there."""
    totals: list[float]
    marks: str | None = None
    """The role that it gives its words. If empty, the current one."""


def sections(file: Path) -> Iterator[tuple[str, str]]:
    """Each line, after its section's heading."""
    heading = None
    for line in read_text(file).splitlines():
        if line.startswith("== "):
            heading = line[3:].strip()
        elif heading and line.strip() and not line.startswith("# "):
            yield heading, line


def parse(text: str) -> Choice:
    return _parse(iter(_SYMBOL.findall(text)), None, text)


class Templates:
    def __init__(self, sources: Mapping[str, Callable[[Random], str]], folder: Path | None = WORDINGS) -> None:
        """``sources`` supply the rules that no file defines, which is how nouns come in."""
        self._sources = sources
        self.requests: list[tuple[str, Choice]] = []
        """Each line that stands under a kind and a plan, after that heading."""
        lines: dict[str, list[str]] = {}
        for file in sorted(folder.glob("*.txt")) if folder else ():
            for heading, line in sections(file):
                if heading[0].isupper():
                    self.requests.append((heading, parse(line)))
                else:
                    lines.setdefault(heading, []).append(line)
        self._rules = {name: parse("|".join(ways)) for name, ways in lines.items()}

    def expand(self, start: str | Choice, random: Random, aliases: Mapping[str, str] | None = None) -> Wording:
        """``start`` is a line, or the name of a rule. ``aliases`` puts one rule in the place of another."""
        spans: list[tuple[str | None, list[str]]] = [(None, [])]
        flags: set[str] = set()

        def visit(part: Choice | str, role: str) -> None:
            if isinstance(part, Choice):
                opens = part.marks is not None and spans[-1][0] is None
                spans.extend([(part.marks or role, [])] * opens)
                for inner, chance in random.choices(part.ways, cum_weights=part.totals)[0]:
                    if chance == 1 or random.random() < chance:
                        visit(inner, role)
                spans.extend([(None, [])] * opens)
            elif used := re.fullmatch(r"<(\w+):?(\w?)>", part):
                rule = (aliases or {}).get(used[1], used[1])
                if rule in self._rules:
                    visit(self._rules[rule], used[2] or role)
                else:
                    spans[-1][1].append(self._sources[rule](random))
            elif re.fullmatch(r"\{\w+\}", part):
                flags.add(part[1:-1])
            else:
                spans[-1][1].append(_GLUE if part == "+" else part.removeprefix("\\"))

        visit(f"<{start}>" if isinstance(start, str) else start, FOUND)
        return Wording(_joined(spans), flags)


_GLUE = "\0"


def _joined(spans: list[tuple[str | None, list[str]]]) -> list[Span]:
    joined: list[Span] = []
    for role, parts in spans:
        if parts[:1] == [_GLUE]:  # as in [dog]+'s
            joined[-1] = Span(joined[-1].role, (*joined[-1].words[:-1], joined[-1].words[-1] + parts[1]))
            parts = parts[2:]
        if words := split(" ".join(parts).replace(f" {_GLUE} ", "")):
            joined.append(Span(role, tuple(words)))
    return joined


def _parse(symbols: Iterator[str], closer: str | None, text: str) -> Choice:
    ways: list[list[tuple[Choice | str, float]]] = [[]]
    weights = [1.0]
    while (symbol := next(symbols, None)) != closer:
        if symbol is None or symbol in (")", "]"):
            raise ValueError(f"The brackets do not match in: {text[:200]}")
        if symbol == "|":
            ways.append([])
            weights.append(1.0)
        elif re.fullmatch(r"[\d.]+\*", symbol):
            weights[-1] = float(symbol[:-1])
        elif symbol.startswith("%"):
            ways[-1][-1] = (ways[-1][-1][0], int(symbol[1:]) / 100)
        elif symbol[0] in "([":
            inner = _parse(symbols, ")" if symbol == "(" else "]", text)
            inner.marks = None if symbol == "(" else symbol[1:-1]
            ways[-1].append((inner, 1))
        else:
            ways[-1].append((symbol, 1))
    return Choice(ways, list(accumulate(weights)))
