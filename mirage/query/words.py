"""A question as the planner sees it: words and punctuation marks, some known as values of a declared list."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from mirage.plans.vocabulary import Vocabulary

MAX_WORDS = 100
_ENDING = 20  # words kept from each end of an endless sentence
_WORD = re.compile(r"\w+(?:[-']\w+)*|(\S)\1*")
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n")


class Word(NamedTuple):
    text: str
    variable: str | None = None
    """The declared list that holds it."""
    value: str | None = None
    """Its spelling in that list."""


def split(text: str) -> list[str]:
    """Lower-case words and marks. A run of one mark, such as "...", counts once."""
    return [(found[1] or found[0]).lower() for found in _WORD.finditer(text.replace("\u2019", "'"))]


def places(text: str, words: Sequence[Word]) -> list[tuple[int, int]]:
    """Where each of the text's words starts and ends."""
    found = _WORD.finditer(text.replace("\u2019", "'"))
    runs = (list(islice(found, word.text.count(" ") + 1)) for word in words)
    return [(run[0].start(), run[-1].end()) for run in runs]


def recognise(words: Sequence[str], vocabulary: Vocabulary) -> list[Word]:
    """Mark the values of the vocabulary's lists. A value of several words becomes one."""
    known = {tuple(split(value)): (each.name, value) for each in vocabulary.variables for value in each.values}
    longest = max(map(len, known), default=0)
    marked, start = [], 0
    while start < len(words):
        runs = (tuple(words[start : start + length]) for length in range(longest, 1, -1))
        run = next((run for run in runs if run in known), (words[start],))
        spelling = run if run in known else _nearest(run[0], [value[0] for value in known if len(value) == 1])
        marked.append(Word(" ".join(run), *known.get(spelling, (None, None))))
        start += len(run)
    return marked


def excerpt(text: str) -> str:
    """At most ``MAX_WORDS`` of a long text: the last sentence that asks, or else its two ends, and what is near."""
    if len(split(text)) <= MAX_WORDS:
        return text
    sentences = [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()]
    asking = [number for number, sentence in enumerate(sentences) if "?" in sentence]
    centres = asking[-1:] or [0, len(sentences) - 1]
    kept, room = {}, MAX_WORDS
    for number in sorted(range(len(sentences)), key=lambda number: min(abs(number - each) for each in centres))[:4]:
        sentence, words = sentences[number], split(sentences[number])
        if len(words) > MAX_WORDS and number in centres:
            words = words[:_ENDING] + words[-_ENDING:]
            sentence = " ".join(words)
        if len(words) <= room:
            kept[number], room = sentence, room - len(words)
    return " ".join(kept[number] for number in sorted(kept))


def _nearest(word: str, values: list[str]) -> tuple[str, ...]:
    """The value that a word is, but for a possessive or a slip of the fingers."""
    word = word.removesuffix("'s")
    for value in difflib.get_close_matches(word, [value for value in values if value[0] == word[:1]], 1, 0.75):
        if sorted(value) == sorted(word) or difflib.SequenceMatcher(None, word, value).ratio() > 0.82:
            return (value,)
    return ()
