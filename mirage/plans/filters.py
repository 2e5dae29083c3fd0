"""Which images a question is about, by what their files and their text say. Unlike conditions, filters are exact."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

import numpy as np

Span = tuple[date, date]  # both ends are included


@dataclass(frozen=True)
class Taken:
    spans: tuple[Span, ...]
    words: str = ""
    """As they were typed, for a collection in which they turn out to be no date."""
    is_a_style: bool = False
    """Whether they may describe a thing instead, as "from the 1950s" does."""
    type: Literal["Taken"] = "Taken"

    @property
    def period(self) -> str:
        return " or ".join(map(_in_words, self.spans)) or "on no day at all"

    def __str__(self) -> str:
        return f"dated {self.period}"


@dataclass(frozen=True)
class Media:
    kind: Literal["video", "copy", "receipt", "document", "page"]
    """Documents and pages are the same images, counted by the file or one by one."""
    negated: bool = False
    type: Literal["Media"] = "Media"

    def __str__(self) -> str:
        return "no " * self.negated + ("files that have a copy" if self.kind == "copy" else f"{self.kind}s")


@dataclass(frozen=True)
class Says:
    """One of these names or phrases is written in the image."""

    alternatives: tuple[str, ...]
    negated: bool = False
    type: Literal["Says"] = "Says"

    def __str__(self) -> str:
        return f"text {'without' if self.negated else 'with'} " + " or ".join(f'"{one}"' for one in self.alternatives)


@dataclass(frozen=True)
class About:
    """The texts that have most of these words, best first."""

    terms: tuple[str, ...]
    page: int | None = None
    """The page that is named, or -1 for the last."""
    type: Literal["About"] = "About"

    def __str__(self) -> str:
        return f'the best text for "{" ".join(self.terms)}"' + (f" near page {self.page}" if self.page else "")


@dataclass(frozen=True)
class Labelled:
    """The file's place, a name or tag of it, another of its fields, or a time that is no period of days, is this."""

    kind: Literal["place", "name", "field", "time"]
    words: str
    negated: bool = False
    names: tuple[str, ...] = ()
    """To be looked up, of which any will do. With none, it cannot be checked."""
    within: tuple[str, ...] = ()
    """The only facts in which to look, as for "the folder Trips"."""
    each: bool = False
    """Whether the names were joined by "and", so that a Yes needs an image for each."""
    type: Literal["Labelled"] = "Labelled"

    def __str__(self) -> str:
        return "not " * self.negated + self.words


@dataclass(frozen=True)
class Field:
    """The file has this fact, and within these bounds if there are any."""

    name: str
    words: str
    negated: bool = False
    least: int | None = None
    most: int | None = None
    type: Literal["Field"] = "Field"

    def __str__(self) -> str:
        if self.least is None:
            return "not " * self.negated + (
                "marked as a favourite" if self.name == "favourite" else f"with a {self.name}"
            )
        bounds = " or more" if self.most is None else f" to {self.most}" * (self.most != self.least)
        return f"{'not ' * self.negated}rated {self.least}{bounds}"


@dataclass(frozen=True)
class Selected:
    """What ``bind`` makes of those two: the files that some words turned out to mean."""

    words: str
    how: str
    entries: np.ndarray = field(compare=False, repr=False)
    """A mask over the index's listing."""
    negated: bool = False
    is_all: bool = False
    """For a phrase: whether no other image can show it, as with a person's name."""
    type: Literal["Selected"] = "Selected"

    def __str__(self) -> str:
        return "not " * self.negated + self.how


Asked = Taken | Media | Says | About | Labelled | Field
Filter = Asked | Selected


def is_a_time(one: Filter) -> bool:
    return isinstance(one, Taken) or (isinstance(one, Labelled) and one.kind == "time")


def _in_words(span: Span) -> str:
    first, last = span
    if first == date.min or last == date.max:
        return f"up to {last}" if first == date.min else f"from {first} on"
    return f"on {first}" if first == last else f"from {first} to {last}"
