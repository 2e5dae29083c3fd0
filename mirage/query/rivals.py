"""The phrases against which one that names a colour is weighed. Alone, "purple bus" scores well on any bus."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from mirage.query.function_words import LINKS

COLOURS = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "white", "grey")
_MAX_WORDS = 5  # in a longer description, the colour is too small a part of the score to tell


def colour_rivals(phrase: str) -> tuple[str, ...]:
    """The phrase in each other colour, if it gives one thing one colour."""
    words = ["grey" if word == "gray" else word for word in phrase.lower().split()]
    places = [at for at, word in enumerate(words) if word in COLOURS]
    if len(places) != 1 or len(words) > _MAX_WORDS:
        return ()
    before, (colour, *after) = words[: places[0]], words[places[0] :]
    if not after or after[0] in LINKS:  # "an orange on a table"
        return ()
    spans = (
        " ".join(words[start:end]) for start in range(places[0] + 1) for end in range(places[0] + 2, len(words) + 1)
    )
    if any(name in _names() or name.removesuffix("s") in _names() for name in spans):  # "a great white shark"
        return ()
    return tuple(" ".join([*before, other, *after]) for other in COLOURS if other != colour)


@cache
def _names() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("colour_names.txt").read_text(encoding="utf-8").splitlines())
