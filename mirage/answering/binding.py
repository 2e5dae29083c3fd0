"""What a query means in one collection. Is "2015" a date or a printed word? Is it for the photos or for the text?

It is settled here, once. What the collection cannot check goes to ``Query.unchecked``.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.answering.options import for_the_reader
from mirage.answering.selecting import select, undated_files
from mirage.backbones.backbone import searchable
from mirage.errors import needs_extra
from mirage.media import ocr
from mirage.plans import language as lang
from mirage.plans.aggregates import Aggregate
from mirage.plans.editing import absent, picked, with_where
from mirage.plans.filters import About, Filter, Labelled, Media, Quantity, Says, Taken
from mirage.query.query import Query
from mirage.results.notes import Note, Noted
from mirage.retrieval.text_ranking import documents_of, rank

_ENOUGH, _AMONG_PHOTOS = 0.2, 0.5  # shares of a question's words
_SURE_PHOTO, _LIKELY_PHOTO = 2.0, -1.0  # logits
_DECADE = 3650  # days
_WRITTEN = ("receipt", "document", "page")
_WHERE_TAKEN = "where it was taken"


@dataclass
class Bound:
    collection: IndexCollection
    """The images that pass the filters, with the request as it is to be run. If none does, those before."""
    nothing: Noted | None = None
    """Why no image is left."""
    complete: bool = True
    """Whether the filters could be checked of every file."""
    notes: list[Noted] = field(default_factory=list)


def bind(whole: IndexCollection, *, every_match: bool = False) -> Bound:
    """With ``every_match``, as for a search, a text need not be close to the best one."""
    query = whole.request.query
    if not query.given:
        for settle in (_lone_image, _written_words, _text_or_pictures, _not_understood, _labels):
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


def _lone_image(query: Query, collection: IndexCollection) -> Query:
    """With one image there is nothing to retrieve, and a date in a question to the reader is only a word."""
    request, plan = collection.request, query.plan
    if len(collection) > 1:
        return query
    only_counts = all(isinstance(one, Quantity) for one in query.filters)
    # The retriever, which needs no original, is the next best judge of whether a thing is there.
    if isinstance(plan, lang.Any) and request.asks_if_seen and not request.scans and only_counts:
        readable = request.reader != "compressed" and collection.can_open(0)
        return (
            replace(query, plan=lang.Best(None, lang.Read(query.prompt, "yes/no")), filters=()) if readable else query
        )
    plan = for_the_reader(query).plan if plan is None else plan
    if not isinstance(plan, lang.Best) or isinstance(plan.value, lang.Condition):
        return query
    filters = tuple(one for one in query.filters if isinstance(one, Says | Labelled))
    if documents_of(collection.index)[0] and request.strategy != "all" and request.reader != "compressed":
        collection.relevance, filters = np.zeros(1), tuple(one for one in filters if isinstance(one, Says))
    value = plan.value
    if isinstance(value, lang.Location) or (isinstance(value, lang.Date) and np.isnat(collection.days[0])):
        query, value = query.noting(Note.IMPRESSION()), lang.Read(query.prompt)
    return replace(query, plan=lang.Best(None, value), filters=filters, problem=None)


def _written_words(query: Query, collection: IndexCollection) -> Query:
    """Where little or no text has been read, a receipt is a look, and its words cannot be checked."""
    index, says = collection.index, [one for one in query.filters if isinstance(one, Says)]
    kinds = [one for one in query.filters if isinstance(one, Media) and one.kind in _WRITTEN]
    if not says and not kinds:
        return query
    documents = documents_of(index)
    if documents.any() and (kinds or documents.mean() >= 0.5):
        return query
    # "A letter from Santa" may be a photo of one, whose words were never read.
    unread = [one for one in says if not any(len(rank(index, About(()), name).rows) for name in one.alternatives)]
    if says and not unread and not kinds:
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


def _text_or_pictures(query: Query, collection: IndexCollection) -> Query:
    """Whether the subject is a topic of the text, rather than a thing to be seen."""
    request, plan, about = collection.request, query.plan, query.about
    if request.strategy in ("all", "scan") or request.reader == "compressed" or len(collection) == 1 or about is None:
        return query
    if not (documents := documents_of(collection.index)).any() or Media("video") in query.filters:
        return query
    is_named = any(isinstance(one, Says) and not one.negated for one in query.filters)
    reads = plan is None or isinstance(plan, lang.Best)
    if plan is not None and any(absent(picked(plan))):
        return query
    if query.of_text:  # "receipts from Leeds"
        labels = [one for one in query.filters if isinstance(one, Labelled) and one.kind != "field"]
        written = [Says((one.words,), one.negated) for one in labels if not reads or Media("receipt") in query.filters]
        query = replace(query, filters=(*(one for one in query.filters if one not in labels), *written))
        is_named = is_named or bool(written)
    if isinstance(plan, Aggregate) and isinstance(plan.value, lang.Amount):  # a total says nothing of what was bought
        return replace(query, plan=replace(plan, where=None), unchecked=(*query.unchecked, *lang.phrases(plan)))
    if is_named or (Media("receipt") in query.filters and not lang.phrases(plan)):
        return _of_text(query, ()) if reads else query
    has_topic = reads or lang.phrases(plan) or any(isinstance(one, Labelled) for one in query.filters)
    finds = lang.List | lang.Count | lang.Any | lang.First | lang.Last if query.of_text else lang.List
    if (
        not has_topic
        or not (reads or isinstance(plan, finds))
        or not _is_in_the_text(query, about, collection, documents)
    ):
        return query
    return _of_text(query, (about,))


def _is_in_the_text(query: Query, about: About, collection: IndexCollection, documents: np.ndarray) -> bool:
    """A photo of the thing goes before a page that speaks of it. Any long text has a few everyday words, scattered."""
    ranking, mostly = rank(collection.index, about), documents.mean() >= 0.5
    if not len(ranking.rows):
        return False
    if about.page or ranking.coverage < (_ENOUGH if query.of_text or mostly else _AMONG_PHOTOS):
        return bool(about.page)
    telling = query.of_text or ranking.paired
    if documents.all() or query.subject is None:
        return bool(telling or mostly or len(about.terms) > 2)
    subject = searchable(collection.readers.backbone, query.subject)
    return bool(collection.logits([subject])[~documents, 0].max() <= (_SURE_PHOTO if telling else _LIKELY_PHOTO))


def _of_text(query: Query, more: tuple[Filter, ...]) -> Query:
    """Its names are then words to search for. So is a date, as in "the revenue in 2015", unless it is a receipt's."""
    plan = query.plan
    if plan is None or (isinstance(plan, lang.Best) and isinstance(plan.value, lang.Condition | lang.Location)):
        plan = for_the_reader(query).plan
    if more and isinstance(plan, lang.Best) and plan.value == lang.Date():  # "When was the firm founded?"
        plan = lang.Best(None, lang.Read(query.prompt, "word"))
    assert plan is not None
    is_a_word = isinstance(plan, lang.Best) and Media("receipt") not in query.filters
    filters = [
        one for one in query.filters if not isinstance(one, Labelled) and not (is_a_word and isinstance(one, Taken))
    ]
    unchecked = () if is_a_word else query.unchecked
    plan = with_where(plan, lambda _: None) or plan
    return replace(query, plan=plan, filters=(*filters, *more), unchecked=unchecked, problem=None)


