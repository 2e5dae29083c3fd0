"""Questions whose answer is a fact of the file: "which countries?", "what camera?", "who is tagged?"."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import pairwise

from mirage.plans import language as lang
from mirage.plans.aggregates import Aggregate, Tally
from mirage.query.config import Tag
from mirage.query.function_words import PICTURES
from mirage.query.labels import FACTS
from mirage.query.tagged import Tagged

_AREAS = {
    "town": "town towns city cities village villages",
    "region": "region regions state states province provinces",
    "county": "county counties",
    "country": "country countries continent continents",
}
_PLURALS = {word for words in _AREAS.values() for word in words.split()[1::2]} | {"places", "locations", "lenses"}
_ASKED = re.compile(  # where the planner has marked no value
    r"^(who)(?:'s| is| was| are) in (?:the|this|that) (?:photo|picture|pic|one)\b"
    r"|\bthe (caption|description|keywords) of\b"
)
_NEVER_SEEN = ("person", "folder", "file name")
_RANKING = {"most", "commonest", "top", "favourite", "favorite"}


def completed(plan: lang.Plan, tagged: Tagged) -> lang.Plan:
    """The decoder writes only that there is a place, or a question."""
    value, words = getattr(plan, "value", None), [word.text for word in tagged.words]
    plain = [word for word, tag in zip(words, tagged.tags, strict=True) if tag in (Tag.NONE, Tag.VALUE)]
    if "tagged" in plain and lang.phrases(plan) == ["people"] and isinstance(plan, lang.Best | Aggregate):
        return Tally(None, lang.Fact("person"), "number" if "many" in plain else "all")
    counted = FACTS.get(" ".join(lang.phrases(plan)), [None])[0] if isinstance(value, lang.Number) else None
    if counted in _NEVER_SEEN and PICTURES.isdisjoint(words):  # "How many folders are there?"
        return Tally(None, lang.Fact(counted), "number")
    if isinstance(plan, lang.List) and tagged.asked_for() in FACTS:  # "Which folders have cats?"
        tally = Tally(plan.where, lang.Property(tagged.asked_for()), "all")
        return replace(tally, value=lang.Fact(fact)) if (fact := _of_the_file(tally, tagged)) else plan
    if fact := _of_the_file(plan, tagged):
        value = lang.Fact(fact)
    elif isinstance(value, lang.Location):
        value = lang.Location(next((by for by, own in _AREAS.items() if set(own.split()) & set(plain)), "place"))
    else:
        return plan
    plan = replace(plan, value=value)  # type: ignore[call-arg]
    several = [word for word in plain if word in _PLURALS or (word in FACTS and word.endswith("s") and word != "lens")]
    if not isinstance(plan, Tally) or not _RANKING.isdisjoint(plain):
        return plan
    counts = any(one == "many" and other in several for one, other in pairwise(w for w in words if w != "different"))
    return replace(plan, gives="number" if counts else "all")


def named(tagged: Tagged) -> str | None:
    """The fact that the question's word for a value may be."""
    word = " ".join(tagged.phrases(Tag.VALUE)).replace("file name", "filename")
    if not word:
        asked = _ASKED.search(" ".join(one.text for one in tagged.words))
        word = next(filter(None, asked.groups())) if asked else tagged.asked_for()
    return "person" if word == "who" else FACTS.get(word, (None,))[0]


def _of_the_file(plan: lang.Plan, tagged: Tagged) -> str | None:
    """Of a photo, as in "the title of the tulip photo", and not of a thing in one: "the title of the book"."""
    value = getattr(plan, "value", None)
    if not isinstance(value, lang.Read | lang.Property | lang.Location) or getattr(value, "reply", "") == "yes/no":
        return None
    fact, texts = named(tagged), ["", "", *(word.text for word in tagged.words)]
    of_a_photo = any(
        word in PICTURES | {"photograph"} and "in" not in texts[at - 2 : at] for at, word in enumerate(texts)
    )
    is_of_the_file = (
        fact in _NEVER_SEEN
        or of_a_photo
        or (isinstance(plan, Tally) and tagged.asked_for() in FACTS)
        or (not lang.phrases(plan) and isinstance(plan, Aggregate | lang.Best))
    )
    return fact if is_of_the_file and fact not in ("place", "favourite") else None
