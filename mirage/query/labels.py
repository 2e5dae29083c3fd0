"""The filters on what a file says of itself: its place, its names and tags, its rating and its camera."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from mirage.media.folders import has_image_suffix
from mirage.media.names import folded
from mirage.media.sources import source_of
from mirage.plans.filters import Field, Filter, Labelled
from mirage.query.config import Tag
from mirage.query.function_words import AUXILIARIES, BETWEEN_THINGS, DEFINITE, EMPTY
from mirage.query.numbers import numbers_in
from mirage.query.quantities import bounds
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
NAMING = {word for word, kinds in FACTS.items() if kinds[0] in ("keyword", "folder", "title", "caption", "file name")}
_EQUIPMENT = ("camera", "lens")
_WITHOUT = {"no", "not", "without", "missing", "lack", "lacks", "lacking", "unrated", "dont", "never"}
_GIVING = {"that", "which", "whose", "i", "with", "gave", "give", "given", "marked", "got", "as", "them", "it"}
_FILLERS = BETWEEN_THINGS | EMPTY | _GIVING | {"made", "captured", "using", "old", "new", "saved", "stored", "format"}
_FILLERS |= {"data", "embedded", "information", "info"}
_GRADES = {"higher": "more", "better": "more", "lower": "less", "worse": "less", "up": "more"}
_PRAISE, _PRAISED = {"top", "best", "highly", "high", "highest"}, 4  # and the stars that those mean
NEAR = 4  # words, within which one such as "folder" says where a name stands


def label_of(tagged: Tagged, run: range, *, negated: bool) -> Filter:
    tag, words = tagged.tags[run[0]], tagged.typed(run)
    if tag is Tag.FIELD:
        return field_of(words, negated=negated)
    within = ("file name",) if is_a_file(words) else min(_cues(tagged, run), default=(0, ()))[1]
    return Labelled("place" if tag is Tag.PLACE else "name", words, negated, (words,), within)


def joined(last: Filter, new: Filter, between: Sequence[str]) -> Labelled | None:
    """As alternatives, if they are: "Anna or Ben"; and "Spain and Italy", since no photo is of both."""
    if not (isinstance(last, Labelled) and isinstance(new, Labelled) and last.names and last.negated == new.negated):
        return None
    links = {word for word in between if word in ("and", "or") or word not in _FILLERS | NAMING}
    places, folders = last.kind == new.kind == "place", "folder" in (*last.within, *new.within)
    if not links or not links <= {"and", "or", ","} or not ("or" in links or places or folders):
        return None
    if places and links == {","}:  # "Paris, Texas", or else a list, which the gazetteer will tell
        names = (*last.names[:-1], f"{last.names[-1]}, {new.words}")
        return replace(last, words=f"{last.words}, {new.words}", names=names)
    link, within = "or" if "or" in links else "and", last.within or new.within
    words, names = f"{last.words} {link} {new.words}", last.names + new.names
    return replace(last, words=words, names=names, within=within, each=link == "and" and not last.negated)


def is_a_file(name: str) -> bool:
    """By its suffix, or by the way that cameras number theirs."""
    return has_image_suffix(name) or bool(
        source_of(name) or re.fullmatch(r"(?i)_?(img|dsc[nf]?|pxl|vid|mvi|gopr|dji)[_-]?\d[\w-]+", name)
    )


def _cues(tagged: Tagged, run: range) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each word that says where the name is to be looked for, with its distance."""
    before, after = plain_before(tagged, run), plain_after(tagged, run)
    for distance, word in enumerate(before):
        # "Anna tagged in Rome" says nothing of Rome.
        if word in NAMING and not (word.endswith("ed") and {"in", "at", "on"} & set(before[:distance])):
            yield distance, FACTS[word]
    # In "Anna in the album Trips", the word is the next name's.
    if Tag.NAME not in tagged.tags[run.stop + len(after) :][:1]:
        yield from ((at, FACTS[word]) for at, word in enumerate(after) if word in NAMING and not word.endswith("ed"))


def plain_before(tagged: Tagged, run: range, most: int = NEAR) -> list[str]:
    """The nearest first."""
    return _plain(tagged, range(run.start - 1, -1, -1)[:most])


def plain_after(tagged: Tagged, run: range) -> list[str]:
    return _plain(tagged, range(run.stop, len(tagged.tags))[:NEAR])


def _plain(tagged: Tagged, positions: range) -> list[str]:
    """These words, up to one that has a role of its own."""
    own = takewhile(lambda at: tagged.tags[at] in (Tag.NONE, Tag.NOT) and tagged.words[at].text != "and", positions)
    words = [tagged.words[at].text for at in own]
    return ["filename" if word == "name" and "file" in words else word for word in words]


def field_of(words: str, *, negated: bool) -> Filter:
    """A rating, whether a file has some fact, or else the name of a camera, a lens or a format."""
    said = folded(words).split()
    lacks, facts = not _WITHOUT.isdisjoint(said), {FACTS[word][0] for word in said if word in FACTS}
    if "rating" in facts and numbers_in(words)[0]:
        rest = (
            one
            for one in re.findall(r"\w+|\+", words.lower())
            if one not in {*FACTS, *_GIVING, *AUXILIARIES, *DEFINITE}
        )
        limits = bounds(" ".join(_GRADES.get(one, one) for one in rest))
        return Field("rating", words, negated, *limits) if limits else Labelled("field", words, negated)
    if "rating" in facts and not _PRAISE.isdisjoint(said):
        return Field("rating", words, negated != lacks, _PRAISED)
    name = " ".join(word for word in said if word not in _FILLERS | _WITHOUT and word not in FACTS)
    if not name and len(facts) == 1 and facts.isdisjoint(_EQUIPMENT):
        return Field(facts.pop(), words, negated != lacks)
    return Labelled("field", words, negated, (name,) * bool(name and not lacks))
