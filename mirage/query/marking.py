"""Mending the tags around names and places, where the network's would drop a word or turn an "or" into an "and"."""

from __future__ import annotations

import re
from itertools import pairwise

from mirage.media.names import folded
from mirage.plans.filters import Field
from mirage.query.config import Tag
from mirage.query.function_words import ARTICLES, DEFINITE, EMPTY, PICTURES
from mirage.query.labels import NAMING, NEAR, field_of, is_a_file, plain_after, plain_before
from mirage.query.tagged import Tagged

_LABELS = (Tag.PLACE, Tag.NAME)
_FILTERS = (*_LABELS, Tag.FIELD, Tag.DATE)
_TELLING = {"about", "says", "something", "mentions", "mentioning", "saying", "containing"}
_EXCEPTING = {"except", "excluding", "without", "outside", "besides", "minus", "not"}
_AROUND = {"before", "after", "since", "until", "till", "beyond"}  # a place, rather than in it
_DIRECTION = re.compile(r"(?:north|south)?-?(?:east|west)?(?:ern)?")
_LEADING = {"in", "from", "of", "for", "at", "taken", *DEFINITE}


def mark_names(tagged: Tagged) -> None:
    for mark in (_mark_files, _mark_cued, _mark_adjectives, _mark_fields, _mark_relations, _mark_other_sides):
        mark(tagged)


def names_a_file(text: str) -> bool:
    """And little else. Such a request looks like one to move or delete it, which are off the topic."""
    return any(len(set(folded(text.replace(one[0], "")).split()) - EMPTY) <= 1 for one in _file_names(text))


def _file_names(text: str) -> list[re.Match[str]]:
    return [one for one in re.finditer(r'(?<![\w"-])[\w-]+(?:\.\w+)?', text) if is_a_file(one[0])]


def _mark_files(tagged: Tagged) -> None:
    for found in _file_names(tagged.text):
        within = [at for at, (start, end) in enumerate(tagged.places) if start < found.end() and end > found.start()]
        tagged.retag(within, Tag.NAME)


def _mark_cued(tagged: Tagged) -> None:
    """What stands straight after "keyword" is a name, as is what a caption is said to hold."""
    for run in tagged.runs(Tag.FIND, Tag.SAYS):
        before = plain_before(tagged, run, NEAR + 2)
        told = [word for word in before if word not in _TELLING | ARTICLES] if _TELLING & set(before) else before
        if not NAMING.isdisjoint(before if tagged.tags[run[0]] is Tag.SAYS else told[:1]):
            tagged.retag(run, Tag.NAME)


def _mark_adjectives(tagged: Tagged) -> None:
    """As in "US photos" and "the European countries", where the network may leave it unmarked."""
    for at, (word, after) in enumerate(pairwise(tagged.words)):
        typed = tagged.typed(range(at, at + 1))
        is_named = typed.isupper() and 1 < len(typed) <= 3 and after.text in PICTURES and not tagged.text.isupper()
        is_named = is_named or (at > 0 and typed.istitle() and after.text in ("countries", "cities", "towns"))
        if is_named and tagged.tags[at] is Tag.NONE and (typed == "US" or word.text not in EMPTY):
            tagged.retag([at], Tag.PLACE)


def _mark_fields(tagged: Tagged) -> None:
    for run in tagged.runs(Tag.UNCHECKED):
        if isinstance(field_of(tagged.typed(run), negated=False), Field):
            tagged.retag(run, Tag.FIELD)


def _mark_relations(tagged: Tagged) -> None:
    """Of the words beside a name, "except" negates it. "After", "north of" and "alone" cannot be checked."""
    for run in tagged.runs(*_LABELS):
        before = plain_before(tagged, run)
        back = next((at for at, word in enumerate(before) if word not in _LEADING), None)
        word, at = (None, run.start) if back is None else (before[back], run.start - 1 - back)
        if _DIRECTION.fullmatch(tagged.typed(run).lower().removeprefix("the ")) and plain_after(tagged, run)[:1] == [
            "of"
        ]:
            rest = next((one for one in tagged.runs(*_LABELS) if one.start > run.stop), run)
            tagged.retag(range(run.start, rest.stop), Tag.UNCHECKED)
        elif word in _EXCEPTING:
            tagged.retag([at], Tag.NOT)
        elif word in _AROUND or (word and _DIRECTION.fullmatch(word)):
            tagged.retag(range(at, run.stop), Tag.UNCHECKED)
        elif before[:2] in (["only", "of"], ["only", "with"], ["just", "of"], ["just", "with"]):
            tagged.retag([at], Tag.UNCHECKED)
        if plain_after(tagged, run)[:1] == ["alone"]:
            tagged.retag([run.stop], Tag.UNCHECKED)


def _mark_other_sides(tagged: Tagged) -> None:
    """Every filter must hold, so only two of a kind can be alternatives. The rest is checked up to "or"."""
    runs = tagged.runs(*_FILTERS, Tag.FIND)
    for left, right in pairwise(runs):
        between, kinds = range(left.stop, right.start), {tagged.tags[left[0]], tagged.tags[right[0]]}
        either = next((at for at in between[:NEAR] if tagged.words[at].text == "or" and len(between) <= NEAR), None)
        if either is None or kinds <= set(_LABELS) or kinds in ({Tag.FIND}, {Tag.DATE}):
            continue
        if kinds != {Tag.FIELD} or any(
            isinstance(field_of(tagged.typed(one), negated=False), Field) for one in (left, right)
        ):
            tagged.retag(range(either, runs[-1].stop), Tag.UNCHECKED)
            return
