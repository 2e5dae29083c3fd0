"""The images that an answer did not cite, though they come close to what was asked."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mirage.answering.binding import bind
from mirage.answering.boxes import boxes_of
from mirage.answering.examples import Examples
from mirage.answering.executor.listing import logits_of
from mirage.answering.pipeline import Pipeline
from mirage.answering.request import Request
from mirage.index.view import Index
from mirage.plans import language as lang
from mirage.plans.editing import picked
from mirage.query.query import Query
from mirage.results import Match
from mirage.retrieval.scoring import probabilities, ranked

LEAST_SCORE = 0.1
_SCORED_ALONE = (lang.Shows, lang.Not, lang.And, lang.Or)  # the rest need a reader, or an image's neighbours


def close_matches(
    pipeline: Pipeline, view: Index, query: Query, examples: Examples, cited: Sequence[Match], most: int
) -> list[Match]:
    """Within the query's own filters, and by its whole condition, with what it wants absent."""
    bound = bind(pipeline.collection(view, Request(query), examples, renumbered=False))
    collection, plan = bound.collection, bound.collection.request.query.plan
    where = picked(plan) if plan and not bound.nothing else None
    if where is None or any(type(node) not in _SCORED_ALONE for node in where.walk()):
        return []
    logits, index = logits_of(where, collection), collection.index
    known = np.flatnonzero(np.isin(collection.positions, [match.position for match in cited])).tolist()
    best = ranked(logits, len(known) + most + index.repeats)
    rows = index.distinct([*known, *best])[len(index.distinct(known)) :][:most]
    scores = {row: score for row, score in zip(rows, probabilities(logits, rows), strict=True) if score >= LEAST_SCORE}
    return collection.matches([*scores], [*scores.values()], boxes_of(plan, [*scores], collection, crops=False))
