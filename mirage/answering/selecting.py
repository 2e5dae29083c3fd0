"""Running a query's filters: which rows of a collection pass them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.media import receipts
from mirage.plans.filters import About, Filter, Media, Says, Taken
from mirage.results.notes import Note, Noted
from mirage.retrieval.text_ranking import documents_of, rank

_RECEIPT = 2.0  # the logit from which a picture is one. Any page of figures comes near
_CLOSE = 2.0  # logits, within which a text is listed beside the best


def select(
    collection: IndexCollection, filters: Sequence[Filter], *, every_match: bool = False
) -> IndexCollection | Noted:
    """Those that pass, or why none does. With ``every_match``, a text need not be close to the best one."""
    about = collection.request.query.about or About(())
    for one in sorted(filters, key=lambda one: isinstance(one, Media) + 2 * isinstance(one, Taken)):  # words cost least
        if isinstance(one, Taken):
            kept, nothing = _within(collection, one), Note.NOTHING_DATED(period=one.period)
        elif isinstance(one, Media):
            kept = _of_kind(collection, one.kind) != one.negated
            nothing = Note.NO_COPIES() if one.kind == "copy" else Note.NONE_OF_KIND(kind=one.kind)
            nothing = Note.NONE_LEFT(words=[one.kind]) if one.negated else nothing
        else:
            assert isinstance(one, Says | About), "bind settles the other filters"
            kept, nothing, collection = _by_text(collection, one, about, every_match)
        if not kept.any():
            return nothing
        collection = collection if kept.all() else collection.narrowed(np.flatnonzero(kept))
        if one == Media("receipt"):
            collection = _dated_as_printed(collection)
    return collection


def undated_files(collection: IndexCollection) -> int:
    return collection.index.rows(np.flatnonzero(np.isnat(collection.days))).files


def _within(collection: IndexCollection, taken: Taken) -> np.ndarray:
    days = collection.days.astype("datetime64[D]")
    within = (np.clip(days, *np.array(span, "datetime64[D]")) == days for span in taken.spans)
    return np.any([np.zeros(len(days), bool), *within], axis=0)


def _of_kind(collection: IndexCollection, kind: str) -> np.ndarray:
    index = collection.index
    if kind in ("video", "copy"):
        return index.is_frame if kind == "video" else index.has_copies
    # What was picked by its words is a document, however few it has.
    kept = documents_of(index) if collection.relevance is None else np.ones(len(index), bool)
    if kind == "receipt" and (rows := np.flatnonzero(kept).tolist()):
        named = [receipts.calls_itself_one(index.text(row)) for row in rows]
        kept[rows] = (collection.logits(["receipt"], rows)[:, 0] > _RECEIPT) | named
    return kept


def _by_text(
    collection: IndexCollection, text: Says | About, about: About, every_match: bool
) -> tuple[np.ndarray, Noted, IndexCollection]:
    index, relevance = collection.index, np.full(len(collection), -np.inf)
    names = text.alternatives if isinstance(text, Says) else ("",)
    rankings = [rank(index, text if isinstance(text, About) else about, name) for name in names]
    for ranking in rankings:
        relevance[ranking.rows] = np.maximum(relevance[ranking.rows], ranking.logits)
    kept = relevance > (relevance.max() - _CLOSE if isinstance(text, About) and not every_match else -np.inf)
    if isinstance(text, Says) and text.negated:
        return ~kept, Note.NONE_LEFT(words=names), collection
    if kept.any() and (missing := [name for name, one in zip(names, rankings, strict=True) if not len(one.rows)]):
        collection.notes.append(Note.NOT_WRITTEN(words=missing))
    nothing = Note.NOT_FOUND(things=names if isinstance(text, Says) else [" ".join(text.terms)], without=())
    return kept, nothing, replace(collection, relevance=relevance)


def _dated_as_printed(collection: IndexCollection) -> IndexCollection:
    """A receipt is often scanned long after its day."""
    texts = [collection.index.text(row) for row in range(len(collection))]
    printed = np.array(receipts.dates_of(texts), collection.days.dtype)
    return replace(collection, taken=np.where(np.isnat(printed), collection.days, printed))
