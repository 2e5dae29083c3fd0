"""The plan that tagged words make, where the decoder writes none: "In the truck photo, is there a dog but no cat?"."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby
from operator import and_, or_
from typing import NamedTuple

from mirage.plans.language import Any, Condition, Shows
from mirage.query.config import Tag
from mirage.query.decoding import phrase
from mirage.query.function_words import NEGATIONS
from mirage.query.words import Word


class _Thing(NamedTuple):
    name: str
    unwanted: bool
    after_or: bool
    after_subject: bool


def whether_seen(subject: str, asked: str | None, words: Sequence[Word], tags: Sequence[int]) -> Any:
    """Further things belong to what is asked about, except those that the subject is said to be without."""
    things = list(_further_things(words, tags))
    if asked is None:
        return Any(_joined(subject, things))
    lacking = [thing for thing in things if thing.unwanted and thing.after_subject]
    return Any(_joined(asked, [thing for thing in things if thing not in lacking]), _joined(subject, lacking))


def _joined(first: str, things: Sequence[_Thing]) -> Condition:
    wanted = [thing for thing in things if not thing.unwanted]
    join = or_ if any(thing.after_or for thing in wanted) else and_
    there: Condition = reduce(join, [Shows(thing.name) for thing in wanted], Shows(first))
    return reduce(and_, [~Shows(thing.name) for thing in things if thing.unwanted], there)


def _further_things(words: Sequence[Word], tags: Sequence[int]) -> Iterator[_Thing]:
    links: set[str] = set()
    unwanted = after_subject = False
    for tag, pairs in groupby(zip(words, tags, strict=True), key=lambda pair: pair[1]):
        run = [word for word, _ in pairs]
        if tag in (Tag.FIND, Tag.ASKED):
            unwanted, after_subject = False, tag == Tag.FIND
        elif tag == Tag.OTHER and (name := phrase(run)):
            unwanted |= bool(links & NEGATIONS)  # it reaches to the end of a list: "no cat or bird"
            yield _Thing(name, unwanted, "or" in links, after_subject)
        links = {word.text for word in run} if tag in (Tag.NONE, Tag.JOIN) else set()
