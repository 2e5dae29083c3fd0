"""The steps that weigh every image's scores: all, any, count, first, last, at, and those over a variable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.answering.executor.dispatch import execute
from mirage.answering.executor.values import ask, value_in
from mirage.answering.inference.finding import yes_or_no
from mirage.answering.inference.logits import SURE, logit
from mirage.answering.inference.result import Result
from mirage.answering.inference.scan import Reranking, chosen, scan, whether_visible
from mirage.answering.receipts import receipts_in
from mirage.answering.selecting import wants_whole_receipts
from mirage.plans import language as lang
from mirage.plans.filters import Media
from mirage.results.notes import Note
from mirage.retrieval.scoring import probabilities, ranked


def scanned(plan: lang.Plan, collection: IndexCollection, rerankings: Sequence[Reranking] | None = None) -> Result:
    request, config = collection.request, collection.readers.backbone.config
    if rerankings is None:
        rerankings = collection.by_zoom() + (collection.by_pixels(config.scan.looks) if request.second_look else [])
    result = scan(
        plan,
        collection,
        settings=config.scan,
        vocabulary=config.vocabulary,
        rerankings=rerankings,
        choices=request.choices,
        abstain=request.abstain,
        even=request.prior == "even",
    )
    return thinned(result, collection) if collection.videos() else result


def thinned(result: Result, collection: IndexCollection) -> Result:
    """Citing copies of a picture, or frames of a video, only once."""
    scores = dict(zip(result.rows, result.scores, strict=True))
    rows = collection.index.distinct(scores)
    return replace(result, rows=rows, scores=[scores[row] for row in rows])


def everything(collection: IndexCollection) -> Result:
    """With nothing to look for: each file, page or receipt, by its text if it was picked by that, and else by date."""
    if collection.relevance is not None:
        rows = ranked(collection.relevance)
    elif collection.request.query.filters:
        rows = collection.days.argsort(kind="stable").tolist()
    else:
        rows = list(range(len(collection)))
    if wants_whole_receipts(collection):
        rows = collection.index.distinct(own[0] for own in receipts_in(collection.index).together(rows))
    scores = [1.0] * len(rows) if collection.relevance is None else probabilities(collection.relevance, rows)
    return (
        thinned(Result(len(rows), rows, scores), collection) if collection.videos() else Result(len(rows), rows, scores)
    )


@execute.register
def _count(plan: lang.Count, collection: IndexCollection) -> Result:
    filters, choices = collection.request.query.filters, collection.request.choices
    if plan.where is not None or not filters:
        return scanned(plan, collection)
    result = everything(collection)
    by_file = collection.request.query.of_text and Media("page") not in filters and Media("receipt") not in filters
    count = collection.index.files if by_file else len(result.rows)
    choice = chosen({count: 1}, choices)[1] if choices else None
    return replace(result, value=count, interval=(count, count), choice=choice)


@execute.register
def _any(plan: lang.Any, collection: IndexCollection) -> Result:
    request, config = collection.request, collection.readers.backbone.config
    if plan == lang.Any():
        choice = chosen({True: 1}, request.choices)[1] if request.choices else None
        return replace(thinned(everything(collection), collection), value=True, choice=choice)
    if request.scans:
        return scanned(plan, collection)
    if thing := collection.described_thing(plan):
        return _described(plan, thing, collection)
    compressed, rerankings = collection.readers.reads_tokens(request), collection.by_zoom()
    if not compressed or request.second_look:
        # The retriever scores any dog well for "dog in a hat", so a plain Yes is always checked.
        rerankings += collection.by_pixels(config.max_kept, confirm=True)
    result = thinned(scanned(plan, collection, rerankings + collection.by_tokens(1) * compressed), collection)
    logits = logit(np.array(result.scores))
    most = min(request.k or config.max_kept, int((logits >= logits.max(initial=-SURE) - config.keep_margin).sum()))
    return replace(result, rows=result.rows[:most], scores=result.scores[:most], coverage=None)


def _described(plan: lang.Any, thing: str, collection: IndexCollection) -> Result:
    """Whoever asks of one photo has reason to think that the thing is in it, as a reader would assume too."""
    config, choices = collection.readers.backbone.config, collection.request.choices
    rerankings = collection.by_zoom() + collection.by_pixels(1)
    there = whether_visible(
        lang.Any(lang.Shows(thing)),
        collection,
        settings=config.scan,
        vocabulary=config.vocabulary,
        rerankings=rerankings,
    )
    yes = there.probability * collection.scores.judges.described(collection.index.stored(0), lang.phrases(plan)[0])
    choice = chosen(yes_or_no(yes), choices)[1] if choices else None
    return Result(yes > 0.5, [0], [yes], confidence=max(yes, 1 - yes), choice=choice)


@execute.register
def _pick(plan: lang.First | lang.Last | lang.At, collection: IndexCollection) -> Result:
    result, value, choices = scanned(plan, collection), plan.value, collection.request.choices
    if result.failure is not None or result.value is not None:
        return result
    row = result.rows[0]
    if isinstance(value, lang.Read):
        if (reply := ask(collection, row, value)) is None:
            return replace(result, failure=Note.CANNOT_OPEN())
        return replace(result, value=reply.response.value, choice=reply.response.choice)
    read = None if value is None else value_in(collection, row, value, getattr(plan, "where", None))
    if read is None and value not in (None, lang.Date()):
        return replace(result, failure=Note.NO_VALUES(images=1))
    result.notes += [Note.NAMED_INSTEAD()] * (read is None and value is not None)
    result.value = collection.name(row) if read is None else read
    return replace(result, choice=chosen({result.value: 1}, choices)[1] if choices else None)


@execute.register
def _total(
    plan: lang.All | lang.Distinct | lang.Never | lang.CountNever | lang.Most | lang.Least, collection: IndexCollection
) -> Result:
    return scanned(plan, collection)
