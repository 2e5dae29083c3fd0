"""The tools' work, apart from the protocol. A method's docstring is what the agent reads of it."""

from __future__ import annotations

import secrets
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel

from mirage.errors import InputError, NotFoundError
from mirage.server import asking, overview, photos, search, tables
from mirage.server import schemas as api
from mirage.server.agent import schemas
from mirage.server.library import Library
from mirage.server.scope import Scope

_PAGE_CHARACTERS = 20_000
_PICTURE_BYTES = 700_000  # under a megabyte in base64
_KEPT_ANSWERS = 50
_FILTERS = set(schemas.Filters.model_fields)
_Item = TypeVar("_Item", bound=BaseModel)


class Shown(NamedTuple):
    photo: schemas.Photo
    jpeg: bytes


class _Asked(NamedTuple):
    answer: api.Answer
    filters: dict[str, Any]


class Tools:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._answers: dict[str, _Asked] = {}

    def status(self, _: schemas.Arguments) -> schemas.Status:
        """How many pictures there are, how far indexing has come, and the folders, places, keywords, people and
        cameras that can be filtered by."""
        status, choices = overview.status(self._library), {}
        if status.images:
            choices = {"folder": overview.folders(self._library)} | overview.choices(self._library).model_dump()
        return schemas.Status.model_validate(status.model_dump() | {"choices": choices})

    def search(self, asked: schemas.Search) -> schemas.Photos:
        """The pictures that best match some words or another picture, best first, however poor the match: mind the
        scores, and use `ask` to count. With neither, it lists those that pass the filters."""
        # Words that end as a picture's name does are looked for on the disk. With a space after them, they are not.
        words = None if asked.words is None else f"{asked.words} "
        sought = {"q": words, **asked.model_dump(include={"like", "offset", "limit"})}
        found = search.search(Scope.of(self._library, asked), api.Search.model_validate(sought))
        own, following = _page(list(map(_photo, found.photos)), asked, more=found.more)
        return schemas.Photos(photos=own, next_offset=following, notes=found.notes)

    def ask(self, asked: schemas.Question) -> schemas.Answer:
        """Answer one plain question about the whole collection: whether, how many, which, when, where, a total or a
        comparison. Check that `read_as` is what you meant. The answer does not cover the words in `unchecked`.
        `photos` is the first page of those that it rests on. A small model reads them, so look at them yourself
        where detail matters."""
        earlier = None if asked.after is None else self._recall(asked.after)
        filters = (earlier.filters if earlier else {}) | asked.model_dump(include=_FILTERS, exclude_unset=True)
        chosen = schemas.Filters.model_validate(filters)
        question = {"question": asked.question, "after": earlier and {"query": earlier.answer.query}}
        answer = asking.ask(Scope.of(self._library, chosen), api.Question.model_validate(question))
        kept = list(self._answers.items())[1 - _KEPT_ANSWERS :]
        self._answers = dict(kept) | {(answer_id := secrets.token_hex(4)): _Asked(answer, filters)}
        own = {"answer_id": answer_id, "filters": [f"{name}={one}" for name, one in chosen.keywords().items()]}
        first = self.evidence(schemas.Citations(answer_id=answer_id))
        return schemas.Answer.model_validate(
            answer.model_dump(exclude={"evidence"}) | dict(first) | own | {"notes": answer.notes}
        )

    def evidence(self, asked: schemas.Citations) -> schemas.Photos:
        """A further page of the pictures that an answer rests on."""
        cited, end = self._recall(asked.answer_id).answer.evidence, asked.offset + asked.limit
        own, following = _page(list(map(_photo, cited[asked.offset : end])), asked, more=len(cited) > end)
        return schemas.Photos(photos=own, next_offset=following, notes=[])

    def table(self, asked: schemas.Columns) -> schemas.Table:
        """A row for each picture, and a typed column for each phrase or question. A phrase is quick. A question may
        take seconds a row, and rows are read in order, so narrow them with `where` or filters."""
        if asked.offset >= schemas.MAX_ROWS:
            raise InputError(f"A table ends at {schemas.MAX_ROWS} rows. Narrow it with `where` or filters.")
        limit = min(asked.limit, schemas.MAX_ROWS - asked.offset)
        wanted = api.TablePage.model_validate(
            asked.model_dump(include={"columns", "where", "offset"}) | {"limit": limit}
        )
        table = tables.page_of(Scope.of(self._library, asked), wanted)
        rows = [schemas.Row(photo=_photo(row.photo), cells=row.cells) for row in table.rows]
        (rows, following), notes = _page(rows, asked, more=table.total > wanted.rows.stop), table.notes
        if following == schemas.MAX_ROWS:
            following, notes = None, [*notes, f"There are more rows than these {following}. Filters narrow them."]
        return schemas.Table(columns=table.columns, rows=rows, next_offset=following, notes=notes)

    def picture(self, asked: schemas.Picture) -> Shown:
        """Look at one picture, page or frame, upright, with what its file says of it."""
        side = asked.side
        while len(jpeg := photos.picture(self._library, asked.id, side)) > _PICTURE_BYTES:
            side = side * 3 // 4
        return Shown(_photo(photos.describe(self._library, asked.id)), jpeg)

    def _recall(self, answer_id: str) -> _Asked:
        if (asked := self._answers.get(answer_id)) is None:
            raise NotFoundError(f"None of the last {_KEPT_ANSWERS} answers has this id. Ask the whole question again.")
        return asked


def _photo(photo: api.Photo) -> schemas.Photo:
    return schemas.Photo.model_validate(photo.model_dump() | {"score": photo.score and round(photo.score, 4)})


def _page(items: list[_Item], asked: schemas.Paging, *, more: bool) -> tuple[list[_Item], int | None]:
    """As many as fit, and at least one; and where the next page starts."""
    size = 0
    for count, item in enumerate(items):
        if (size := size + len(item.model_dump_json())) > _PAGE_CHARACTERS and count:
            return items[:count], asked.offset + count
    return items, asked.offset + len(items) if more else None
