"""Putting a ``Query`` together from all that the planner's network made of a question."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from mirage.index.words import words as terms_of
from mirage.plans import language as lang
from mirage.plans.editing import with_where
from mirage.plans.filters import Filter, Media, Says, Taken
from mirage.query import across, building, facts, filtering, following, quantities
from mirage.query.config import COMPARING, Kind, Tag
from mirage.query.dates import ALWAYS
from mirage.query.function_words import PICTURES
from mirage.query.marking import names_a_file
from mirage.query.phrases import in_other_colours
from mirage.query.query import Query, quotation
from mirage.query.tagged import Tagged
from mirage.results.notes import Note, Noted

_EVERYTHING = PICTURES - {"one", "ones"} | {"everything", "all", "collection", "library", "gallery", "album"}
_REFUSED = {Kind.FOREIGN: Note.FOREIGN, Kind.OFF_TOPIC: Note.OFF_TOPIC}


@dataclass(frozen=True)
class Reading:
    text: str
    kind: Kind
    granted: bool
    tagged: Tagged
    wants_a_plan: bool
    """Whether the decoder thinks that the kind and the tags do not say it all."""
    decoded: lang.Plan | None
    members: Callable[[str | None], tuple[str, ...]]
    """Of a category."""


def assemble(reading: Reading, after: Query | None) -> Query:
    query = quantities.counted(_assembled(reading, after), reading.tagged)
    # "Any time" has then done its work, of displacing an earlier period.
    return replace(query, filters=tuple(one for one in query.filters if getattr(one, "spans", ()) != (ALWAYS,)))


def _assembled(reading: Reading, after: Query | None) -> Query:
    kind, tagged = reading.kind, reading.tagged
    if (quoted := quotation(reading.text)) is not None:
        return quoted
    if kind in _REFUSED and names_a_file(reading.text):
        kind, reading = Kind.WHICH_IMAGES, replace(reading, kind=Kind.WHICH_IMAGES, decoded=None)
    if after is not None and _is_a_fragment(reading):
        kind = Kind.SAME
    period = next((one for one in (after.filters if after else ()) if isinstance(one, Taken)), None)
    follows = kind in (Kind.SAME, Kind.NARROW) or Tag.THOSE in tagged.tags
    filters, unchecked = filtering.filters_of(tagged, period if follows else None)
    of_text = not {Tag.RECEIPT, Tag.DOCUMENT, Tag.SAYS}.isdisjoint(tagged.tags)
    about = filtering.about(tagged, of_images=kind in (Kind.EXISTS, Kind.WHICH_IMAGES, Kind.COUNT_IMAGES))
    query = Query(reading.text, None, (*filters,), (*unchecked,), about, of_text)
    if kind in _REFUSED:
        return Query(reading.text, None, about=query.about, problem=_REFUSED[kind]())
    if kind in (Kind.SAME, Kind.NARROW):
        before = following.replaceable(after) if after else None
        if not set(in_other_colours(before or "")).isdisjoint(
            lang.sought(building.of_things(tagged, before, keep_setting=True))
        ):
            kind = Kind.SAME  # another colour narrows nothing
        things = building.of_things(tagged, before, keep_setting=kind is Kind.SAME)
        if after is None:
            return replace(query, plan=lang.List(things)).noting(Note.NOTHING_BEFORE())
        if kind is Kind.NARROW:
            return following.narrowed(after, query, things)
        members = reading.members(tagged.joined(Tag.FIND)) if isinstance(after.plan, lang.Kinds) else ()
        return following.with_another(after, query, things, members)
    plan = _plan(reading, filters)
    if isinstance(plan, Noted):
        return replace(query, problem=plan, guess=tagged.joined(Tag.FIND))
    if not isinstance(plan, lang.Kinds) and not any(word.value for word in tagged.words):
        unchecked += building.left_out(plan, tagged)
    plan = facts.completed(plan, tagged)
    if isinstance(getattr(plan, "value", None), lang.Location):  # it is answered by country
        unchecked += [word for word in _plain_words(tagged) if word.startswith("continent")]
    if isinstance(getattr(plan, "value", None), lang.Amount):
        filters = [one for one in filters if not (isinstance(plan, lang.SideBySide) and _names_a_side(one, plan))]
        query = replace(query, filters=tuple(dict.fromkeys([Media("receipt"), *filters])), of_text=True)
    query = replace(query, plan=plan, unchecked=(*unchecked,), asks_for=across.property_named(tagged))
    if after is not None and (Tag.THOSE in tagged.tags or (not filters and _leans_on_the_last(plan, tagged))):
        return following.among(after, query)
    if plan == lang.Any() and not filters and not unchecked:  # "Is it?"
        return replace(query, plan=lang.Best(None, lang.Read(reading.text, "yes/no")))
    return query


def _plan(reading: Reading, filters: list[Filter]) -> lang.Plan | Noted:
    """Or why there is none."""
    kind, tagged = reading.kind, reading.tagged
    if kind is Kind.SUMMARY:
        category = tagged.joined(Tag.FIND)
        members = reading.members(category)
        return building.summary(tagged, members) if members else Note.NO_CATEGORY(category=category)
    if kind in COMPARING:
        return building.ranking(kind, tagged) or Note.NO_ALTERNATIVES()
    of_images = {Kind.WHICH_IMAGES: lang.List, Kind.COUNT_IMAGES: lang.Count}.get(kind)
    if kind is Kind.CHOICE or not (reading.wants_a_plan or of_images):
        plan = building.of_best_match(kind, reading.granted, tagged, reading.text)
    elif reading.decoded is not None:
        plan = building.completed(reading.decoded, kind, tagged, reading.text)
    elif of_images:
        plan = of_images(building.subject_without(tagged))
    elif kind is Kind.OPEN and tagged.runs(Tag.FIND, Tag.NAME) and facts.named(tagged):
        plan = building.of_best_match(kind, reading.granted, tagged, reading.text)
    else:
        return Note.UNPLANNED()
    # With no words that must be written in it, a letter or a chart is known by its look.
    if (document := filtering.document_kind(tagged)) and not any(isinstance(one, Says) for one in filters):
        plan = with_where(plan, lambda where: _of_kind(where, document)) or plan
    return plan


def _names_a_side(one: Filter, plan: lang.Plan) -> bool:
    sides = [terms_of(side) for side in lang.phrases(plan)]
    return isinstance(one, Says) and all(terms_of(name) in sides for name in one.alternatives)


def _is_a_fragment(reading: Reading) -> bool:
    """Whether it is a date, a place or a queried thing, and little more: "from 2021, please", "tunnels?"."""
    tags, plain = set(reading.tagged.tags) - {Tag.NONE}, _plain_words(reading.tagged)
    if reading.kind is Kind.EXISTS:
        return tags == {Tag.FIND} and not plain
    is_short = len(plain) <= 1 and _EVERYTHING.isdisjoint(plain)
    return reading.kind is Kind.WHICH_IMAGES and bool(tags) and tags <= {Tag.DATE, Tag.PLACE} and is_short


def _leans_on_the_last(plan: lang.Plan, tagged: Tagged) -> bool:
    """Whether it names neither a thing nor images of its own: "let me see", "what is on the last one?"."""
    picks = isinstance(plan, lang.List | lang.Count | lang.First | lang.Last | lang.At)
    has_no_images = picks and _EVERYTHING.isdisjoint(_plain_words(tagged))
    return not lang.phrases(plan) and (isinstance(plan, lang.Best) or has_no_images)


def _plain_words(tagged: Tagged) -> list[str]:
    untagged = (word.text for word, tag in zip(tagged.words, tagged.tags, strict=True) if tag is Tag.NONE)
    return [word for word in untagged if word.isalpha()]


def _of_kind(where: lang.Condition | None, document: str) -> lang.Condition | None:
    if isinstance(where, lang.Shows):
        return lang.Shows(f"{where.phrase({})} {document}")
    return lang.both(lang.Shows(document), where)
