"""Running a query's filters: which rows of a collection pass them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.answering.receipts import receipts_in
from mirage.media.receipts import dates_of
from mirage.plans import language as lang
from mirage.plans.filters import About, Filter, Media, Says, Selected, Taken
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
        elif isinstance(one, Selected):
            kept, nothing = one.entries[collection.index.entries] != one.negated, Note.NONE_SELECTED(how=str(one))
        elif isinstance(one, Media):
            kept = _of_kind(collection, one.kind) != one.negated
            if one == Media("receipt"):
                collection.notes += _passed_over(collection, kept)
            nothing = Note.NO_COPIES() if one.kind == "copy" else Note.NONE_OF_KIND(kind=one.kind)
            nothing = Note.NONE_LEFT(words=[one.kind]) if one.negated else nothing
        else:
            assert isinstance(one, Says | About), "bind settles the other filters"
            kept, nothing, collection = _by_text(collection, one, about, every_match)
        if not kept.any():  # a place that has photos may have none of Anna
            asked = collection.request.query.filters
            is_joint = len(asked) > 1 and any(isinstance(other, Selected) for other in asked)
            return Note.NONE_PASSES(filters="; ".join(map(str, asked))) if is_joint else nothing
        collection = collection if kept.all() else collection.narrowed(np.flatnonzero(kept))
        if one == Media("receipt"):
            collection = _dated_as_printed(collection)
    return collection


def wants_whole_receipts(collection: IndexCollection) -> bool:
    """Whether the pages of an invoice are one thing to this question."""
    filters = collection.request.query.filters
    return Media("receipt") in filters and Media("page") not in filters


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
        receipts = receipts_in(index)
        named = [receipts.page(row).calls_itself_one for row in rows]
        kept[rows] = (collection.logits(["receipt"], rows)[:, 0] > _RECEIPT) | named
        # Later pages go with the first. A page of a report that speaks of an invoice does not make it one.
        firsts = [own[0] for own in receipts.together(np.flatnonzero(kept).tolist())]
        kept |= receipts.whole(np.array([row for row in firsts if receipts[row].calls_itself_one], int))
    return kept


def _passed_over(collection: IndexCollection, kept: np.ndarray) -> list[Noted]:
    """A sum names the documents that have the shop's name and some amounts, but were not taken for receipts."""
    plan, receipts = collection.request.query.plan, receipts_in(collection.index)
    if collection.relevance is None or isinstance(plan, lang.Best) or getattr(plan, "value", None) != lang.Amount():
        return []
    rows = receipts.once(row for row in np.flatnonzero(~kept).tolist() if receipts.page(row).lines)
    return [Note.NOT_RECEIPTS(documents=len(rows), names=tuple(map(collection.name, rows)))] if rows else []


def _by_text(
    collection: IndexCollection, text: Says | About, about: About, every_match: bool
) -> tuple[np.ndarray, Noted, IndexCollection]:
    index, relevance = collection.index, np.full(len(collection), -np.inf)
    names = text.alternatives if isinstance(text, Says) else ("",)
    rankings = [rank(index, text if isinstance(text, About) else about, name) for name in names]
    for ranking in rankings:
        relevance[ranking.rows] = np.maximum(relevance[ranking.rows], ranking.logits)
    kept = relevance > (relevance.max() - _CLOSE if isinstance(text, About) and not every_match else -np.inf)
    if isinstance(text, Says) and kept.any() and wants_whole_receipts(collection):  # the name may head only one page
        others = receipts_in(index).whole(np.flatnonzero(kept)) & ~kept
        relevance[others], kept = relevance[kept].min(), kept | others
    if isinstance(text, Says) and text.negated:
        return ~kept, Note.NONE_LEFT(words=names), collection
    if kept.any() and (missing := [name for name, one in zip(names, rankings, strict=True) if not len(one.rows)]):
        collection.notes.append(Note.NOT_WRITTEN(words=missing))
    nothing = Note.NOT_FOUND(things=names if isinstance(text, Says) else [" ".join(text.terms)], without=())
    return kept, nothing, replace(collection, relevance=relevance)


def _dated_as_printed(collection: IndexCollection) -> IndexCollection:
    """A receipt is often scanned long after its day."""
    receipts, printed = receipts_in(collection.index), np.empty_like(collection.days)
    each = receipts.together(range(len(collection)))
    for rows, day in zip(each, dates_of([receipts[rows[0]].text for rows in each]), strict=True):
        printed[rows] = day
    return replace(collection, taken=np.where(np.isnat(printed), collection.days, printed))
