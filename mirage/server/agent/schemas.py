"""What the tools take and give. An agent pays for every word, so whatever a file can make long is cut, and says so."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from mirage.errors import InputError
from mirage.runtime.console import printable
from mirage.server import schemas

MAX_ROWS = 500
_MOST_WORDS = 2000  # characters
_MOST_LISTED = 30


def _cut_at(most: int) -> AfterValidator:
    def cut(text: str) -> str:
        text = printable(text)
        return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"

    return AfterValidator(cut)


def _first_few(items: Any) -> Any:
    if not isinstance(items, list | dict) or len(items) <= _MOST_LISTED:
        return items
    rest = f"({len(items) - _MOST_LISTED:,} more)"
    if isinstance(items, dict):
        return dict(list(items.items())[:_MOST_LISTED]) | {"…": rest}
    return [*items[:_MOST_LISTED], f"… {rest}"]


_Name = Annotated[str, _cut_at(100)]
_Line = Annotated[str, _cut_at(500)]
_Passage = Annotated[str, _cut_at(4000)]
_Few = BeforeValidator(_first_few)
_Names = Annotated[list[_Name], _Few]
_Lines = Annotated[list[_Line], _Few]
_Value = bool | int | float | str
_AnswerId = Annotated[str, Field(max_length=16)]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt filter would otherwise pass everything


class Paging(Arguments):
    offset: int = Field(default=0, ge=0, description="The `next_offset` of the page before")
    limit: int = Field(default=10, ge=1, le=50)


class Filters(schemas.Filters):
    fields: dict[_Name, _Value | list[_Value]] | None = Field(
        None,
        max_length=_MOST_LISTED,
        description="title, caption, favourite, lens or a record's field, each with a value or a list of any",
    )

    def keywords(self) -> dict[str, Any]:
        chosen, fields = super().keywords(), self.fields or {}
        if twice := chosen.keys() & fields:
            raise InputError(f"{min(twice)} is given both by itself and in `fields`. Keep one.")
        if misplaced := [name for name in ("folder", "since", "until") if name in fields]:
            raise InputError(f"{misplaced[0]} is an argument of its own. Take it out of `fields`.")
        return chosen | fields


class Search(Paging, Filters):
    words: str | None = Field(None, max_length=_MOST_WORDS, description='As in "a dog on a beach"')
    like: schemas.Id | None = Field(None, description="Or the id of a picture, to find others like it")


class Question(Filters):
    question: str = Field(max_length=_MOST_WORDS)
    after: _AnswerId | None = Field(
        None, description='The `answer_id` that this follows up, as in "and in 2019?". Its filters hold unless given'
    )


class Citations(Paging):
    answer_id: _AnswerId


class Columns(Paging, Filters, schemas.Columns):
    pass


class Picture(Arguments):
    id: schemas.Id = Field(description="As another tool gave it")
    side: int = Field(1280, ge=256, le=2048, description="The longer side, in pixels, at most")


class Photo(schemas.PhotoBase):
    name: _Line
    path: _Line
    facts: Annotated[dict[_Name, _Line], _Few] = Field(description="What its file or its record says")
    reply: _Line | None = Field(description="What was read from it")


class Page(BaseModel):
    next_offset: int | None = Field(description="None on the last page")
    notes: _Lines


class Photos(Page):
    photos: list[Photo]


class Answer(Photos, schemas.AnswerBase):
    answer_id: str
    text: _Passage
    value: Annotated[bool | int | _Line | list[bool | int | _Name] | None, _Few]
    read_as: _Passage = Field(description="How the question was understood")
    unchecked: _Names = Field(description="The question's words that nothing could check")
    filters: _Names = Field(description="The filters that held, as name=value")


class Row(BaseModel):
    photo: Photo
    cells: dict[str, bool | int | float | _Line | None] = Field(description="An amount or a date is text")


class Table(Page):
    columns: dict[str, str] = Field(description="Each one's Arrow type. `unread` names a row's unreadable cells")
    rows: list[Row]


class Status(schemas.StatusBase):
    source: _Line
    error: _Passage | None
    choices: dict[str, _Names] = Field(description="Values for the filters, the commonest first")
    notes: _Lines
