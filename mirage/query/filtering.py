"""The filters that a question's tagged words spell, and the words that spell none."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from mirage.index.words import words as terms_of
from mirage.plans.filters import About, Filter, Labelled, Media, Says, Taken
from mirage.query import dates
from mirage.query.config import Tag
from mirage.query.function_words import DEFINITE, LINKS
from mirage.query.labels import joined, label_of
from mirage.query.numbers import first_number, is_number
from mirage.query.query import search_terms
from mirage.query.tagged import Tagged

_LABELS = (Tag.PLACE, Tag.NAME, Tag.FIELD)
_MEDIA: dict[Tag, Literal["video", "copy", "receipt"]] = {Tag.VIDEO: "video", Tag.COPY: "copy", Tag.RECEIPT: "receipt"}
# Anything written is one of these. Other kinds, such as a letter, have to be told by their look.
_PAGES, _DOCUMENTS = {"page", "slide"}, {"document", "doc", "pdf", "file", "scan", "paper", "paperwork", "text"}
_TOPICS = (Tag.FIND, Tag.ASKED, Tag.PLACE, Tag.NAME, Tag.SAYS)
_NEAR = 4  # words, within which a negation reaches


def mark_dates(tagged: Tagged, *, anywhere: bool) -> None:
    """A date that is partly tagged is tagged whole. ``anywhere`` is for a planner that has no tag for dates."""
    for start, end in dates.find(tagged.text):
        within = [at for at, (first, last) in enumerate(tagged.places) if first < end and last > start]
        within = within[tagged.words[within[0]].text in ("and", "but", ",") :]
        # A qualifier that is no more than the end of a period is that period, and no name.
        ends_it = any(run.start in within[1:] and run[-1] == within[-1] for run in tagged.runs(*_LABELS, Tag.UNCHECKED))
        if anywhere or ends_it or any(tagged.tags[at] is Tag.DATE for at in within):
            tagged.retag(within, Tag.DATE)
    for run in tagged.runs(Tag.DATE):
        before = tagged.words[run.start - 1].text
        if run.start and tagged.tags[run.start - 1] is Tag.NONE and dates.mended(before) != before:
            tagged.retag([run.start - 1], Tag.DATE)


def filters_of(tagged: Tagged, before: Taken | None = None) -> tuple[list[Filter], list[str]]:
    """The filters, and the words that narrow the question in some other way."""
    filters: list[Filter] = []
    unchecked = [tagged.typed(run) for run in tagged.runs(Tag.UNCHECKED) if _says_something(tagged, run)]
    for run in tagged.runs(Tag.DATE):
        if taken := dates.read(words := tagged.typed(run), before=before):
            filters.append(taken)
        elif _says_something(tagged, run):
            filters.append(Labelled("time", words))
    negated, last = False, -1
    for run in tagged.runs(*_LABELS, *_MEDIA, Tag.DOCUMENT, Tag.SAYS):
        tag, words, between = tagged.tags[run[0]], tagged.typed(run), range(last + 1, run[0])
        linking = ("or", "nor", ",", *("and", "the") * (tag in _LABELS and tagged.tags[last] is tag))
        carried = negated and all(tagged.words[at].text in linking for at in between)
        negated, last = carried or any(tagged.tags[at] is Tag.NOT for at in between[-_NEAR:]), run[-1]
        if tag in _MEDIA:
            filters.append(Media(_MEDIA[tag], negated))
        elif tag in _LABELS and _says_something(tagged, run):
            label, links = label_of(tagged, run, negated=negated), [tagged.words[at].text for at in between]
            both = joined(filters[-1], label, links) if filters else None
            filters[len(filters) - bool(both) :] = [both or label]
        elif tag is Tag.DOCUMENT and (kind := _generic(words)):
            filters.append(Media(kind, negated))
        elif tag is Tag.DOCUMENT and negated:
            unchecked.append(f"not {words}")
        elif tag is Tag.SAYS and terms_of(words):
            joins = {tagged.words[at].text for at in between if tagged.tags[at] is Tag.JOIN}
            _add_says(filters, Says((words,), negated), both=bool(joins) and "or" not in joins)
    return list(dict.fromkeys(filters)), unchecked


def document_kind(tagged: Tagged) -> str | None:
    """The kind of written thing that is named, unless it could be any."""
    return next((kind for kind in tagged.phrases(Tag.DOCUMENT) if not _generic(kind)), None)


def about(tagged: Tagged, *, of_images: bool) -> About:
    """A request for images has its topic in its phrases and names. In a question, any word may help find the page."""
    texts = [word.text for word in tagged.words]
    asked = range(texts.index("?") if "?" in texts[1:] else len(texts))  # what follows says how to reply
    page, spent = next(_pages(texts), (None, range(0)))
    generic = {at for at in asked if tagged.tags[at] is Tag.DOCUMENT and _generic(texts[at])}
    kept = [at for at in asked if tagged.tags[at] not in (Tag.RECEIPT, Tag.THOSE) and at not in {*spent, *generic}]
    kept = [at for at, tag in enumerate(tagged.tags) if tag in _TOPICS and at not in spent] if of_images else kept
    terms = (term for at in kept for term in search_terms(tagged.text[slice(*tagged.places[at])]))
    return About(tuple(dict.fromkeys(terms)), page)


def _pages(texts: list[str]) -> Iterator[tuple[int | None, range]]:
    """Each page that is named by its number, and the words that name it."""
    for at, (before, word, after) in enumerate(zip(["", *texts], texts, [*texts[1:], ""], strict=False)):
        if word in _PAGES and is_number(after):
            yield first_number(after), range(at, at + 2)
        elif word in _PAGES and (before in ("last", "cover") or (is_number(before) and not first_number(before))):
            yield {"last": -1, "cover": 1}.get(before) or first_number(before, ordinals=True), range(at - 1, at + 1)


def _says_something(tagged: Tagged, run: range) -> bool:
    """A stray "that" does not."""
    return any(
        tagged.words[at].text not in LINKS | DEFINITE | {"i", "we"} and terms_of(tagged.words[at].text) for at in run
    )


def _add_says(filters: list[Filter], says: Says, *, both: bool) -> None:
    earlier = next((one for one in reversed(filters) if isinstance(one, Says)), None)
    if earlier is None or both or earlier.negated != says.negated:
        filters.append(says)
    else:
        filters[filters.index(earlier)] = replace(earlier, alternatives=earlier.alternatives + says.alternatives)


def _generic(words: str) -> Literal["page", "document"] | None:
    last = re.sub("s$", "", words.lower().rpartition(" ")[2])
    return "page" if last in _PAGES else "document" if last in _DOCUMENTS else None
