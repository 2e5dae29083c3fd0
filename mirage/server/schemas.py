"""What the API takes and gives."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from mirage.errors import MAX_CHARACTERS
from mirage.plans.checking import MAX_TEXT
from mirage.runtime.console import printable
from mirage.server import ids

MAX_RESULTS = 2000
MAX_COLUMNS = 8
# A file's name need not be UTF-8, and JSON must be.
Text = Annotated[str, BeforeValidator(lambda one: printable(one) if isinstance(one, str) else one)]
Id = Annotated[str, Field(pattern=ids.PATTERN)]
_Setting = Annotated[str | None, Field(max_length=4096, pattern=r"^[^\x00]*$")]
_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT)]
_Kind = Literal["phrase", "filter", "unchecked"]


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

    def keywords(self) -> dict[str, Any]:
        """As ``Index.filter`` takes them."""
        chosen = {name: value for name in Filters.model_fields if (value := getattr(self, name))}
        return chosen | ({"rating": list(range(self.rating, 6))} if self.rating else {})


class Earlier(BaseModel):
    query: dict[str, Any] | None


class Edit(BaseModel):
    """A change to one of an answer's `parts`."""

    kind: _Kind
    label: str
    to: _Words | None = Field(None, description="Its new words. Without them, it is removed")


class Question(Filters):
    question: str = Field(max_length=MAX_CHARACTERS)
    after: Earlier | None = Field(None, description="An earlier answer, as it came, which this question may follow up")
    edits: list[Edit] = Field([], max_length=50, description="Changes to how the question is read, made in order")
    examples: dict[str, dict[Id, bool]] = Field({}, description="For a phrase, photos that do or do not show it")
    close: int = Field(0, ge=0, le=200, description="The most close matches to give beside those that are cited")


class Page(Filters):
    offset: int = Field(0, ge=0)
    limit: int = Field(48, ge=1, le=200)

    @property
    def rows(self) -> slice:
        return slice(self.offset, self.offset + self.limit)


class Search(Page):
    q: str | None = Field(None, max_length=MAX_CHARACTERS, description="Words to search for")
    like: Id | None = Field(None, description="Or the id of an example. With neither, photos are listed in order")


class Columns(Filters):
    columns: list[Annotated[str, Field(max_length=200)]] = Field(
        min_length=1,
        max_length=MAX_COLUMNS,
        description='Phrases or questions, as in ["dog", "What colour is the bus?"]',
    )
    where: str | None = Field(None, max_length=2000, description="Only the pictures that fit these words")


class TablePage(Page, Columns):
    pass


# What the agent's results share with the page's. Each adds its own texts, since the agent's are cut short.


class PhotoBase(BaseModel):
    id: Id
    taken: datetime | None
    page: int | None = None
    time: float | None = Field(None, description="Seconds into a video")
    score: float | None = None


class AnswerBase(BaseModel):
    interval: tuple[int | str, int | str] | None = Field(description="The likely range of a count or a total")
    confidence: float | None
    found: bool
    considered: int
    cited: int


class StatusBase(BaseModel):
    state: Literal["loading", "indexing", "ready", "failed"]
    images: int = Field(description="Those that can be asked about now")
    done: int = Field(description="Of the `total` new and changed files that are being indexed")
    total: int


class Photo(PhotoBase):
    name: Text
    place: str = Field(description="The page or the time, in words that follow the name")
    path: Text
    copies: list[Text]
    facts: dict[Text, Text] = Field({}, description="What its file or its record says, in words")
    reply: Text | None = None
    box: tuple[float, float, float, float] | None = Field(None, description="Left, top, right and bottom, as shares")
    boxed: Text | None = Field(None, description="The phrase that the box is around")


class Around(BaseModel):
    """The pages or frames of the same file on either side."""

    previous: Photo | None
    next: Photo | None
    last_page: int | None


class Choices(BaseModel):
    """What each filter can be set to, the commonest first."""

    place: list[Text]
    keyword: list[Text]
    person: list[Text]
    camera: list[Text]


class Photos(BaseModel):
    photos: list[Photo]
    more: bool
    total: int = Field(description="In all the pages. A search may find, at its end, that it has fewer")
    notes: list[Text]


class Row(BaseModel):
    photo: Photo
    cells: dict[Text, bool | int | float | Text | None] = Field(description="An amount or a date is text")


class Table(BaseModel):
    columns: dict[Text, str] = Field(description="Each one's Arrow type. `unread` names a row's unreadable cells")
    rows: list[Row]
    total: int
    notes: list[Text]


class Part(BaseModel):
    kind: _Kind
    label: Text
    words: Text | None = Field(default=None, description="What an edit would replace. None if it can only be removed")
    removable: bool = True
    checked: bool = True


class Group(BaseModel):
    name: Text
    value: int | Text = Field(description="How many photos have it, or what a side came to")
    photos: list[Id]


class Answer(AnswerBase):
    question: Text
    text: Text
    value: bool | int | Text | list[bool | int | Text] | None = Field(description="An amount or a date is text")
    unchecked: list[Text] = Field(description="The question's words that nothing could check")
    query: dict[str, Any] | None = Field(description="What a follow-up builds on. Its layout is private")
    read_as: Text
    parts: list[Part] = Field(description="Of the reading, which `edits` can remove or change")
    plan: Text | None
    subject: Text | None = Field(description="What was looked for, which a search can go on with")
    evidence: list[Photo] = Field(description=f"The best {MAX_RESULTS:,} of those cited")
    close: list[Photo] = Field([], description="Not cited, but near the same condition, within the same filters")
    follows: bool = Field(False, description="Whether it built on the earlier answer")
    teachable: Text | None = Field(None, description="The phrase that `examples` would teach")
    taught: list[Text] = Field([], description="The phrases whose examples were used")
    groups: list[Group] = Field([], description="The evidence for each value of a tally, or each side")
    layout: Literal["photos", "tally", "sides", "lines"] = Field("photos", description="How the evidence is best shown")
    notes: list[Text]


class Progress(BaseModel):
    begun: bool = Field(description="False while it waits for its turn")
    doing: Text | None = None
    done: int = 0
    total: int | None = None


class Status(StatusBase):
    source: Text
    has_model: bool
    doing: Text | None = Field(description="What loading the model is busy with, such as a download")
    holds: str = Field("", description="The `images` in words: so many photos, pages and video frames")
    version: str = Field("", description="Changes when the files or their tags do")
    answers_early: bool = Field(True, description="Whether it answers before the first indexing has ended")
    skipped: int = Field(0, description="Files that could not be read")
    error: Text | None
    notes: list[Text]


class Failure(BaseModel):
    error: str
    code: Literal["no-match"] | None = Field(None, description="Set if no photo passes the filters")
