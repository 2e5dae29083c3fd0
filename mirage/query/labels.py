"""The filters on what a file says of itself: its place, its names and tags, its rating and its camera."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from mirage.media.names import folded, holds
from mirage.plans import language as lang
from mirage.plans.editing import pruned, with_where
from mirage.plans.filters import Field, Filter, Labelled, Taken
from mirage.query.config import Tag
from mirage.query.function_words import AUXILIARIES, BETWEEN_THINGS, DEFINITE, EMPTY, LINKS, PICTURES
from mirage.query.numbers import numbers_in
from mirage.query.quantities import bounds
from mirage.query.query import Query
from mirage.query.tagged import Tagged


def _by_word(meanings: Mapping[tuple[str, ...], str]) -> dict[str, tuple[str, ...]]:
    return {word: kinds for kinds, words in meanings.items() for word in words.split()}


FACTS = _by_word(
    {
        ("keyword", "person", "location"): "tag tags tagged keyword keywords keyworded labelled labeled",
        ("folder",): "folder folders subfolder directory directories",
        ("folder", "keyword"): "album albums",
        ("title",): "title titles titled entitled",
        ("caption", "title"): "caption captions captioned description descriptions",
        ("file name",): "filename filenames",
        ("rating",): "rating ratings rated unrated star stars starred",
        ("camera",): "camera cameras phone phones",
        ("lens",): "lens lenses",
        ("favourite",): "favourite favourites favourited favorite favorites favorited hearted heart faves",
        ("place",): "location locations gps position geotag geotags geotagged coordinates",
    }
)
"""The word for a fact, and where such a one is looked for."""
_NAMING = ("keyword", "folder", "title", "caption", "file name")
_EQUIPMENT = ("camera", "lens", "format")
_WITHOUT = {"no", "not", "without", "missing", "lack", "lacks", "lacking", "unrated", "dont", "never"}
_FILLERS = BETWEEN_THINGS | EMPTY | {"made", "captured", "using", "off", "old", "new", "saved", "stored", "format"}
_FILLERS |= {"gave", "given", "marked", "data", "embedded", "information", "info", "t", "exactly"}
_OUTINGS = {"trip", "holiday", "holidays", "vacation", "visit", "weekend", "tour", "area"}
_GRADES = {"higher": "more", "better": "more", "lower": "less", "worse": "less", "up": "more"}
_BEFORE, _AFTER = 4, 3  # words, within which one such as "folder" says where a name stands


def label_of(tagged: Tagged, run: range, *, negated: bool) -> Filter:
    tag, words = tagged.tags[run[0]], tagged.typed(run)
    if tag is Tag.FIELD:
        return _field(words, negated)
    return Labelled("place" if tag is Tag.PLACE else "name", words, negated, (words,), _cued(tagged, run))


def join_labels(filters: list[Filter], new: Filter, between: Sequence[str]) -> None:
    """Adds it. "Anna or Ben" is one filter, and so is "Spain and Italy", since no photo is of both."""
    last = filters[-1] if filters else None
    links = set(between) - _FILLERS.difference({"and", "or"})
    if not (
        isinstance(new, Labelled) and isinstance(last, Labelled) and last.kind != "time" and links <= {"and", "or", ","}
    ):
        return filters.append(new)
    places, folders = last.kind == new.kind == "place", "folder" in (*last.within, *new.within)
    if last.negated != new.negated or not ("or" in links or ((places or folders) and links)):
        return filters.append(new)
    if places and links == {","}:  # "Paris, Texas", or else a list, which the gazetteer will tell
        names = (*last.names[:-1], f"{last.names[-1]}, {new.words}")
    else:
        names = (*last.names, *new.names)
    words = f"{last.words}{',' if links == {','} else ' or'} {new.words}"
    filters[-1] = replace(last, words=words, names=names, within=last.within or new.within)
    return None


def mark_names(tagged: Tagged) -> None:
    """What stands straight after "keyword" or "captioned" is a name, as is what a caption is said to hold."""
    for run in tagged.runs(Tag.FIND, Tag.SAYS):
        before = [word.text for word in tagged.words[max(run.start - _BEFORE, 0) : run.start]]
        near = before if tagged.tags[run[0]] is Tag.SAYS else before[-1:]
        is_plain = tagged.tags[max(run.start - 1, 0)] is Tag.NONE
        if is_plain and any(FACTS.get(word, ("",))[0] in _NAMING for word in near):
            tagged.retag(run, Tag.NAME)


def _cued(tagged: Tagged, run: range) -> tuple[str, ...]:
    """The nearest such word that no other tagged word stands before."""
    sides = range(run.start - 1, max(run.start - _BEFORE, 0) - 1, -1), range(run.stop, len(tagged.tags))[:_AFTER]
    cues = []
    for side in sides:
        for distance, at in enumerate(side):
            word = tagged.words[at].text
            if tagged.tags[at] not in (Tag.NONE, Tag.NOT) or word in ("and", ","):
                break
            word = "filename" if word == "name" and tagged.words[at - 1].text == "file" else word
            # Behind a name, only a noun: "Anna tagged in Rome" says nothing of Rome.
            if FACTS.get(word, ("",))[0] in _NAMING and (
                distance == 0
                or side is not sides[0]
                or not word.endswith("ed")
                or tagged.words[at + 1].text in ("as", "with", ":", '"')
            ):
                cues.append((distance, FACTS[word]))
    return min(cues)[1] if cues else ()


def _field(words: str, negated: bool) -> Filter:
    """A rating, whether a file has some fact, or else the name of a camera, a lens or a format."""
    said = folded(words).split()
    lacks, facts = not _WITHOUT.isdisjoint(said), {FACTS[word][0] for word in said if word in FACTS}
    rest = [word for word in said if word not in _FILLERS | _WITHOUT and word not in FACTS]
    if "rating" in facts and (numbers_in(words)[0] or {"top", "best", "highly"} & set(rest)):
        kept = (_GRADES.get(one, one) for one in re.findall(r"\w+|\+", words.lower()) if one not in FACTS)
        limits = bounds(
            " ".join(
                one
                for one in kept
                if one not in _FILLERS - {"or", "and", "above", "over", "under", "below", "to", "between"}
            )
        )
        limits = limits or ((4, None) if not numbers_in(words)[0] else None)
        return Field("rating", words, negated, *limits) if limits else Labelled("field", words, negated)
    if not rest and len(facts) == 1 and facts.isdisjoint(_EQUIPMENT):
        return Field(facts.pop(), words, negated != lacks)
    return Labelled("field", words, negated, (" ".join(rest),) if rest and not lacks else (), _EQUIPMENT)


def plainer(name: str) -> list[str]:
    """Folded: as it stands, then without "the" or "my", and then without a word such as "trip"."""
    words = folded(name).split()
    bare = words[next((at for at, word in enumerate(words) if word not in DEFINITE | LINKS), 0) :]
    ways = (words, bare, [word for word in bare if word not in _OUTINGS and word not in ("to", "in")])
    return [one for one in dict.fromkeys(map(" ".join, ways)) if one]


def is_capitalised(name: str, query: Query) -> bool:
    """Whether the question writes these folded words as a proper name, other than by opening with them."""
    own = name.split()
    typed = [word for word in re.findall(r"[\w'\u2019.]+", query.prompt)[len(own) == 1 :] if folded(word) in own]
    return bool(typed) and all(word[0].isupper() or folded(word) in LINKS for word in typed)


def spoken_of(query: Query, names: Iterable[str]) -> list[str]:
    """Those of a collection's folded names that the query holds, the longest first."""
    pieces = [*(one.words for one in query.filters if isinstance(one, Labelled)), *query.unchecked]
    said = f"{folded(query.prompt)} , {folded(' '.join([*pieces, *lang.phrases(query.plan)]))}"
    return sorted({name for name in names if name and holds(said, name)}, key=lambda name: (-len(name), name))


