"""A question's words, each with the tag that the planner gave it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from mirage.query.config import Tag
from mirage.query.function_words import DEFINITE, ENDS_A_NAME, LINKS, NOBODY, PREPOSITIONS
from mirage.query.words import Word

_MAX_GAP = 4


def phrase(words: Sequence[Word]) -> str | None:
    """The words as the retriever should get them: without punctuation, and with a noun for "someone"."""
    text = " ".join(word.value or word.text for word in words if re.search(r"\w", word.text))
    return "person" if text in NOBODY else re.sub(r"\b(?:any|some)(?:one|body)\b", "person", text) or None


@dataclass
class Tagged:
    text: str
    words: list[Word]
    places: list[tuple[int, int]]
    """Where each word starts and ends in the text."""
    tags: list[Tag]

    def runs(self, *wanted: Tag) -> list[range]:
        """The positions of each unbroken run of one of these tags."""
        runs = (list(run) for tag, run in groupby(range(len(self.tags)), self.tags.__getitem__) if tag in wanted)
        return [range(run[0], run[-1] + 1) for run in runs]

    def typed(self, run: range) -> str:
        """As it stands in the question."""
        return self.text[self.places[run[0]][0] : self.places[run[-1]][1]].strip(' ,;:?!"\u201c\u201d')

    def phrase(self, run: range) -> str | None:
        return phrase([self.words[at] for at in run])

    def phrases(self, *wanted: Tag) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, map(self.phrase, self.runs(*wanted)))))

    def joined(self, tag: Tag) -> str | None:
        """All of its words as one phrase. Two that are near keep what links them: "animal [is] in the water"."""
        kept = [at for at, own in enumerate(self.tags) if own is tag]
        for before, after in list(pairwise(kept)):
            between = range(before + 1, after if after - before <= _MAX_GAP else 0)
            kept += [at for at in between if self.words[at].text in LINKS and self.tags[at] in (Tag.NONE, Tag.JOIN)]
        return phrase([self.words[at] for at in sorted(kept)])

    def asked_for(self) -> str:
        """The word after an opening "which" or "what", unless it has another part to play: "Which day ...?"."""
        opens = len(self.words) > 1 and self.words[0].text in ("which", "what")
        return self.words[1].text if opens and self.tags[1] in (Tag.NONE, Tag.VALUE) else ""

    def close_gaps(self) -> None:
        """No phrase ends in a preposition, so "on" and "chair" in "on a chair" are one."""
        for left, right in pairwise(self.runs(Tag.FIND)):
            between = range(left[-1] + 1, right[0])
            if self.words[left[-1]].text in PREPOSITIONS and all(
                self.words[at].text in LINKS | DEFINITE for at in between
            ):
                self.retag(between, Tag.FIND)

        # A written name goes on until a word such as "and" or "in" ends it.
        for left, right in pairwise(self.runs(Tag.SAYS, Tag.NAME, Tag.PLACE)):
            between, is_written = range(left[-1] + 1, right[0]), Tag.SAYS in (self.tags[left[0]], self.tags[right[0]])
            ended = any(self.words[at].text in ENDS_A_NAME or self.tags[at] is not Tag.NONE for at in between)
            if is_written and len(between) < _MAX_GAP and not ended:
                self.retag(range(left[0], right[-1] + 1), Tag.SAYS)

    def retag(self, positions: Sequence[int], tag: Tag) -> None:
        for at in positions:
            self.tags[at] = tag
