"""The tools' work, apart from the protocol. A method's docstring is what the agent reads of it."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from mirage.errors import InputError, NotFoundError
from mirage.runtime.console import plural
from mirage.server import schemas as api
from mirage.server import service
from mirage.server.agent import schemas
from mirage.server.library import Library

if TYPE_CHECKING:
    from mirage.index.view import Index

_PAGE_CHARACTERS = 20_000
_PICTURE_BYTES = 700_000  # under a megabyte in base64
_KEPT_ANSWERS = 50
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
        status, choices = service.status(self._library), {}
        if status.images:
            choices = {"folder": service.folders(self._library)} | service.choices(self._library).model_dump()
        return schemas.Status.model_validate(status.model_dump() | {"choices": choices})

    def search(self, asked: schemas.Search) -> schemas.Photos:
        """The pictures that best match some words or another picture, best first, however poor the match: mind the
        scores, and use `ask` to count. With neither, it lists those that pass the filters."""
        if asked.words is not None and asked.like is not None:
            raise InputError("Give either `words` or `like`.")
        # Words that end as a picture's name does are looked for on the disk. With a space after them, they are not.
        words = None if asked.words is None else f"{asked.words} "
        filters, sought = (
            _filters_of(asked),
            {"q": words, "like": asked.like, "offset": asked.offset, "limit": asked.limit},
        )
        if asked.like is None:
            found = service.search(self._narrowed(filters), api.Search.model_validate(sought))
        elif filters.pop("fields", None):
            raise InputError("`like` goes with every filter but `fields`. Leave those out, or search by words.")
        else:  # the example need not pass the filters, so it is looked for in the whole library
            found = service.search(self._library, api.Search.model_validate(sought | filters))
        photos, following = _page(list(map(_photo, found.photos)), asked, more=found.more)
        return schemas.Photos(photos=photos, next_offset=following, notes=found.notes)

    def ask(self, asked: schemas.Question) -> schemas.Answer:
        """Answer one plain question about the whole collection: whether, how many, which, when, where, a total or a
        comparison. Check that `read_as` is what you meant. The answer does not cover the words in `unchecked`.
        `photos` is the first page of those that it rests on. A small model reads them, so look at them yourself
        where detail matters."""
        earlier = None if asked.after is None else self._recall(asked.after)
        filters = (earlier.filters if earlier else {}) | _filters_of(asked)
        question = {"question": asked.question, "after": earlier and {"query": earlier.answer.query}}
        answer = service.ask(self._narrowed(filters), api.Question.model_validate(question))
        kept = list(self._answers.items())[1 - _KEPT_ANSWERS :]
        self._answers = dict(kept) | {(answer_id := secrets.token_hex(4)): _Asked(answer, filters)}
        own = {"answer_id": answer_id, "filters": [f"{name}={one}" for name, one in _chosen(filters).items()]}
        first = self.evidence(schemas.Citations(answer_id=answer_id))
        return schemas.Answer.model_validate(
            answer.model_dump(exclude={"evidence"}) | dict(first) | own | {"notes": answer.notes}
        )

    def evidence(self, asked: schemas.Citations) -> schemas.Photos:
        """A further page of the pictures that an answer rests on."""
        cited, end = self._recall(asked.answer_id).answer.evidence, asked.offset + asked.limit
        photos, following = _page(list(map(_photo, cited[asked.offset : end])), asked, more=len(cited) > end)
        return schemas.Photos(photos=photos, next_offset=following, notes=[])

    def table(self, asked: schemas.Columns) -> schemas.Table:
        """A row for each picture, and a typed column for each phrase or question. A phrase is quick. A question may
        take seconds a row, and rows are read in order, so narrow them with `where` or filters."""
        import torch

        from mirage.answering.tabulating import Table

        if asked.offset >= schemas.MAX_ROWS:
            raise InputError(f"A table ends at {schemas.MAX_ROWS} rows. Narrow it with `where` or filters.")
        library, end = self._narrowed(_filters_of(asked)), min(asked.offset + asked.limit, schemas.MAX_ROWS)
        view = library.index()
        # Of the whole view, so that no cell depends on the page. Reading stops with the page, and is kept.
        with library.asking() as model, torch.no_grad():
            table = Table(model.pipeline, asked.columns, asked.where, {}, view)
            with closing(cast(Any, table.batches(cache=False))) as batches:
                records = list(islice((one for batch in batches for one in batch.to_pylist()), asked.offset, end + 1))
        records, more = records[: end - asked.offset], len(records) > end - asked.offset
        own = table.schema.names[table.schema.names.index(asked.columns[0].strip()) :]
        rows = [
            schemas.Row(photo=photo, cells=to_jsonable_python({name: record[name] for name in own}))
            for photo, record in zip(
                self._photos(view.rows([one["position"] for one in records])), records, strict=True
            )
        ]
        rows, following = _page(rows, asked, more=more)
        notes = [*library.notes(view), *view.notes]
        if following == schemas.MAX_ROWS:
            following, notes = None, [*notes, f"There are more rows than these {following}. Filters narrow them."]
        types = {name: str(table.schema.field(name).type) for name in own}
        return schemas.Table(columns=types, rows=rows, next_offset=following, notes=notes)

    def picture(self, asked: schemas.Picture) -> Shown:
        """Look at one picture, page or frame, upright, with what its file says of it."""
        side = asked.side
        while len(jpeg := service.picture(self._library, asked.id, side)) > _PICTURE_BYTES:
            side = side * 3 // 4
        return Shown(_photo(service.describe(self._library, asked.id)), jpeg)

    def _recall(self, answer_id: str) -> _Asked:
        if (asked := self._answers.get(answer_id)) is None:
            raise NotFoundError(f"None of the last {_KEPT_ANSWERS} answers has this id. Ask the whole question again.")
        return asked

    def _narrowed(self, filters: dict[str, Any]) -> Library:
        index = self._library.index()
        if not len(view := index.filter(**chosen) if (chosen := _chosen(filters)) else index):
            cause = f"None of the {plural(len(index), 'picture')} passes the filters. `status` lists their values."
            raise InputError(" ".join([cause, *self._library.notes(index), *view.notes]))
        return _seeing(self._library, view, self._library.notes(index))

    def _photos(self, view: Index) -> list[schemas.Photo]:
        if not len(view):
            return []
        listed = service.search(_seeing(self._library, view), api.Search.model_validate({"limit": len(view)}))
        return list(map(_photo, listed.photos))


def _seeing(library: Library, view: Index, notes: Sequence[str] = ()) -> Library:
    """The library with only these images, which stay the same for a whole call, however the index grows."""

    class Narrowed:
        def index(self) -> Index:
            return view

        def notes(self, _: Index) -> list[str]:
            return list(notes)

        def __getattr__(self, name: str) -> Any:
            return getattr(library, name)

    return cast(Library, Narrowed())


def _filters_of(asked: schemas.Filters) -> dict[str, Any]:
    return asked.model_dump(include=set(schemas.Filters.model_fields), exclude_unset=True)


def _chosen(filters: dict[str, Any]) -> dict[str, Any]:
    """As ``Index.filter`` takes them."""
    chosen = {name: one for name, one in filters.items() if one and name != "fields"}
    chosen |= {"rating": list(range(chosen["rating"], 6))} if "rating" in chosen else {}
    if twice := chosen.keys() & (fields := filters.get("fields") or {}):
        raise InputError(f"{min(twice)} is given both by itself and in `fields`. Keep one.")
    if misplaced := [name for name in ("folder", "since", "until") if name in fields]:
        raise InputError(f"{misplaced[0]} is an argument of its own. Take it out of `fields`.")
    return chosen | fields


def _photo(photo: api.Photo) -> schemas.Photo:
    return schemas.Photo.model_validate(photo.model_dump() | {"score": photo.score and round(photo.score, 4)})


def _page(items: list[_Item], asked: schemas.Paging, *, more: bool) -> tuple[list[_Item], int | None]:
    """As many as fit, and at least one; and where the next page starts."""
    size = 0
    for count, item in enumerate(items):
        if (size := size + len(item.model_dump_json())) > _PAGE_CHARACTERS and count:
            return items[:count], asked.offset + count
    return items, asked.offset + len(items) if more else None
