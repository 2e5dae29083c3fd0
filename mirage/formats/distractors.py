"""Single-image QA made into multi-image QA, as in the paper: hide each image among images about other things."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from mirage.errors import InputError
from mirage.formats.examples import Example
from mirage.formats.files import folded
from mirage.query.function_words import AUXILIARIES, DEFINITE, WH_WORDS

# Words that do not say what an image shows, those of LLaVA's answer-style instructions among them.
_GENERIC = """
    a an any some all every each other both either many much more most few one two three four five no not yes
    in on at of to for from with by near under over above below behind between inside into next up down out off about
    and or but if than as so be been being it they them he she we you i me there here s t
    image picture photo photograph scene show shown see seen visible appear look like doing describe detail provide
    color colour kind type sort name number size shape side left right top bottom front
    answer question using single word phrase option letter given choice directly please short sentence
"""
_STOP_WORDS = WH_WORDS | AUXILIARIES | DEFINITE | frozenset(_GENERIC.split())
_IRREGULAR = {"men": "man", "women": "woman", "people": "person", "children": "child"}
_QUICK_DRAWS = 200


def keywords(text: str) -> frozenset[str]:
    """Stems, good only for comparing with each other: "buses" and "bus" both give "bu"."""
    words = (_IRREGULAR.get(word, word) for word in re.findall(r"[^\W\d_]+", folded(text)))
    kept = (word for word in words if word not in _STOP_WORDS and word.removesuffix("s") not in _STOP_WORDS)
    return frozenset(re.sub(r"(?<=..)(?:ies?|y|s*e?s*)$", "", word) for word in kept)


def add_distractors(examples: Sequence[Example], seed: int = 0, fewest: int = 2, most: int = 10) -> list[Example]:
    """Give each single-image example ``fewest`` to ``most`` distractors, and shuffle its images.

    An image belongs to the group of every keyword in any question or answer about it. Distractors come from none of
    the groups that the example's questions name. An example stays as it is if it has no image or several, if nothing in
    its first question could single out an image ("What is this?"), or if too few images are unrelated to it.
    """
    if not 1 <= fewest <= most:
        raise InputError(f"The range of distractors must start at 1 or more and rise, not {fewest} to {most}.")
    groups: dict[Path | bytes, set[str]] = defaultdict(set)
    for example in filter(_is_single, examples):
        groups[example.images[0]] |= keywords(" ".join([example.query, *map(" ".join, example.turns)]))
    pool = list(groups)

    def hidden(example: Example, draw: random.Random) -> Example:
        if not _is_single(example) or not keywords(example.query):
            return example
        asked = keywords(" ".join([example.query, *(question for question, _ in example.turns)]))
        wanted = draw.randint(fewest, most)
        chosen = {example.images[0]: True}
        for image in _candidates(pool, draw):
            if asked.isdisjoint(groups[image]):
                chosen[image] = False
                if len(chosen) > wanted:
                    break
        if len(chosen) <= fewest:
            return example
        images = draw.sample(list(chosen), len(chosen))
        return replace(example, images=tuple(images), relevant=tuple(chosen[image] for image in images))

    return [hidden(example, random.Random(f"{seed}/{position}")) for position, example in enumerate(examples)]


def _is_single(example: Example) -> bool:
    return example.relevant == (True,)


def _candidates(pool: list[Path | bytes], draw: random.Random) -> Iterator[Path | bytes]:
    """Random draws nearly always suffice. Only when they do not is the whole pool gone through."""
    yield from (draw.choice(pool) for _ in range(_QUICK_DRAWS))
    start = draw.randrange(len(pool))
    yield from pool[start:] + pool[:start]
