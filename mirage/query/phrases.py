"""Taking a phrase apart into its things, each with the words that describe it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

from mirage.plans.phrases import Part, Phrase
from mirage.query.function_words import ARTICLES, AUXILIARIES, BETWEEN_THINGS, DEFINITE, NOUNS_IN_ING, PEOPLE
from mirage.query.words import split

COLOURS = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "white", "grey")
SHADES = {"gray": "grey", "silver": "grey", "gold": "yellow", "beige": "brown", "tan": "brown"}
_SPELLINGS = SHADES | {"wood": "wooden", "laying": "lying", "seated": "sitting"}
_NOT_ALL_THERE = frozenset(("or", "no", "not", "without", "nor"))
_MAX_PARTS = 8  # each costs a pass of the text encoder
_MAX_NAME = 4  # words


def take_apart(text: str, families: Sequence[Sequence[str]]) -> Phrase:
    """``families`` are the attributes that the model can tell."""
    words = split(text)
    if not _NOT_ALL_THERE.isdisjoint(words):
        return Phrase(text)
    known = [_SPELLINGS.get(word, word) for word in words]
    family = [next((n for n, own in enumerate(families) if word in own), None) for word in known]
    for at in _in_names(words).union(at for at in range(len(words)) if not _may_describe(words, at)):
        family[at] = None
    # "Black and white cat" is one thing, and so is "the man is sitting".
    joins = {
        at
        for at, word in enumerate(words[1:-1], start=1)
        if family[at + 1] is not None
        and (word in AUXILIARIES or (word in ("and", ",") and family[at - 1] == family[at + 1]))
    }
    belongs = [at in joins or family[at] is not None or _names_a_thing(word) for at, word in enumerate(words)]
    parts = []
    for is_a_part, group in groupby(range(len(words)), belongs.__getitem__):
        if is_a_part:
            run = [at for at in group if at not in joins]
            # In last place, "orange" and "glass" are the thing itself.
            is_noun = run[-1] - 1 not in joins and not words[run[-1]].endswith("ing")
            describing = [at for at in run[: -1 if is_noun else None] if family[at] is not None]
            describing = describing if len(describing) < len(run) else []
            thing = " ".join(words[at] for at in run if at not in describing)
            named = (tuple(known[at] for at in describing if family[at] == n) for n in range(len(families)))
            parts.append(Part(thing, tuple(filter(None, named))))
    if len(parts) < 2 and not any(part.attributes for part in parts):
        return Phrase(text, (Part(text),))
    return Phrase(text, tuple(dict.fromkeys(parts))[:_MAX_PARTS])


def in_other_colours(phrase: str) -> tuple[str, ...]:
    """The phrase in each other colour, if it gives one thing one colour."""
    colours = [one for part in take_apart(phrase, (COLOURS,)).parts for named in part.attributes for one in named]
    if len(colours) != 1:
        return ()
    words, others = phrase.lower().split(), (other for other in COLOURS if other not in colours)
    return tuple(" ".join(other if SHADES.get(one, one) in colours else one for one in words) for other in others)


def _may_describe(words: Sequence[str], at: int) -> bool:
    """A man flying a kite is not flying, a swimming pool does not swim, and a black man is no colour of a thing."""
    following = words[at + 1] if at + 1 < len(words) else "."
    if words[at].endswith("ing"):
        return not _names_a_thing(following) and following not in ARTICLES | DEFINITE
    return following not in PEOPLE


def _names_a_thing(word: str) -> bool:
    """A verb is left to the whole phrase. With it, "dog riding" would be found in any rider."""
    is_a_verb = word.endswith("ing") and len(word) > 5 and word not in NOUNS_IN_ING
    return word not in BETWEEN_THINGS and word[0].isalnum() and not is_a_verb


def _in_names(words: Sequence[str]) -> set[int]:
    """The places of the words of a name such as "great white shark", which need not be white."""
    spans = (range(start, start + size) for start in range(len(words)) for size in range(2, _MAX_NAME + 1))
    named = ((span, " ".join(words[span.start : span.stop])) for span in spans if span.stop <= len(words))
    return {at for span, name in named if name in _names() or name.removesuffix("s") in _names() for at in span}


@cache
def _names() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("colour_names.txt").read_text(encoding="utf-8").splitlines())