def with_whole_name(query: Query, name: str, typed: str, *, is_proper: bool) -> Query:
    """The planner may cut a name that it does not know into a name, a date and a look: "Elder" and "park".

    Unless ``is_proper``, a look is taken for a part of it only where another part was taken for a name.
    """

    def is_a_part(words: str) -> bool:
        return bool(own := _trimmed(folded(words).split())) and holds(name, " ".join(own))

    labels = [one for one in query.filters if isinstance(one, Labelled) and one.kind in ("name", "place")]
    if query.plan is None or any(holds(folded(whole), name) for one in labels for whole in one.names):
        return query
    cut = [one for one in labels if any(map(is_a_part, one.names))]
    # "London 2018" is better served as a place and a year.
    if not (is_proper or any(one.kind == "name" for one in cut) or any(map(is_a_part, query.unchecked))):
        return query
    spent = {word for one in cut for part in filter(is_a_part, one.names) for word in folded(part).split()}
    missing, negated = [word for word in name.split() if word not in spent], [one.negated for one in cut]

    def shorter(shows: lang.Shows, is_unwanted: bool) -> lang.Condition | None:
        words = shows.phrase({}).split()
        if type(shows) is not lang.Shows or not (run := _run_of(words, missing)):
            return shows
        negated.append(is_unwanted)
        rest = _trimmed([*words[: run.start], *words[run.stop :]])
        return lang.Shows(" ".join(rest)) if rest else None

    plan = with_where(query.plan, lambda where: pruned(where, shorter)) or query.plan
    unchecked = tuple(one for one in query.unchecked if not is_a_part(one))
    if not negated and unchecked == query.unchecked:
        return query
    dates = [one for one in query.filters if isinstance(one, Taken) and cut and is_a_part(one.words)]
    others = dict.fromkeys(part for one in cut for part in one.names if not is_a_part(part))
    whole = Labelled(
        "name", " or ".join([*others, typed]), any(negated), (*others, typed), cut[0].within if cut else ()
    )
    filters = (*(one for one in query.filters if one not in (*cut, *dates)), whole)
    return replace(query, plan=plan, filters=filters, unchecked=unchecked)


def _run_of(words: Sequence[str], name: Sequence[str]) -> range:
    """Where a phrase has the name's words, but for any such as "of" at its ends."""
    wanted = " ".join(_trimmed(name))
    runs = (range(start, stop) for start in range(len(words)) for stop in range(start + 1, len(words) + 1))
    return next((run for run in runs if wanted and folded(" ".join(words[run.start : run.stop])) == wanted), range(0))


def _trimmed(words: Sequence[str]) -> list[str]:
    kept = [at for at, word in enumerate(words) if word not in BETWEEN_THINGS | AUXILIARIES | PICTURES]
    return list(words[kept[0] : kept[-1] + 1]) if kept else []


def thing_in(phrase: str) -> str:
    """Folded, without "at the" and its like."""
    return " ".join(_trimmed(folded(phrase).split()))
