"""Putting an answer together with the images that it rests on."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mirage.answering.collection import IndexCollection
from mirage.answering.hedges import hedged
from mirage.index.view import Index
from mirage.media.decode import UnreadableImage
from mirage.results import Answer
from mirage.results.page import MAX_THUMBNAILS, thumbnail

NOTHING_FOUND = 'Nothing was found that matches "{}".'
_MAX_NAMED_ORIGINALS = 5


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
        if in_text:
            self.text = hedged(self.text, words)
        else:
            self.notes.append(words)


def finish(draft: Draft, question: str, collection: IndexCollection) -> Answer:
    index = collection.index
    evidence = index.matches(draft.rows, draft.scores, by_input_position=collection.by_input_position)
    evidence = [replace(match, reply=draft.replies.get(row)) for row, match in zip(draft.rows, evidence, strict=True)]
    thumbnails = {
        match.position: thumbnail(index.original(row)) or b""
        for row, match in zip(draft.rows[:MAX_THUMBNAILS], evidence, strict=False)
        if match.path is None
    }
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
            *_lost_originals(index, draft.rows, dict(collection.unreadable)),
        ],
        _thumbnails=thumbnails,
    )


def _lost_originals(index: Index, cited: Sequence[int], lost: dict[int, str]) -> list[str]:
    for rank, row in enumerate(cited):
        try:  # hashes the file, so far down a long list only a missing one is tried
            if rank < MAX_THUMBNAILS or not os.path.exists(index.path(row) or ""):
                index.original(row)
        except UnreadableImage as error:
            lost[row] = str(error)
    named = list(lost.items())[:_MAX_NAMED_ORIGINALS]
    notes = [f"The original of a match cannot be opened: {index.path(row)}: {reason}." for row, reason in named]
    if len(lost) > len(named):
        notes.append(f"Nor can {len(lost) - len(named):,} more. Is their drive connected?")
    return notes
