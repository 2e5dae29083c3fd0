"""The part of ``bind`` that settles whether a query is for the pictures or for what is written in them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.answering.fact_binding import fits_any
from mirage.answering.labels import Labels
from mirage.answering.options import for_the_reader
from mirage.backbones.backbone import searchable
from mirage.errors import needs_extra
from mirage.index import transcription
from mirage.media import ocr
from mirage.plans import language as lang
from mirage.plans.aggregates import Aggregate
from mirage.plans.editing import absent, picked, with_where
from mirage.plans.filters import About, Filter, Labelled, Media, Says, is_a_time
from mirage.query.query import Query
from mirage.results.notes import Note
from mirage.retrieval.text_ranking import NAMED, documents_of, rank

_ENOUGH, _AMONG_PHOTOS = 0.2, 0.5  # shares of a question's words
_SURE_PHOTO, _LIKELY_PHOTO = 2.0, -1.0  # logits
LOOK_WORDS = 3  # up to so many may name a look
_NOT_OF_TEXT = lang.Condition | lang.Location | lang.Fact | lang.Number
_WRITTEN = ("receipt", "document", "page")


def unread_text(query: Query, collection: IndexCollection) -> Query:
    """Where little or no text has been read, a receipt is a look, and its words cannot be checked."""
    index, says = collection.index, [one for one in query.filters if isinstance(one, Says)]
    kinds = [one for one in query.filters if isinstance(one, Media) and one.kind in _WRITTEN]
    if not says and not kinds:
        return query
    if says and (pages := int((transcription.unread(index) & (index.store.listing.page[index.entries] > 0)).sum())):
        query = query.noting(Note.PAGES_UNREAD(pages=pages))
    documents = documents_of(index)
    if documents.any() and (kinds or documents.mean() >= 0.5):
        return query
    # "A letter from Santa" may be a photo of one, whose words were never read.
    unread = [one for one in says if not any(_is_written(name, collection) for name in one.alternatives)]
    if says and not unread:
        return query
    cause = Note.LITTLE_TEXT() if index.has_text else Note.NO_TEXT()
    cause = cause if ocr.installed() else Note.NEEDS_OCR(install=f"{needs_extra('Reading it', 'ocr')}.")
    plan, names = query.plan, [name for one in unread for name in one.alternatives]
    query = replace(query, filters=tuple(one for one in query.filters if one not in (*unread, *kinds)), about=None)
    if isinstance(getattr(plan, "value", None), lang.Amount) and not isinstance(plan, lang.Best):
        plan, names = lang.List(picked(plan) if plan else None), names or ["the totals"]
    if plan is not None and not (len(collection) == 1 and isinstance(plan, lang.Best)):
        looks = [~lang.Shows(one.kind) if one.negated else lang.Shows(one.kind) for one in kinds]
        plan = with_where(plan, lambda where: lang.both(where, *looks)) or plan
    return replace(query, plan=plan, unchecked=(*query.unchecked, *names)).noting(*[cause] * bool(names))


def unread_scripts(query: Query, collection: IndexCollection) -> Query:
    """Words in a script that OCR cannot read are found only in a PDF's own text."""
    index = collection.index
    for one in (one for one in query.filters if isinstance(one, Says)):
        if not (scripts := ocr.unreadable_scripts(" ".join(one.alternatives))):
            continue
        query, has_pictures = (
            query.noting(Note.UNREAD_SCRIPT(scripts=scripts)),
            not index.store.listing.page[index.entries].all(),
        )
        if has_pictures and not any(_is_written(name, collection) for name in one.alternatives):
            filters = tuple(other for other in query.filters if other != one)
            query = replace(query, filters=filters, unchecked=(*query.unchecked, *one.alternatives), about=None)
    return query


