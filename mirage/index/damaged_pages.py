"""Saying which pages of an index's PDFs could not be read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from mirage.index.listing import Listing
from mirage.media.part import LAST_SOUND
from mirage.runtime.console import plural, printable

_LISTED = 5  # files, and runs of pages in each


def damaged_pages(listing: Listing, entries: np.ndarray, path_of: Callable[[int], str | None]) -> list[str]:
    """A note for each such file among ``entries``. A file's entries are together in the listing, and in order."""
    pages = np.flatnonzero(listing.page)
    before = np.where(listing.part[pages] > 0, listing.page[pages - 1], 0)
    ends = np.zeros(len(pages), bool)
    written = listing.text_starts[pages + 1] > listing.text_starts[pages]
    ends[written] = listing.texts[listing.text_starts[pages[written]]] == ord(LAST_SOUND)
    found = np.flatnonzero((listing.page[pages] > before + 1) | ends)
    lost: dict[str | None, list[str]] = defaultdict(list)
    for at in found[np.isin(listing.position[pages[found]], listing.position[entries])] if len(found) else ():
        first, page, runs = before[at] + 1, listing.page[pages[at]], lost[path_of(pages[at])]
        if page > first:
            runs.append(f"page {first}" if page == first + 1 else f"pages {first} to {page - 1}")
        if ends[at]:
            runs.append(f"all after page {page}")
    notes = [
        printable(f"Left out of {path} as damaged: {', '.join(runs[:_LISTED])}{', and more' * (len(runs) > _LISTED)}.")
        for path, runs in lost.items()
    ]
    if len(notes) > _LISTED:
        notes[_LISTED:] = [f"Left out damaged pages of {plural(len(notes) - _LISTED, 'more file')}."]
    return notes
