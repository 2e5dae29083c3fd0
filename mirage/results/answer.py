"""An answer, and the matches that it cites."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from mirage.media.skipped import Skipped
from mirage.results.values import Scalar, Value, to_json

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Match:
    """An image that the retriever picked."""

    path: Path | None
    """The file, or ``None`` for an image given in memory."""
    position: int
    """Its place in the input, skipped files counted, or in the index or view."""
    score: float
    """The probability that it shows what it is cited for. No other image affects it."""
    reply: str | None = None
    """This image's own answer, if it was read by itself; or, in a comparison or a summary, what it is cited for."""
    taken: datetime | None = None
    """The date in its file: for a photo, on the camera's clock."""
    copies: tuple[Path, ...] = ()
    """Other files with the very same bytes."""
    page: int | None = None
    """Of a PDF, from 1."""
    time: float | None = None
    """Seconds into a video."""
    box: Box | None = None
    """Where the thing is: left, top, right and bottom, as shares of the upright picture."""
    id: str | int | None = None
    """A record's."""
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    """A record's other fields. For a file, its place and tags."""
    boxed: str | None = None
    """The phrase that ``box`` is around, which may be only a part of what was asked."""

    def to_dict(self) -> dict[str, Any]:
        path = None if self.path is None else str(self.path)
        rest = {
            "reply": self.reply,
            "taken": self.taken and self.taken.isoformat(),
            "copies": list(map(str, self.copies)),
            "page": self.page,
            "time": self.time,
            "box": self.box and list(self.box),
            "boxed": self.boxed,
            "id": self.id,
            "metadata": dict(self.metadata),
        }
        known = {name: value for name, value in rest.items() if value not in (None, [], {})}
        return {"path": path, "position": self.position, "score": self.score, **known}


def name_of(match: Match) -> str:
    if match.id is not None:
        return f"{'Record ' * isinstance(match.id, int)}{match.id}{place_of(match)}"
    return f"Image {match.position + 1}" if match.path is None else match.path.name + place_of(match)


def place_of(match: Match) -> str:
    """Where in its file, in words that follow the file's name."""
    if match.time is not None:
        minutes, seconds = divmod(int(match.time), 60)
        return f" at {minutes}:{seconds:02}" if minutes < 60 else f" at {minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return f", page {match.page}" if match.page else ""


class Group(NamedTuple):
    """A value that was tallied, or a side of a comparison."""

    name: str
    value: int | str
    """How many images have it, or what the side came to."""
    positions: Sequence[int]
    """Of the matches that are cited for it."""


class Breakdown(NamedTuple):
    """What an answer is made of, for a page to lay out."""

    kind: Literal["photos", "tally", "sides", "lines"] = "photos"
    groups: Sequence[Group] = ()


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A reply and the images it rests on."""

    question: str
    text: str
    """The reply in English, with any doubt."""
    value: Value = None
    """The reply as data. None if there is none, or if some words were not checked."""
    interval: tuple[Scalar, Scalar] | None = None
    """The likely range of a count or a total."""
    unchecked: list[str] = field(default_factory=list)
    """The question's words that nothing could check."""
    found: bool
    """False when the question takes an image for granted and none fits, or when it was not understood."""
    evidence: list[Match] = field(default_factory=list)
    """The matches the reply rests on, best first."""
    worth_marking: list[Match] = field(default_factory=list)
    """Of a count or a list for one phrase: the images that would teach the most as ``examples``."""
    confidence: float | None = None
    """The probability that a yes/no or chosen reply is right."""
    considered: int = 0
    """How many images were scored."""
    skipped: list[Skipped] = field(default_factory=list)
    plan: str | None = None
    """How a count over the whole collection was worked out."""
    read_as: str = ""
    """How the question was understood."""
    notes: list[str] = field(default_factory=list)
    """Anything else the caller should know."""
    query: dict[str, Any] | None = field(default=None, repr=False)
    """What a follow-up builds on, as JSON values. Its layout is private."""
    breakdown: Breakdown = field(default=Breakdown(), repr=False, compare=False)
    """Not public."""
    # Small JPEGs by position, so that a page can show images that were never files.
    _thumbnails: dict[int, bytes] = field(default_factory=dict, repr=False, compare=False)

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain JSON values."""
        return {
            "question": self.question,
            "text": self.text,
            "value": to_json(self.value),
            "interval": self.interval and to_json(list(self.interval)),
            "unchecked": list(self.unchecked),
            "found": self.found,
            "evidence": [match.to_dict() for match in self.evidence],
            "worth_marking": [match.to_dict() for match in self.worth_marking],
            "confidence": self.confidence,
            "considered": self.considered,
            "skipped": [file.to_dict() for file in self.skipped],
            "plan": self.plan,
            "read_as": self.read_as,
            "notes": list(map(str, self.notes)),
            "query": self.query,
        }

    def to_html(self) -> str:
        """A self-contained page with the reply and thumbnails of its evidence."""
        return self._html(whole_page=True)

    def _repr_html_(self) -> str:
        return self._html(whole_page=False)

    def _html(self, *, whole_page: bool) -> str:
        from mirage.results.page import render  # Jinja and Pillow, which `import mirage` must not wait for

        return render(self, self._thumbnails, place_of, whole_page=whole_page)
