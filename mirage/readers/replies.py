"""Reading a reader's words."""

from __future__ import annotations

import re
from collections.abc import Sequence

from mirage.index.text_search import words

_EMPTY = frozenset(words("a an the this that it its there is are was were has have in on at of with and image photo"))


def named_choice(reply: str, choices: Sequence[str]) -> str | None:
    """The choice that the reply names first. Of two that begin alike, the longer."""
    found = [
        (match.start(), -len(choice), choice)
        for choice in choices
        if (match := re.search(rf"(?<!\w){re.escape(choice.strip())}(?!\w)", reply, re.IGNORECASE))
    ]
    return min(found)[2] if found else None


def agreeing(replies: Sequence[str], prompt: str) -> int:
    """How many say what the first does: "Red." agrees with "The bus is red.", but not with "Red and white."."""
    asked = {*words(prompt), *_EMPTY}
    first, *_ = said = [set(words(reply)) - asked or set(words(reply)) - _EMPTY for reply in replies]
    return said.count(first)
