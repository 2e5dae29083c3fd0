"""Putting an answer together with the images that it rests on."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mirage.images.decode import UnreadableImage
from mirage.index.view import Index
from mirage.page import MAX_THUMBNAILS, thumbnail
from mirage.results import Answer, Match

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


def matches(index: Index, rows: Sequence[int], scores: Sequence[float], *, by_input_position: bool) -> list[Match]:
    """Numbered by the caller's input or, if they gave an index, by that."""
    return [
        Match(index._path(row), index._entries[row].position if by_input_position else row, score)
        for row, score in zip(rows, scores, strict=True)
    ]


def finish(
    draft: Draft, question: str, index: Index, unreadable: Mapping[int, str], *, by_input_position: bool
) -> Answer:
    evidence = matches(index, draft.rows, draft.scores, by_input_position=by_input_position)
    thumbnails = {
        match.position: thumbnail(index._original(row)) or b""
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
        notes=[*index._notes, *draft.notes, *_lost_originals(index, draft.rows, dict(unreadable))],
        _thumbnails=thumbnails,
    )


def _lost_originals(index: Index, cited: Sequence[int], lost: dict[int, str]) -> list[str]:
    for rank, row in enumerate(cited):
        try:  # hashes the file, so far down a long list only a missing one is tried
            if rank < MAX_THUMBNAILS or not os.path.exists(index._path(row) or ""):
                index._original(row)
        except UnreadableImage as error:
            lost[row] = str(error)
    named = list(lost.items())[:_MAX_NAMED_ORIGINALS]
    notes = [f"The original of a match cannot be opened: {index._path(row)}: {reason}." for row, reason in named]
    if len(lost) > len(named):
        notes.append(f"Nor can {len(lost) - len(named):,} more. Is their drive connected?")
    return notes
