r"""Expands the rules in ``wordings/`` into words, each labelled with its role.

    name: one way|another way      a rule; further ways may follow on indented lines
    <name>  <name:F>               a rule used, or used with the role F
    [words]                        these words play the current role (F, if none was given)
    (a|3* b|)                      a choice, with weights; one may be empty
    word%30  (a|b)%30  <name>%30   present 30 times in 100
    {flag}                         tells the caller that this way was taken
    +'s                            joins the word before
    \(                             the character itself

A name that no file defines is asked of a function, which is how nouns come in.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from random import Random

WORDINGS = Path(__file__).with_name("wordings")
_SYMBOL = re.compile(r"\\.|<\w+(?::\w)?>|\{\w+\}|[\d.]+\*|%\d+|[()\[\]|]|\+?[^\s()\[\]|<%+]+")


@dataclass
class Wording:
    words: list[tuple[str, str | None]] = field(default_factory=list)
    """Each with its role, if it has one."""
    flags: set[str] = field(default_factory=set)


@dataclass
class _Choice:
    ways: list[list[tuple[_Choice | str, float]]]
    """Each is a row of parts, with the chance that the part is there."""
    totals: list[float]
    marks: bool


class Templates:
    def __init__(self, sources: Mapping[str, Callable[[Random], str]], folder: Path = WORDINGS) -> None:
        self._sources = sources
        self._rules: dict[str, _Choice] = {}
        for file in sorted(folder.glob("*.txt")):
            text = re.sub(r"(?m)^ *# .*\n", "", file.read_text(encoding="utf-8"))
            for name, body in re.findall(r"(?m)^(\w+):(.*(?:\n +.*)*)", text):
                if name in self._rules or name in sources:
                    raise ValueError(f"{file.name} defines <{name}> again. Rename one of them.")
                self._rules[name] = _parse(iter(_SYMBOL.findall(body.strip().replace("\n", "|"))), None, name)

    def expand(self, name: str, random: Random, aliases: Mapping[str, str] | None = None) -> Wording:
        """``aliases`` puts one rule in the place of another."""
        wording = Wording()

        def visit(part: _Choice | str, role: str, marked: bool) -> None:
            if isinstance(part, _Choice):
                for inner, chance in random.choices(part.ways, cum_weights=part.totals)[0]:
                    if chance == 1 or random.random() < chance:
                        visit(inner, role, marked or part.marks)
            elif used := re.fullmatch(r"<(\w+):?(\w?)>", part):
                rule = (aliases or {}).get(used[1], used[1])
                if rule in self._rules:
                    visit(self._rules[rule], used[2] or role, marked)
                else:
                    wording.words += [(word, role if marked else None) for word in self._sources[rule](random).split()]
            elif re.fullmatch(r"\{\w+\}", part):
                wording.flags.add(part[1:-1])
            elif part.startswith("+"):
                wording.words[-1] = (wording.words[-1][0] + part[1:], wording.words[-1][1])
            else:
                wording.words.append((part.removeprefix("\\"), role if marked else None))

        visit(f"<{name}>", "F", False)
        return wording


def _parse(symbols: Iterator[str], closer: str | None, rule: str) -> _Choice:
    ways: list[list[tuple[_Choice | str, float]]] = [[]]
    weights = [1.0]
    while (symbol := next(symbols, None)) != closer:
        if symbol is None or symbol in (")", "]"):
            raise ValueError(f"The brackets of <{rule}> do not match.")
        if symbol == "|":
            ways.append([])
            weights.append(1.0)
        elif re.fullmatch(r"[\d.]+\*", symbol):
            weights[-1] = float(symbol[:-1])
        elif symbol.startswith("%"):
            ways[-1][-1] = (ways[-1][-1][0], int(symbol[1:]) / 100)
        elif symbol in ("(", "["):
            ways[-1].append((_parse(symbols, ")" if symbol == "(" else "]", rule), 1))
        else:
            ways[-1].append((symbol, 1))
    return _Choice(ways, list(accumulate(weights)), marks=closer == "]")
