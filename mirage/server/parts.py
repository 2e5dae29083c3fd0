"""A question's reading, as parts that can be removed or changed."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from mirage.errors import InputError
from mirage.plans import language as lang
from mirage.plans.checking import check
from mirage.plans.editing import rephrased, things_in, without
from mirage.plans.filters import Field, Filter, Labelled, Media, Says, Taken, is_a_time
from mirage.query import dates
from mirage.query.query import Query, search_terms
from mirage.results.notes import Note
from mirage.server.schemas import Edit, Part

_OF_THE_WORDING = (Note.MENDED, Note.EXAMPLES_UNUSED)  # notes that an edit may make untrue


def parts_of(query: Query, unchecked: Collection[str]) -> list[Part]:
    """``unchecked`` is the answer's, which also holds what the collection could not check."""
    if (plan := query.plan) is None:
        return []
    phrases = [
        Part(kind="phrase", label=label, words=thing, removable=without(plan, thing) is not None)
        for thing, label in things_in(plan).items()
    ]
    # Amounts are read from receipts, and from nothing else.
    needed = [Media("receipt")] * isinstance(getattr(plan, "value", None), lang.Amount)
    filters = [
        Part(
            kind="filter", label=str(one), words=_changeable(one), checked={str(one), _typed(one)}.isdisjoint(unchecked)
        )
        for one in query.filters
        if one not in needed
    ]
    return [*phrases, *filters, *(Part(kind="unchecked", label=one, checked=False) for one in query.unchecked)]


def edited(query: Query, edits: Sequence[Edit], taught: Collection[str]) -> Query:
    """``taught`` are the phrases that have examples."""
    if not edits:
        return query
    for edit in edits:
        part = next((one for one in parts_of(query, ()) if (one.kind, one.label) == (edit.kind, edit.label)), None)
        if part is None:
            raise InputError(f'The reading has no part "{edit.label}". Undo the changes, or ask the question again.')
        if not part.removable if edit.to is None else part.words is None:
            raise InputError(f'"{part.label}" cannot be {"changed" if edit.to else "removed"}. Ask another question.')
        query = _EDITORS[part.kind](query, part, edit.to)
    assert query.plan is not None, "or it would have had no parts"
    sought = lang.phrases(check(query.plan))
    used = [one for one in taught if one in sought or (one in query.taught and any(one in own for own in sought))]
    notes = tuple(one for one in query.notes if one.note not in _OF_THE_WORDING)
    return replace(query, taught=tuple(used), notes=notes)


def _phrase(query: Query, part: Part, to: str | None) -> Query:
    assert query.plan is not None
    assert part.words is not None
    query = _reworded(query, part.words, to)
    return query if to else replace(query, plan=without(query.plan, part.words))  # type: ignore[arg-type]


def _filter(query: Query, part: Part, to: str | None) -> Query:
    old = next(one for one in query.filters if str(one) == part.label)
    filters = (one if one is not old else to and _changed(old, to) for one in query.filters)
    query = replace(query, filters=tuple(dict.fromkeys(one for one in filters if one)))
    return _reworded(query, _typed(old), to, in_phrases=False)


def _unchecked(query: Query, part: Part, _: str | None) -> Query:
    query = replace(query, unchecked=tuple(one for one in query.unchecked if one != part.label))
    return _reworded(query, part.label, None)


_EDITORS = {"phrase": _phrase, "filter": _filter, "unchecked": _unchecked}


def _changed(old: Filter, to: str) -> Filter:
    if is_a_time(old):
        if (taken := dates.read(to)) is None:
            raise InputError(f'"{to}" was not understood as a time. Write one such as 2024, June 2024 or last summer.')
        return taken
    names = tuple(to.split(" or "))
    if isinstance(old, Says):
        return replace(old, alternatives=names)
    assert isinstance(old, Labelled)
    return replace(old, words=to, names=names, each=False)


def _reworded(query: Query, old: str, new: str | None, *, in_phrases: bool = True) -> Query:
    """The old words must go from the prompt too, where binding would find a name again, and from a search of text."""
    if not old:
        return query
    swap = partial(re.compile(rf"(?i)(?<!\w){re.escape(old)}(?!\w)").sub, lambda _: new or "")
    plan, about = query.plan, query.about
    if plan is not None and new:
        plan = rephrased(plan, old if in_phrases else "", new, swap)
    if about is not None and (gone := set(search_terms(old)).intersection(about.terms)):
        terms = [*(term for term in about.terms if term not in gone), *search_terms(new or "")]
        about = replace(about, terms=tuple(dict.fromkeys(terms)))
    return replace(query, prompt=swap(query.prompt).strip() or "Every image", plan=plan, about=about)


def _typed(one: Filter) -> str:
    """Its words in the question, where it keeps them."""
    if isinstance(one, Says):
        return " or ".join(one.alternatives)
    return one.words if isinstance(one, Taken | Labelled | Field) else ""


def _changeable(one: Filter) -> str | None:
    return _typed(one) if isinstance(one, Taken | Labelled | Says) else None
