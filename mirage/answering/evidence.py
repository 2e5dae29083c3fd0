"""Putting an answer together with the images that it rests on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

from mirage.answering.collection import IndexCollection
from mirage.answering.hedges import hedged
from mirage.index.originals import lost_originals
from mirage.index.view import MAX_COPIES
from mirage.results import Answer
from mirage.results.page import MAX_THUMBNAILS, thumbnail

CANNOT_OPEN = "The matching originals cannot be opened, so there is no answer."


@dataclass
class Draft:
    """An answer whose images are still rows of the index."""

    text: str
    rows: Sequence[int] = ()
    scores: Sequence[float] = ()
    found: bool = True
    confidence: float | None = None
    plan: str | None = None
    notes: list[str] = field(default_factory=list)
    replies: dict[int, str] = field(default_factory=dict)
    """By row."""
    read_as: str = ""

    def hedge(self, words: str, *, in_text: bool) -> None:
        """They are said once, however many reasons there are."""
        if self.text.endswith(words):
            return
        self.notes = [note for note in self.notes if note != words]
        if in_text:
            self.text = hedged(self.text, words)
        else:
            self.notes.append(words)


def nothing_found(subject: str, without: Sequence[str] = ()) -> str:
    return f'Nothing was found that matches "{subject}"{quoted_without(without)}.'


def quoted_without(things: Sequence[str]) -> str:
    return " without " + " or ".join(f'"{thing}"' for thing in things) if things else ""


def finish(draft: Draft, question: str, collection: IndexCollection) -> Answer:
    index = collection.index
    if collection.scored is not None and len(draft.rows) > 1:
        kept = collection.scored[draft.rows]
        draft = replace(draft, rows=list(compress(draft.rows, kept)), scores=list(compress(draft.scores, kept)))
    evidence = collection.matches(draft.rows, draft.scores)
    evidence = [
        replace(match, reply=draft.replies[row]) if row in draft.replies else match
        for row, match in zip(draft.rows, evidence, strict=True)
    ]
    thumbnails = {
        match.position: thumbnail(index.original(row)) or b""
        for row, match in zip(draft.rows[:MAX_THUMBNAILS], evidence, strict=False)
        if match.path is None
    }
    if any(len(match.copies) == MAX_COPIES for match in evidence):
        draft.notes.append(f"Of a match's copies, only the first {MAX_COPIES} are listed.")
    return Answer(
        question=question,
        text=draft.text,
        found=draft.found,
        evidence=evidence,
        confidence=draft.confidence,
        considered=len(index),
        skipped=index.skipped,
        plan=draft.plan,
        read_as=draft.read_as,
        notes=[
            *index.notes,
            *dict.fromkeys(draft.notes),
            *lost_originals(index, draft.rows, collection.unreadable),
        ],
        _thumbnails=thumbnails,
    )
