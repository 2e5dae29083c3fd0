"""What the API takes and gives."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from mirage.errors import MAX_CHARACTERS
from mirage.runtime.console import printable

MAX_RESULTS = 2000
Text = Annotated[str, BeforeValidator(printable)]  # a file's name need not be UTF-8, and JSON must be
Id = Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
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
    notes: list[Text]


class Status(BaseModel):
    state: Literal["loading", "indexing", "ready", "failed"]
    source: Text
    images: int = Field(description="Those that can be asked about now")
    done: int = Field(description="Of the `total` new and changed files that are being indexed")
    total: int
    error: Text | None
    notes: list[Text]


class Failure(BaseModel):
    error: str
