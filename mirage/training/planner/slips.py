"""A request as a hurried person might type it."""

from __future__ import annotations

from dataclasses import replace
from random import Random

from mirage.query.function_words import ARTICLES
from mirage.training.planner.labelling import Request
from mirage.training.planner.templates import Span

_SHORT = {"you": "u", "are": "r", "with": "w", "please": "pls", "the": "teh", "there": "their", "and": "n"}
_SHORT |= {"too": "to", "any": "ne", "people": "ppl", "that": "tht", "what": "wat", "does": "dose", "is": "iz"}
_SKIPPABLE = {"is", "are", "do", "does", "that", "there", "you", "it"}
_FILLERS = "just like actually um really maybe uh basically please exactly specifically possibly definitely then still"
_EXACT = ("X", "Y", "K", "date")  # roles whose words are read by a program


def typed(request: Request, random: Random) -> Request:
    bare, terse = random.random() < 0.2, random.random() < 0.1
    slips = random.choice([0, 0, 0, 0, 0.04, 0.1])
    following = iter([word for span in request.spans for word in span.words][1:])
    spans = []
    for role, words in request.spans:
        kept = []
        for word in words:
            if next(following, "")[:1] in tuple("aeiou") and word == "a" and random.random() < 0.9:
                word = "an"
            skipped = terse and (word in ARTICLES or (word in _SKIPPABLE and not role and random.random() < 0.3))
            if skipped or (bare and not word[0].isalnum() and role not in _EXACT):
                continue
            if role is None and random.random() < 0.008:
                kept.append(random.choice(_FILLERS.split()))
            word = word.replace("'", "") if bare else word
            kept.append(_slip(word, random) if random.random() < slips and role not in _EXACT else word)
        if kept or role:
            spans.append(Span(role, tuple(kept) or words))
    return replace(request, spans=tuple(spans) or request.spans)


def _slip(word: str, random: Random) -> str:
    if word in _SHORT and random.random() < 0.4:
        return _SHORT[word]
    if len(word) < 2 or not word.isalpha():
        return word
    at = random.randrange(len(word) - 1)
    before, first, second, after = word[:at], word[at], word[at + 1], word[at + 2 :]
    stray = random.choice("abcdefghijklmnopqrstuvwxyz")
    middles = [second + first] * 2 + [first + first + second] + [first, second, first + stray] * (len(word) > 3)
    return before + random.choice(middles) + after
