"""The API's work, apart from HTTP."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mirage.errors import InputError, NotFoundError
from mirage.media.decode import read_image
from mirage.media.places import LEVELS, Position
from mirage.media.skipped import left_out_lines
from mirage.media.unreadable import UnreadableImage
from mirage.plans import language as lang
from mirage.query.query import Query
from mirage.results import Match
from mirage.results.answer import place_of
from mirage.results.notes import worded_for
from mirage.results.page import thumbnail
from mirage.runtime.console import plural
from mirage.server import contents, layouts, schemas
from mirage.server.ids import ids_of, row_of
from mirage.server.library import Library

if TYPE_CHECKING:
    from mirage.index.view import Index
    from mirage.media.inputs import Images, Input

_EXAMPLE_SIDE = 512
_MOST_CHOICES = 1000


class NoMatch(InputError):
    """No photo passes the filters."""


def status(library: Library) -> schemas.Status:
    state, index = library.state, library.current()
    whole = index if state == "ready" else None
    return schemas.Status(
        state=state,
        source=library.source,
        images=len(index or ()),
        done=library.done,
        total=library.total,
        holds=contents.in_words(index) if index else "",
        version=contents.version(whole) if whole else "",
        answers_early=library.answers_early,
        skipped=len(whole.skipped) if whole else 0,
        error=library.error,
        notes=left_out_lines(whole.skipped, whole.notes) if whole else [],
    )


def left_out(library: Library) -> list[str]:
    """Every file that could not be read, with the reason, and whatever else the index lacks."""
    index = library.index()
    return [*(line for file in index.skipped for line in left_out_lines([file])), *left_out_lines([], index.notes)]


def ask(library: Library, asked: schemas.Question) -> schemas.Answer:
    view, notes = _view(library, asked)
    examples = {phrase: _marked(library.index(), view, own) for phrase, own in asked.examples.items()}
    if lost := sum(map(len, asked.examples.values())) - sum(map(len, examples.values())):
        notes.append(f"Left out {plural(lost, 'marked photo')} that can no longer be found.")
    examples = {phrase: own for phrase, own in examples.items() if own}
    with library.asking() as model:
        from mirage.server.close import close_matches  # imports torch

        answer = model.answer(view, asked.question, after=asked.after and asked.after.model_dump(), examples=examples)
        query, close = Query.from_dict(answer.query) if answer.query else None, []
        if query and asked.close:
            close = close_matches(model.pipeline, view, query, examples, answer.evidence, asked.close)
        follows = bool(asked.after) and answer.query != model.pipeline.parse(asked.question, taught=examples).to_dict()
    if len(answer.evidence) > schemas.MAX_RESULTS:
        notes.append(f"Of the {len(answer.evidence):,} that are cited, the best {schemas.MAX_RESULTS:,} are listed.")
    evidence = _photos(view, answer.evidence[: schemas.MAX_RESULTS])
    own = {
        "evidence": evidence,
        "close": _photos(view, close),
        "notes": [*notes, *worded_for("page", answer.notes)],
        "subject": query and query.subject,
        "cited": len(answer.evidence),
        "follows": follows,
        "teachable": query and _teachable(query.plan),
        "taught": query.taught if query else [],
        **layouts.of(query.plan if query else None, evidence),
    }
    return schemas.Answer.model_validate(replace(answer, evidence=[]).to_dict() | own)


def search(library: Library, asked: schemas.Search) -> schemas.Photos:
    if asked.q is not None and asked.like is not None:
        raise InputError("Give either words as `q` or an example as `like`.")
    return _page(library, asked, asked.q if asked.like is None else _example(library.index(), asked.like))


def search_by_image(library: Library, page: schemas.Page, content: bytes) -> schemas.Photos:
    try:
        example = read_image(content, min_side=_EXAMPLE_SIDE)
    except UnreadableImage as error:
        raise InputError(f"That file cannot be read: {error}. Send a JPEG, PNG or WebP image.") from error
    return _page(library, page, example)


def describe(library: Library, photo: str) -> schemas.Photo:
    index = library.index()
    return _photos(index, index.matches([row_of(index, photo)], [0.0]), scored=False)[0]


def picture(library: Library, photo: str, side: int) -> bytes:
    """A JPEG, which any browser shows, and which holds none of the original's metadata."""
    if (content := thumbnail(_original(library.index(), photo), side)) is None:
        raise NotFoundError("This photo can no longer be read. Index the folder again.")
    return content


