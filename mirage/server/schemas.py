"""What the API takes and gives."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from mirage.errors import MAX_CHARACTERS
from mirage.runtime.console import printable
from mirage.server import ids

MAX_RESULTS = 2000
# A file's name need not be UTF-8, and JSON must be.
Text = Annotated[str, BeforeValidator(lambda one: printable(one) if isinstance(one, str) else one)]
Id = Annotated[str, Field(pattern=ids.PATTERN)]
_Setting = Annotated[str | None, Field(max_length=4096, pattern=r"^[^\x00]*$")]


class Filters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    folder: _Setting = None
    since: _Setting = Field(None, description="A year, month or day, as in 2024-06")
    until: _Setting = None
    place: _Setting = Field(None, description="A town, a region or a country")
    keyword: _Setting = None
    person: _Setting = Field(None, description="As the files tag them")
    camera: _Setting = None
    rating: int | None = Field(None, ge=1, le=5, description="So many stars, or more")


class Earlier(BaseModel):
    query: dict[str, Any] | None


class Question(Filters):
    question: str = Field(max_length=MAX_CHARACTERS)
    after: Earlier | None = Field(None, description="An earlier answer, as it came, which this question may follow up")
    examples: dict[str, dict[Id, bool]] = Field({}, description="For a phrase, photos that do or do not show it")
    close: int = Field(0, ge=0, le=200, description="The most close matches to give beside those that are cited")


class Page(Filters):
    offset: int = Field(0, ge=0)
    limit: int = Field(48, ge=1, le=200)


class Search(Page):
    q: str | None = Field(None, max_length=MAX_CHARACTERS, description="Words to search for")
    like: Id | None = Field(None, description="Or the id of an example. With neither, photos are listed in order")


class Photo(BaseModel):
    id: Id
    name: Text
    place: str = Field(description="The page or the time, in words that follow the name")
    path: Text
    taken: datetime | None
    copies: list[Text]
    page: int | None = None
    time: float | None = Field(None, description="Seconds into a video")
    facts: dict[Text, Text] = Field({}, description="What its file or its record says, in words")
    score: float | None = None
    reply: Text | None = None
    box: tuple[float, float, float, float] | None = Field(None, description="Left, top, right and bottom, as shares")


class Choices(BaseModel):
    """What each filter can be set to, the commonest first."""

    place: list[Text]
    keyword: list[Text]
    person: list[Text]
    camera: list[Text]


class Photos(BaseModel):
    photos: list[Photo]
    more: bool
    notes: list[Text]


class Group(BaseModel):
    value: Text
    photos: list[Id]


class Answer(BaseModel):
    question: Text
    text: Text
    value: bool | int | Text | list[bool | int | Text] | None = Field(description="An amount or a date is text")
    interval: tuple[int | str, int | str] | None = Field(description="The likely range of a count or a total")
    unchecked: list[Text] = Field(description="The question's words that nothing could check")
    query: dict[str, Any] | None = Field(description="What a follow-up builds on. Its layout is private")
    found: bool
    confidence: float | None
    read_as: Text
    plan: Text | None
    subject: Text | None = Field(description="What was looked for, which a search can go on with")
    considered: int
    cited: int
    evidence: list[Photo] = Field(description=f"The best {MAX_RESULTS:,} of those cited")
    close: list[Photo] = Field([], description="Not cited, but near the same condition, within the same filters")
    follows: bool = Field(False, description="Whether it built on the earlier answer")
    teachable: Text | None = Field(None, description="The phrase that `examples` would teach")
    taught: list[Text] = Field([], description="The phrases whose examples were used")
    groups: list[Group] = Field([], description="Of a tally: the evidence for each value, the most first")
    layout: Literal["photos", "tally", "sides", "lines"] = Field("photos", description="How the evidence is best shown")
    notes: list[Text]


class Status(BaseModel):
    state: Literal["loading", "indexing", "ready", "failed"]
    source: Text
    images: int = Field(description="Those that can be asked about now")
    done: int = Field(description="Of the `total` new and changed files that are being indexed")
    total: int
    holds: str = Field("", description="The `images` in words: so many photos, pages and video frames")
    version: str = Field("", description="Changes when the files or their tags do")
    answers_early: bool = Field(True, description="Whether it answers before the first indexing has ended")
    skipped: int = Field(0, description="Files that could not be read")
    error: Text | None
    notes: list[Text]


class Failure(BaseModel):
    error: str
    code: Literal["no-match"] | None = Field(None, description="Set if no photo passes the filters")
