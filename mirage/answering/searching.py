"""``search``: the best so many images, for words that are read and bound as a question's are, or for an example."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from mirage.answering.binding import bind
from mirage.answering.boxes import boxes_of
from mirage.answering.collection import IndexCollection
from mirage.answering.examples import Examples
from mirage.answering.executor.listing import logits_of
from mirage.answering.executor.scanning import everything
from mirage.answering.inference.logits import logit, sigmoid
from mirage.answering.pipeline import Pipeline
from mirage.answering.request import Request
from mirage.answering.text_binding import LOOK_WORDS
from mirage.backbones.backbone import searchable
from mirage.errors import InputError, check_text
from mirage.index import build
from mirage.index.originals import lost_originals
from mirage.index.view import Index
from mirage.index.words import words as terms_of
from mirage.media.folders import has_image_suffix
from mirage.media.inputs import Images, Inputs, absolute
from mirage.media.skipped import say_left_out
from mirage.plans import language as lang
from mirage.plans.editing import picked
from mirage.plans.filters import About, Media, Selected, Taken
from mirage.query.function_words import ARTICLES
from mirage.query.query import Query, quotation
from mirage.results import Match
from mirage.results.notes import Note
from mirage.retrieval.scoring import probabilities, ranked
from mirage.retrieval.search import best_rows, by_example, by_words

_WORTH_A_BOX = 0.1
_BELOW_LOOKS = 3.0  # logits. A page with the word "dog" then goes after the pictures of one


class Matches(list[Match]):
    notes: Sequence[str] = ()
    """How the words were read, for a caller that cannot see the console."""


def search(
    pipeline: Pipeline, given: Inputs | Index, sought: Images, k: int, examples: Examples, *, cache: bool
) -> Matches:
    backbone = pipeline.backbone
    # First, so that a bad query is refused before any image is encoded.
    example = None if isinstance(sought, str) else by_example(backbone, sought)
    has_text = given.has_text if isinstance(given, Index) else given.has_pages
    query = (
        _as_a_list(pipeline, sought, examples, has_text=has_text)
        if isinstance(sought, str)
        else Query("Like it", lang.List())
    )
    if not has_text:
        pipeline.judges().embed(lang.phrases(query.plan))
    index = build.index_to_ask(given, backbone, cache=cache, for_reading=False)
    collection = pipeline.collection(index, Request(query, k, abstain=False), examples, renumbered=index is not given)
    if example is None:
        collection, scores, notes = _by_words(collection, k)
    else:
        scores, notes = best_rows(index, example, k, backbone.device), []
    rows = collection.index.distinct(scores)[:k]
    if index is given:
        say_left_out([], [*filter(None, [index.store.unfinished]), *notes, *lost_originals(collection.index, rows)])
    else:  # matches have no place for this, and the caller has no index to ask
        say_left_out(index.skipped, [*index.notes, *notes])
    boxes = boxes_of(
        collection.request.query.plan, [row for row in rows if scores[row] > _WORTH_A_BOX], collection, crops=False
    )
    matches = Matches(collection.matches(rows, [scores[row] for row in rows], boxes))
    matches.notes = notes
    return matches


def _as_a_list(pipeline: Pipeline, words: str, examples: Examples, *, has_text: bool) -> Query:
    """Words that ask for something else than images, or for nothing that is understood, are matched whole."""
    if has_image_suffix(words) and os.path.isfile(absolute(words)):
        raise InputError(f"A string is searched for as words. To use {words} as an example, pass a Path (--like).")
    words = check_text(words, "search phrase")
    query, whole = quotation(words) or pipeline.parse(words, taught=examples), lang.Shows(words)
    if not isinstance(query.plan, lang.List | lang.Count | lang.Any):
        # A question may be to a document, where its names and dates are words like any other.
        filters = [one for one in query.filters if one == Media("video") or (isinstance(one, Taken) and not has_text)]
        return Query(words, lang.List(whole), (*filters,), about=query.about, of_text=query.of_text)
    where = picked(query.plan)
    # An article is part of a caption.
    first, _, rest = words.partition(" ")
    is_whole = (
        first.lower() in ARTICLES and isinstance(where, lang.Shows) and terms_of(where.phrase({})) == terms_of(rest)
    )
    return replace(query, plan=lang.List(whole if is_whole else where))


def _by_words(whole: IndexCollection, k: int) -> tuple[IndexCollection, dict[int, float], list[str]]:
    """The collection whose rows are scored, their scores with the best first, and what the caller should be told."""
    bound = bind(whole, every_match=True)
    collection, query = bound.collection, bound.collection.request.query
    notes = [*query.notes, *bound.notes, *[Note.COULD_NOT_CHECK(words=query.unchecked)] * bool(query.unchecked)]
    said = [note.statement() for note in (*notes, *filter(None, [bound.nothing]))]
    assert query.plan is not None
    where, is_selected = picked(query.plan), any(isinstance(one, Selected) for one in query.filters)
    if where is None and query.unchecked and not (query.of_text or is_selected):  # a name is worth trying as a look
        where = lang.Shows(query.prompt)
    scores = {} if bound.nothing else _best(where, collection, k)
    is_about_text = query.of_text or any(isinstance(one, About) for one in query.filters)
    is_exact = any(isinstance(one, Taken | Selected) or getattr(one, "negated", False) for one in query.filters)
    if not is_about_text or is_exact:
        return collection, scores, said
    # A text may have been misread, or the words may name a look, so the pictures that are most like them come too.
    rows = collection.rows_in(whole)
    scores = {int(rows[row]): score for row, score in scores.items()}
    looks = _best(lang.Shows(whole.request.query.prompt), whole, k)
    if query.of_text or len(query.about.terms if query.about else ()) > LOOK_WORDS:
        least = min(scores.values(), default=0.0)
        return whole, scores | {row: score * least for row, score in looks.items() if row not in scores}, said
    scores = {row: float(sigmoid(logit(score) - _BELOW_LOOKS)) for row, score in scores.items()}
    scores |= {row: max(score, scores.get(row, 0)) for row, score in looks.items()}
    return whole, dict(sorted(scores.items(), key=lambda pair: -pair[1])), said


def _best(where: lang.Condition | None, collection: IndexCollection, k: int) -> dict[int, float]:
    backbone = collection.readers.backbone
    if where is None:
        listed = everything(collection)
        return dict(zip(listed.rows, listed.scores, strict=True))
    if type(where) is lang.Shows and not collection.request.query.tagged:  # then the likeliest will do
        return best_rows(
            collection.index,
            by_words(collection.scores.judges, searchable(backbone, where.phrase({}))),
            k,
            backbone.device,
        )
    logits = logits_of(where, collection)
    rows = ranked(logits, k + collection.index.repeats)
    return dict(zip(rows, probabilities(logits, rows), strict=True))
