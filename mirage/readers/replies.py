"""Reading a reader's words."""

from __future__ import annotations

import re
from collections.abc import Sequence

from mirage.index.words import words

_EMPTY = frozenset(words("a an the this that it its there is are was were has have in on at of with and image photo"))
_LONGEST = 5  # words. More are a sentence, such as a refusal
_EVASIVE = re.compile(
    r"(?i)\b(?:sorry|unable|cannot|can.t|unknown|unclear|unanswerable|impossible|don.t know|no (?:idea|way)"
    r"|not (?:sure|clear|visible|possible|able))\b"
)


def is_evasive(reply: str) -> bool:
    return bool(_EVASIVE.search(reply))


def is_a_sentence(reply: str) -> bool:
    return len(reply.split()) > _LONGEST


def named_choice(reply: str, choices: Sequence[str]) -> str | None:
    """The choice that the reply names first. Of two that begin alike, the longer."""
    found = [
        (match.start(), -len(choice), choice)
        for choice in choices
        if (match := re.search(rf"(?<!\w)(?<!not ){re.escape(choice.strip())}(?!\w)", reply, re.IGNORECASE))
    ]
    return min(found)[2] if found else None


def short_answer(reply: str, question: str, kind: str) -> str | None:
    """The word or two that a reply comes to: "frisbee", of "The man is holding a frisbee.". A name keeps its case."""
    asked, said = {*words(question), *_EMPTY}, reply.strip().rstrip(".!").split()
    start = next((at for at, word in enumerate(said) if not set(words(word)) <= asked), 0)
    answer = " ".join(said[start:])
    if not words(answer) or is_a_sentence(answer) or "not" in words(answer):
        return None
    return answer if kind == "name" else answer.lower()


def agreeing(replies: Sequence[str], prompt: str) -> int:
    """How many say what the first does: "Red." agrees with "The bus is red.", but not with "Red and white."."""
    asked = {*words(prompt), *_EMPTY}
    first, *_ = said = [set(words(reply)) - asked or set(words(reply)) - _EMPTY for reply in replies]
    return said.count(first)
