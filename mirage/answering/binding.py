"""What a query means in one collection. Is "2015" a date or a printed word? Is it for the photos or for the text?

It is settled here, once. What the collection cannot check goes to ``Query.unchecked``.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.answering.fact_binding import WHERE_TAKEN, fact_values, labelled, said_in_tags, tags_as_looks, whole_names
from mirage.answering.options import for_the_reader
from mirage.answering.selecting import select, undated_files
from mirage.answering.text_binding import text_or_pictures, unread_scripts, unread_text
from mirage.backbones.backbone import searchable
from mirage.plans import language as lang
from mirage.plans.editing import picked, substituted, swapped, with_where
from mirage.plans.filters import Field, Labelled, Says, Taken, is_a_time
from mirage.query.query import Query
from mirage.results.notes import Note, Noted
from mirage.retrieval.text_ranking import documents_of

_CROWD = 12


@dataclass
class Bound:
    collection: IndexCollection
    """The images that pass the filters, with the request as it is to be run. If none does, those before."""
    nothing: Noted | None = None
    """Why no image is left."""
    complete: bool = True
    """Whether the filters could be checked of every file."""
    notes: list[Noted] = field(default_factory=list)
    otherwise: Bound | None = None
    """The images to turn to if none of these fits."""


def bind(whole: IndexCollection, *, every_match: bool = False) -> Bound:
    """With ``every_match``, as for a search, a text need not be close to the best one."""
    query = whole.request.query
    if not query.given:
        names, facts = (_known_nouns, whole_names, said_in_tags), (labelled, fact_values, tags_as_looks)
        text = (unread_scripts, unread_text, text_or_pictures)
        for settle in (*names, _lone_image, *text, _not_understood, *facts, _crowds):
            query = settle(query, whole)
    reads = every_match or isinstance(query.plan, lang.Best)
    chosen = select(
        _asking(whole, query), [one for one in query.filters if not isinstance(one, Taken)], every_match=reads
    )
    if isinstance(chosen, Noted):
        searched = [Note.TEXT_SEARCHED(images=int((whole.index.text_sizes > 0).sum()))] * query.of_text
        return Bound(_asking(whole, _reportable(query, whole)), chosen, notes=searched)
    query = _undated(query, chosen)
    query = query if query.given else _with_something_to_find(_reportable(query, chosen), chosen)
    return _within_dates(_asking(chosen, query))


def _known_nouns(query: Query, collection: IndexCollection) -> Query:
    """The planner may take the first word of "Tibetan terrier" for a place, or for something that no picture shows."""
    labels = [one for one in query.filters if isinstance(one, Labelled) and not one.negated and not is_a_time(one)]
    for words, thing in product([*query.unchecked, *map(str, labels)], lang.sought(query.plan and picked(query.plan))):
        name = f"{words} {thing}".lower()
        if query.plan and name in query.prompt.lower() and collection.readers.backbone.is_a_noun(name):
            query = replace(
                query,
                plan=substituted(query.plan, lang.Shows(thing), lang.Shows(name)),
                filters=tuple(one for one in query.filters if one not in labels or str(one) != words),
                unchecked=tuple(one for one in query.unchecked if one != words),
            )
    return query


def _lone_image(query: Query, collection: IndexCollection) -> Query:
    """With one image there is nothing to retrieve, and a date in a question to the reader is only a word."""
    request, plan = collection.request, query.plan
    if len(collection) > 1 or collection.has_examples:
        return query
    has_text = collection.index.has_text
    filters = [one for one in query.filters if has_text or not isinstance(one, Says)]  # the reader can read them
    asks_if_there = request.asks_if_seen or (plan == lang.Any() and len(filters) < len(query.filters))
    if (
        isinstance(plan, lang.Any)
        and asks_if_there
        and request.strategy != "scan"
        and not filters
        and not query.counted
    ):
        # The retriever, which needs no original, is the next best judge. Of a colour it is better than our reader.
        readable = request.reader != "compressed" and collection.can_open(0) and not collection.described_thing(plan)
        return (
            replace(query, plan=lang.Best(None, lang.Read(query.prompt, "yes/no")), filters=()) if readable else query
        )
    plan = for_the_reader(query).plan if plan is None else plan
    if not isinstance(plan, lang.Best) or isinstance(plan.value, lang.Condition):
        return query
    if not (has_text and plan.value == lang.Amount()):
        filters = [one for one in filters if isinstance(one, Says | Labelled | Field) and not is_a_time(one)]
    if documents_of(collection.index)[0] and request.strategy != "all" and request.reader != "compressed":
        collection.relevance = np.zeros(1)
    value = plan.value
    if isinstance(value, lang.Number) and collection.relevance is not None:  # it may be printed there
        value = lang.Read(query.prompt, "number")
    is_placed = collection.index.store.lookup.is_placed[collection.index.entries[0]]
    if (isinstance(value, lang.Location) and not is_placed) or (
        isinstance(value, lang.Date) and np.isnat(collection.days[0])
    ):
        query, value = query.noting(Note.IMPRESSION()), lang.Read(query.prompt)
    return replace(query, plan=lang.Best(None, value), filters=(*filters,), problem=None)


def _not_understood(query: Query, collection: IndexCollection) -> Query:
    """The encoder reads many languages, so the closest images may still help."""
    if query.plan is not None:
        return query
    words = searchable(collection.readers.backbone, query.guess or query.prompt)
    return replace(query, plan=lang.Closest(lang.Shows(words)), filters=(), unchecked=(query.prompt,))


def _crowds(query: Query, collection: IndexCollection) -> Query:
    """Our own counts of a crowd say only that it is one."""
    for words, counted in query.counted.items():
        if counted.least > _CROWD and collection.readers.vlm is None and query.plan is not None:
            plan = substituted(query.plan, counted, lang.Counted(counted.thing, least=_CROWD // 2))
            query = replace(query, plan=plan, unchecked=(*query.unchecked, words))
    return query


def _undated(query: Query, collection: IndexCollection) -> Query:
    """Where no file has a date, none can be checked. "From the 1950s" is then a look."""
    periods = [one for one in query.filters if isinstance(one, Taken)]
    if not periods or not np.isnat(collection.days).all():
        return query
    plan, others = query.plan, tuple(one for one in query.filters if one not in periods)
    things = lang.sought(picked(plan)) if isinstance(plan, lang.Any | lang.List | lang.Count) else []
    if plan is not None and things and [one.is_a_style for one in periods] == [True]:
        look = lang.Shows(f"{things[0]} {periods[0].words}")
        return replace(query, plan=with_where(plan, lambda where: swapped(where, look)), filters=others)
    unchecked = (*query.unchecked, *(one.words for one in periods))
    return replace(query, filters=others, unchecked=unchecked).noting(Note.NONE_DATED())


def _reportable(query: Query, collection: IndexCollection) -> Query:
    """With words unchecked, a Yes or a count would answer another question. The images that fit the rest may help."""
    plan = query.plan
    if not query.unchecked or not collection.request.abstain or not isinstance(plan, lang.Any | lang.Count | lang.List):
        return query
    where, names = picked(plan), [words for words in query.unchecked if words != WHERE_TAKEN]
    if where is None and not query.filters and names and any(map(_is_of_a_name, query.notes)):  # try it as a look
        return replace(query, plan=lang.Closest(lang.Shows(searchable(collection.readers.backbone, " ".join(names)))))
    return replace(query, plan=lang.List(where))


def _is_of_a_name(noted: Noted) -> bool:
    return noted.note in (Note.NOT_TAGGED, Note.FACTS_UNREAD) or noted == Note.NO_SUCH_FACT(fact="position")


def _with_something_to_find(query: Query, collection: IndexCollection) -> Query:
    """Among many images, a question that names nothing is searched for whole."""
    request, plan, backbone = collection.request, query.plan, collection.readers.backbone
    many = len(collection) > (request.k or backbone.config.max_kept) and request.strategy != "all"
    if not (many and isinstance(plan, lang.Best) and plan.where is None and collection.relevance is None):
        return query
    if collection.taken is not None:  # they are receipts, which look alike
        return query
    words = searchable(backbone, query.prompt)
    notes = [Note.SEARCHED_WHOLE(), *[Note.SEARCHED_START(words=words)] * (words.split() != query.prompt.split())]
    return replace(query, plan=lang.Best(lang.Shows(words), plan.value, granted=False), guess=words).noting(*notes)


def _within_dates(collection: IndexCollection) -> Bound:
    query = collection.request.query
    if not isinstance(query.plan, lang.First | lang.Last) and not any(isinstance(one, Taken) for one in query.filters):
        return Bound(collection)
    undated = undated_files(collection)
    left_out = [Note.UNDATED(files=undated)] * bool(undated)
    if periods := [one for one in query.filters if isinstance(one, Taken)]:
        chosen, notes = select(collection, periods), [*(Note.DATED(period=one.period) for one in periods), *left_out]
        if isinstance(chosen, Noted):
            return Bound(collection, chosen, not undated, left_out)
        return Bound(chosen, notes=notes)
    is_dated = ~np.isnat(collection.days)
    if not undated or not is_dated.any():
        return Bound(collection)
    dated, rest = (collection.narrowed(np.flatnonzero(mask)) for mask in (is_dated, ~is_dated))
    return Bound(dated, notes=[Note.BY_DATE(), *left_out], otherwise=Bound(rest, notes=[Note.NONE_DATED_FITS()]))


def _asking(collection: IndexCollection, query: Query) -> IndexCollection:
    return replace(collection, request=collection.request.asking(query))
