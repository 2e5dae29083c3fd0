"""What an answer adds to its reply when it is unsure, or when its images do not agree."""

from __future__ import annotations

import re
from collections.abc import Sequence

from mirage.query.function_words import AUXILIARIES, DEFINITE, LINKS

UNSURE = "This is unsure: check the cited image."
DIFFER = "That is for the best match, and the cited images differ."
_EMPTY = AUXILIARIES | DEFINITE | LINKS | {"there", "it", "image", "photo", "picture"}


def hedged(reply: str, hedge: str) -> str:
    return f"{reply}{'' if reply.endswith(('.', '!', '?')) else '.'} {hedge}"


def bare(text: str) -> str:
    """The reply alone, as a benchmark compares it."""
    return text.removesuffix(f" {UNSURE}").removesuffix(f" {DIFFER}")


def agreeing(replies: Sequence[str], question: str) -> int:
    """How many say what the first does: "Red." agrees with "The bus is red.", but not with "Red and white."."""
    asked = _words(question) | _EMPTY
    first, *_ = said = [_words(reply) - asked or _words(reply) - _EMPTY for reply in replies]
    return said.count(first)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
