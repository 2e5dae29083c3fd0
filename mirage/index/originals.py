"""Telling the user of cited images whose files have gone or changed."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from mirage.index.view import Index
from mirage.media.unreadable import UnreadableImage
from mirage.results.page import MAX_THUMBNAILS

_MAX_NAMED_ORIGINALS, _MAX_LOOKED_FOR = 5, 10_000


def lost_originals(index: Index, cited: Sequence[int], known: Mapping[int, str] | None = None) -> list[str]:
    """Notes on those, and on the ones ``known`` to be lost, which gives the reason by row."""
    lost = dict(known or {})
    for rank, row in enumerate(cited[:_MAX_LOOKED_FOR]):
        try:  # hashes the file, so far down a long list only a missing one is tried
            if rank < MAX_THUMBNAILS or not os.path.exists(index.path(row) or ""):
                index.original(row)
        except UnreadableImage as error:
            lost[row] = str(error)
    named = list(lost.items())[:_MAX_NAMED_ORIGINALS]
    notes = [f"The original of a match cannot be opened: {index.path(row)}: {reason}." for row, reason in named]
    if len(lost) > len(named):
        at_least = "at least " * (len(cited) > _MAX_LOOKED_FOR)
        notes.append(f"Nor can {at_least}{len(lost) - len(named):,} more. Is their drive connected?")
    return notes