def folders(library: Library) -> list[str]:
    """The shallowest first."""
    index = library.index()
    root, found = os.path.join(index.store.root or "", ""), set()
    paths, codes = index.store.lookup.folders
    for folder in map(paths.__getitem__, np.unique(codes[index.entries]).tolist()):
        inner = Path(folder.removeprefix(root)) if folder.startswith(root) else Path()
        found |= {one.as_posix() for one in (inner, *inner.parents) if one.name}
    return sorted(found, key=lambda name: (name.count("/"), name))


def choices(library: Library) -> schemas.Choices:
    lookup = library.index().store.lookup
    kinds = {name: [name] for name in schemas.Choices.model_fields}
    kinds |= {} if lookup.is_a_field("place") else {"place": ["country", "region", "town"]}
    named = {
        name: [one for kind in own for one in lookup.commonest(kind, _MOST_CHOICES)] for name, own in kinds.items()
    }
    return schemas.Choices(**{name: list(dict.fromkeys(map(str, own))) for name, own in named.items()})


def _view(library: Library, filters: schemas.Filters) -> tuple[Index, list[str]]:
    index = library.index()
    chosen = {name: value for name in schemas.Filters.model_fields if (value := getattr(filters, name))}
    chosen |= {"rating": range(filters.rating, 6)} if filters.rating else {}
    if not len(view := index.filter(**chosen) if chosen else index):
        held = contents.in_words(index)
        cause = f"Nothing among the {held} passes the filters. Widen them, or clear them."
        if library.state == "indexing":
            cause = f"Indexing is still under way, and nothing among the {held} so far passes the filters."
        raise NoMatch(" ".join([cause, *view.notes]))
    return view, library.notes(index)


def _marked(index: Index, view: Index, marks: dict[str, bool]) -> dict[Match, bool]:
    """A file may lie outside the view. A record is known by its position, and so may not."""
    found = {}
    for photo, fits in marks.items():
        with suppress(NotFoundError):
            within = index if index.path(row_of(index, photo)) else view
            found[within.matches([row_of(within, photo)], [0.0])[0]] = fits
    return found


def _teachable(plan: lang.Plan | None) -> str | None:
    where = plan.where if isinstance(plan, lang.Count | lang.List) else None
    return where.phrase({}) if type(where) is lang.Shows else None


def _page(library: Library, page: schemas.Page, query: Images | None) -> schemas.Photos:
    view, notes = _view(library, page)
    size = len(view) if query is None else min(len(view), schemas.MAX_RESULTS)
    rows = range(size)[page.offset : page.offset + page.limit + 1]  # one more, to tell whether there are
    if query is None or not rows:
        matches = view.matches(rows, [0.0] * len(rows))
    else:
        with library.asking() as model:
            matches = model.search(view, query, rows.stop)
        matches, notes = matches[rows.start :], [*notes, *getattr(matches, "notes", ())]
    if len(view) > size <= page.offset + page.limit:
        notes.append(f"The list ends at the best {size:,} of {len(view):,}. Filters narrow it.")
    photos = _photos(view, matches[: page.limit], scored=query is not None)
    return schemas.Photos(photos=photos, more=len(matches) > page.limit, notes=[*notes, *view.notes])


def _photos(view: Index, matches: list[Match], *, scored: bool = True) -> list[schemas.Photo]:
    ids = ids_of(view.rows([match.position for match in matches]))
    return [
        schemas.Photo(
            id=photo,
            name=str(match.id) if match.id is not None else match.path.name if match.path else "",
            place=place_of(match),
            path=str(match.path or ""),
            facts=_facts(match),
            taken=match.taken,
            copies=list(map(str, match.copies)),
            score=match.score if scored else None,
            reply=match.reply,
            page=match.page,
            time=match.time,
            box=match.box,
        )
        for photo, match in zip(ids, matches, strict=True)
    ]


def _facts(match: Match) -> dict[str, str]:
    facts = {name: value for name, value in match.metadata.items() if value not in (None, [])}
    if match.id is None:
        facts = {name: value for name, value in facts.items() if name not in LEVELS}
        facts |= {"position": Position(*facts["position"])} if "position" in facts else {}
    return {name: ", ".join(map(str, one)) if isinstance(one, list) else str(one) for name, one in facts.items()}


def _example(index: Index, photo: str) -> Images:
    original = _original(index, photo)
    return Path(original) if isinstance(original, str) else original  # a string would be taken for words


def _original(index: Index, photo: str) -> Input:
    """Only a file whose bytes are still those that were indexed."""
    try:
        return index.original(row_of(index, photo))
    except UnreadableImage as error:
        raise NotFoundError(f"This photo cannot be opened: {error}.") from error