def text_or_pictures(query: Query, collection: IndexCollection) -> Query:
    """Whether the subject is a topic of the text, rather than a thing to be seen."""
    request, plan, about = collection.request, query.plan, query.about
    is_alone = len(collection) == 1 and (isinstance(plan, lang.Best) or Media("receipt") not in query.filters)
    if is_alone and query.of_text and collection.index.has_text:  # a shop may be named like a town
        return _names_as_text(query, collection, required=Media("receipt") in query.filters)
    if request.strategy in ("all", "scan") or request.reader == "compressed" or is_alone or about is None:
        return query
    if not (documents := documents_of(collection.index)).any() or Media("video") in query.filters:
        return query
    if plan is not None and (query.counted or any(absent(picked(plan)))):
        return query
    reads, of_receipts = plan is None or isinstance(plan, lang.Best), Media("receipt") in query.filters
    query = _names_as_text(query, collection, required=of_receipts or not reads) if query.of_text else query
    if isinstance(plan, Aggregate) and isinstance(plan.value, lang.Amount):  # a total says nothing of what was bought
        return replace(query, plan=replace(plan, where=None), unchecked=(*query.unchecked, *lang.phrases(plan)))
    is_named = any(isinstance(one, Says) and not one.negated for one in query.filters)
    if is_named or (of_receipts and not lang.phrases(plan)):
        return _of_text(query, ()) if reads else query
    finds = lang.List | lang.Count | lang.Any | lang.First | lang.Last if query.of_text else lang.List
    has_a_topic = lang.phrases(plan) or any(isinstance(one, Labelled) for one in query.filters)
    if (reads or (has_a_topic and isinstance(plan, finds))) and _is_in_the_text(query, about, collection, documents):
        return _of_text(_names_as_text(query, collection, required=not reads), (about,))
    return query


def _names_as_text(query: Query, collection: IndexCollection, *, required: bool) -> Query:
    """In "receipts from Leeds", a place is a written word. A reader is left to find one that is not ``required``."""
    filters: list[Filter] = []
    for one in query.filters:
        if not isinstance(one, Labelled) or one.kind not in ("place", "name") or _is_a_label(one, collection):
            filters.append(one)
        elif required and (query.of_text or _is_written(one.words, collection)):
            filters.append(Says(one.names or (one.words,), one.negated))
        elif one.negated or not _is_written(one.words, collection):
            filters.append(one)
    return replace(query, filters=(*filters,))


def _is_a_label(one: Labelled, collection: IndexCollection) -> bool:
    return bool(one.within) or (not _is_written(one.words, collection) and fits_any(one, Labels(collection.index)))


def _is_written(name: str, collection: IndexCollection) -> bool:
    return bool(len(rank(collection.index, About(()), name).rows))


def _is_in_the_text(query: Query, about: About, collection: IndexCollection, documents: np.ndarray) -> bool:
    """A photo of the thing goes before a page that speaks of it. Any long text has a few everyday words, scattered."""
    ranking, mostly = rank(collection.index, about), documents.mean() >= 0.5
    if not len(ranking.rows):
        return False
    if isinstance(query.plan, lang.Any | lang.Count):  # a Yes must not rest on some of the words
        return ranking.coverage >= NAMED
    if about.page or (documents.all() and len(about.terms) > LOOK_WORDS):
        return True
    if ranking.coverage < (_ENOUGH if query.of_text or mostly else _AMONG_PHOTOS):
        return False
    telling = query.of_text or ranking.paired
    if documents.all() or query.subject is None:
        return bool(telling or mostly or len(about.terms) > 2)
    subject = searchable(collection.readers.backbone, query.subject)
    return bool(collection.logits([subject])[~documents, 0].max() <= (_SURE_PHOTO if telling else _LIKELY_PHOTO))


def _of_text(query: Query, more: tuple[Filter, ...]) -> Query:
    """Its phrases are then words to search for. So is the date in "the revenue in 2015", though not a receipt's."""
    plan = query.plan
    if plan is None or (isinstance(plan, lang.Best) and isinstance(plan.value, _NOT_OF_TEXT)):
        plan = for_the_reader(query).plan
    if more and isinstance(plan, lang.Best) and plan.value == lang.Date():  # "When was the firm founded?"
        plan = lang.Best(None, lang.Read(query.prompt, "word"))
    assert plan is not None
    is_a_word = isinstance(plan, lang.Best) and Media("receipt") not in query.filters
    filters = [one for one in query.filters if not (is_a_word and is_a_time(one))]
    return replace(query, plan=with_where(plan, lambda _: None) or plan, filters=(*filters, *more), problem=None)