def _not_understood(query: Query, collection: IndexCollection) -> Query:
    """The encoder reads many languages, so the closest images may still help."""
    if query.plan is not None:
        return query
    words = searchable(collection.readers.backbone, query.guess or query.prompt)
    return replace(query, plan=lang.Closest(lang.Shows(words)), filters=(), unchecked=(query.prompt,))


def _labels(query: Query, collection: IndexCollection) -> Query:
    """An index holds no places, names or tags, and the retriever cannot count."""
    labels, plan = [one for one in query.filters if isinstance(one, Labelled | Quantity)], query.plan
    unchecked = [str(one) for one in labels]
    if plan is not None and isinstance(getattr(plan, "value", None), lang.Location):
        plan, unchecked = lang.List(picked(plan)), [*unchecked, _WHERE_TAKEN]
    if not unchecked:
        return query
    filters = tuple(one for one in query.filters if one not in labels)
    query = replace(query, plan=plan, filters=filters, unchecked=(*query.unchecked, *unchecked))
    return query if labels and all(isinstance(one, Quantity) for one in labels) else query.noting(Note.NO_LABELS())


def _undated(query: Query, collection: IndexCollection) -> Query:
    """A decade in which nothing was taken is a look, as in "a car from the 1950s". Undated, none can be checked."""
    periods, days = [one for one in query.filters if isinstance(one, Taken)], collection.days
    if not periods:
        return query
    plan, others = query.plan, tuple(one for one in query.filters if one not in periods)
    is_a_decade = [0 <= (last - first).days - _DECADE < 5 for one in periods for first, last in one.spans] == [True]
    if (
        plan is not None
        and is_a_decade
        and lang.sought(picked(plan))
        and isinstance(select(collection, periods), Noted)
    ):
        look = lang.Shows(f"{query.subject} {periods[0].words}")
        return replace(query, plan=with_where(plan, lambda _: look) or plan, filters=others)
    if not np.isnat(days).all():
        return query
    unchecked = (*query.unchecked, *(one.words for one in periods))
    return replace(query, filters=others, unchecked=unchecked).noting(Note.NONE_DATED())


def _reportable(query: Query, collection: IndexCollection) -> Query:
    """With words unchecked, a Yes or a count would answer another question. The images that fit the rest may help."""
    plan = query.plan
    if not query.unchecked or not collection.request.abstain or not isinstance(plan, lang.Any | lang.Count | lang.List):
        return query
    where, names = picked(plan), [words for words in query.unchecked if words != _WHERE_TAKEN]
    if where is None and not query.filters and names and Note.NO_LABELS() in query.notes:  # worth trying as a look
        return replace(query, plan=lang.Closest(lang.Shows(searchable(collection.readers.backbone, " ".join(names)))))
    return replace(query, plan=lang.List(where))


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
    query, undated = collection.request.query, undated_files(collection)
    left_out = [Note.UNDATED(files=undated)] * bool(undated)
    if periods := [one for one in query.filters if isinstance(one, Taken)]:
        chosen, notes = select(collection, periods), [*(Note.DATED(period=one.period) for one in periods), *left_out]
        if isinstance(chosen, Noted):
            return Bound(collection, chosen, not undated, left_out)
        return Bound(chosen, notes=notes)
    dated = np.flatnonzero(~np.isnat(collection.days))
    if isinstance(query.plan, lang.First | lang.Last) and undated and len(dated):
        return Bound(collection.narrowed(dated), notes=[Note.BY_DATE(), *left_out])
    return Bound(collection)


def _asking(collection: IndexCollection, query: Query) -> IndexCollection:
    return replace(collection, request=collection.request.asking(query))
