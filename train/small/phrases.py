"""Longer things to look for, taken from how captions begin: "man riding on a horse"."""

import re

_ARTICLES = frozenset(("a", "an", "the", "some", "this", "there", "his", "her", "its", "their"))
_PLACES = ("in", "on", "at", "near", "by", "under", "over", "behind", "beside", "next", "down", "through", "from")
_BREAKS = frozenset((*_PLACES, "with", "and", "that", "while", "is", "are"))


def opening(caption: str) -> str:
    """The longest start, of two to six words, that ends before a preposition or a verb. Empty if there is none."""
    words = re.findall(r"[a-z']+", caption.lower())
    while words and words[0] in _ARTICLES | _BREAKS:
        del words[0]
    for end in reversed(range(2, min(len(words), 7))):
        last, following = words[end - 1 : end + 1]
        is_whole = last not in _ARTICLES | _BREAKS | {"of", "to"} and not last.endswith("ing")
        if is_whole and {"is", "are"}.isdisjoint(words[:end]) and (following in _BREAKS or following.endswith("ing")):
            return " ".join(words[:end])
    return ""
