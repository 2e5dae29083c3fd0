"""A question's answer, as the page and the agent get it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from mirage.errors import NotFoundError
from mirage.plans import language as lang
from mirage.query.query import Query
from mirage.results import Answer, Match
from mirage.results.notes import worded_for
from mirage.runtime.console import plural
from mirage.server import parts, photos, schemas
from mirage.server.ids import row_of
from mirage.server.scope import Scope

if TYPE_CHECKING:
    from mirage.answering.examples import Examples

_MOST_GROUPS = 100


class Asked(NamedTuple):
    answer: Answer
    query: Query
    follows: bool
    close: Sequence[Match]
    notes: list[str]


def ask(scope: Scope, asked: schemas.Question) -> schemas.Answer:
    answer, query, follows, close, notes = worked_out(scope, asked)
    if len(answer.evidence) > schemas.MAX_RESULTS:
        notes.append(f"Of the {len(answer.evidence):,} that are cited, the best {schemas.MAX_RESULTS:,} are listed.")
    cited = answer.evidence[: schemas.MAX_RESULTS]
    evidence = photos.described(scope.view, cited)
    ids = {match.position: photo.id for match, photo in zip(cited, evidence, strict=True)}
    own = {
        "evidence": evidence,
        "close": photos.described(scope.view, close),
        "notes": [*notes, *worded_for("page", answer.notes)],
        "subject": answer.query and query.subject,
        "cited": len(answer.evidence),
        "follows": follows,
        "parts": parts.parts_of(query, answer.unchecked) if answer.query else [],
        "teachable": _teachable(query.plan),
        "taught": query.taught,
        "layout": answer.breakdown.kind,
        "groups": [
            schemas.Group(name=name, value=value, photos=[ids[one] for one in positions if one in ids])
            for name, value, positions in answer.breakdown.groups[:_MOST_GROUPS]
        ],
    }
    return schemas.Answer.model_validate(replace(answer, evidence=[]).to_dict() | own)


def worked_out(scope: Scope, asked: schemas.Question) -> Asked:
    before = Query.from_dict(asked.after.query) if asked.after and asked.after.query is not None else None
    with scope.library.asking() as model:
        from mirage.answering.request import Request  # these import torch
        from mirage.server.close import close_matches

        examples, notes = _examples(scope, asked)
        read = model.pipeline.parse(asked.question, after=before, taught=examples)
        query = parts.edited(read, asked.edits, examples)
        (answer,) = model.pipeline.answer(scope.view, [asked.question], [Request(query)], examples, cache=False)
        close = []
        if answer.query and asked.close and answer.breakdown.kind != "sides":
            close = close_matches(model.pipeline, scope.view, query, examples, answer.evidence, asked.close)
    return Asked(answer, query, read.follows, close, [*scope.notes, *notes])


def _examples(scope: Scope, asked: schemas.Question) -> tuple[Examples, list[str]]:
    from mirage.answering.examples import checked

    examples = {phrase: _marked(scope, own) for phrase, own in asked.examples.items()}
    lost = sum(map(len, asked.examples.values())) - sum(map(len, examples.values()))
    notes = [f"Left out {plural(lost, 'marked photo')} that can no longer be found."] * bool(lost)
    return checked(examples, scope.view), notes


def _marked(scope: Scope, marks: dict[str, bool]) -> dict[Match, bool]:
    """A file may lie outside the view. A record is known by its position, and so may not."""
    found = {}
    for photo, fits in marks.items():
        with suppress(NotFoundError):
            within = scope.whole if scope.whole.path(row_of(scope.whole, photo)) else scope.view
            found[within.matches([row_of(within, photo)], [0.0])[0]] = fits
    return found


def _teachable(plan: lang.Plan | None) -> str | None:
    where = plan.where if isinstance(plan, lang.Count | lang.List) else None
    return where.phrase({}) if type(where) is lang.Shows else None
