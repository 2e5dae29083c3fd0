"""Facts paired into questions. Each function gives all that its facts supply, so fewer are the start of more."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from random import Random
from typing import Any

from eval.retvqa import words
from eval.retvqa.facts import Fact
from mirage.evaluation.statistics import grouped

MOST_USES = 4  # of one fact in one type, or a few photos would decide its score

Test = Callable[[Any, Any], bool | None]
"""The answer, from the two subjects' values. None if it is in doubt."""


@dataclass(frozen=True)
class Question:
    text: str
    needles: tuple[Fact, ...]
    answer: bool | int | Fact
    """Yes or no, a total, or the needle that has the most."""


def _same_kind(one: str, other: str) -> bool | None:
    return True if one == other else False if words.plainly_differ(one, other) else None


COLOUR: dict[str, Test] = {
    "Is the {a} the same color as the {b}?": operator.eq,
    "Do the {a} and the {b} have the same color?": operator.eq,
    "Are the {a} and the {b} the same color?": operator.eq,
    "Does the color of the {a} match the color of the {b}?": operator.eq,
    "Is the {a} a different color from the {b}?": operator.ne,
    "Do the {a} and the {b} have different colors?": operator.ne,
}
COUNT: dict[str, Test] = {
    "Is the number of {many_a} the same as the number of {many_b}?": operator.eq,
    "Is the number of {many_a} equal to the number of {many_b}?": operator.eq,
    "Is the number of {many_a} different from the number of {many_b}?": operator.ne,
    "Is the number of {many_a} greater than the number of {many_b}?": operator.gt,
    "Is the number of {many_a} smaller than the number of {many_b}?": operator.lt,
}
RELATION: dict[str, Test] = {
    "Are the {a} and the {b} {relation} the same kind of thing?": _same_kind,
    "Is the {a} {relation} the same kind of thing as the {b}?": _same_kind,
}
_TOTAL = (
    "How many {} are there in total?",
    "How many {} are there altogether?",
    "What is the total number of {}?",
    "How many {} are there across all the photos?",
)
_MOST = (
    "Which photo has the most {}?",
    "Which image shows the most {}?",
    "In which photo is the number of {} highest?",
    "Which picture has the largest number of {}?",
)


def comparisons(wordings: dict[str, Test], facts: Sequence[Fact], draw: Random) -> Iterator[Question]:
    """Each text is asked twice, once true and once false, so that its words say nothing of the answer."""
    groups = grouped(facts, lambda fact: (fact.broad_relation, fact.subject))
    waiting = [(one, other) for one, other in combinations(groups, 2) if one[0] == other[0]]
    uses: Counter[int] = Counter()
    asked: set[frozenset[int]] = set()
    while waiting:  # every two subjects have a turn before any have another
        turns, waiting = draw.sample(waiting, len(waiting)), []
        for keys in turns:
            sides = ([fact for fact in groups[key] if uses[id(fact)] < MOST_USES] for key in draw.sample(keys, 2))
            pairs = [pair for pair in product(*sides) if _apart(*pair) and frozenset(map(id, pair)) not in asked]
            draw.shuffle(pairs)
            # One of each comes last, or it would be nearly every tie, and nothing would need counting.
            pairs.sort(key=lambda pair: (pair[0].value == pair[1].value == 1, sum(uses[id(fact)] for fact in pair)))
            if twins := _twins(wordings, pairs, uses, draw):
                uses.update(id(fact) for twin in twins for fact in twin.needles)
                asked.update(frozenset(map(id, twin.needles)) for twin in twins)
                waiting.append(keys)
                yield from twins


def _apart(one: Fact, other: Fact) -> bool:
    return one.subject not in other.photo.boxes and other.subject not in one.photo.boxes


def _twins(
    wordings: dict[str, Test], pairs: list[tuple[Fact, ...]], uses: Counter[int], draw: Random
) -> list[Question]:
    """The first true pair and the first false one, under a wording that has both."""
    for wording, test in draw.sample(list(wordings.items()), len(wordings)):
        true = next((pair for pair in pairs if test(pair[0].value, pair[1].value)), None)
        spent = {id(fact) for fact in true or () if uses[id(fact)] + 1 == MOST_USES}
        free = (pair for pair in pairs if spent.isdisjoint(map(id, pair)))
        false = next((pair for pair in free if test(pair[0].value, pair[1].value) is False), None)
        if true and false:
            a, b = map(_noun, true, false)
            relations = {fact.relation for fact in (*true, *false)}
            relation = relations.pop() if len(relations) == 1 else true[0].broad_relation
            text = wording.format(a=a, b=b, many_a=words.plural(a), many_b=words.plural(b), relation=relation)
            text = text.replace("doing the same kind of thing", "doing the same thing")
            return draw.sample([Question(text, true, True), Question(text, false, False)], 2)
    return []


def _noun(one: Fact, other: Fact) -> str:
    """What fits the subject in both twins: a man and a girl are each a person."""
    return one.noun if one.noun == other.noun and one.noun in words.PEOPLE else words.spoken(one.subject)


def totals(facts: Sequence[Fact], draw: Random) -> Iterator[Question]:
    for text, needles in _of_one_class(_TOTAL, facts, draw):
        yield Question(text, needles, sum(int(fact.value) for fact in needles))


def maxima(facts: Sequence[Fact], draw: Random) -> Iterator[Question]:
    for text, needles in _of_one_class(_MOST, facts, draw):
        *_, second, first = sorted(needles, key=lambda fact: fact.value)
        if first.value != second.value:
            yield Question(text, needles, first)


def _of_one_class(
    wordings: Sequence[str], facts: Sequence[Fact], draw: Random
) -> Iterator[tuple[str, tuple[Fact, ...]]]:
    """Two or three photos of a class. One holds several, or counting the photos would give the total."""
    groups, seen = list(grouped(facts, lambda fact: fact.subject).values()), set()
    for _ in range(MOST_USES):
        sets = []
        for group in groups:
            left = draw.sample(group, len(group))
            while len(left) >= 2:
                needles = tuple(left.pop() for _ in range(min(draw.choice([2, 3]), len(left))))
                if any(fact.value != 1 for fact in needles) and (key := frozenset(map(id, needles))) not in seen:
                    seen.add(key)
                    sets.append(needles)
        for needles in draw.sample(sets, len(sets)):
            yield draw.choice(wordings).format(words.plural(words.spoken(needles[0].subject))), needles
