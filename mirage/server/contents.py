"""What an index holds, in brief. The page asks every few seconds, so each is worked out once."""

from __future__ import annotations

from functools import lru_cache
from hashlib import blake2b
from typing import TYPE_CHECKING

import numpy as np

from mirage.results.notes import spoken_list
from mirage.runtime.console import plural

if TYPE_CHECKING:
    from mirage.index.view import Index


@lru_cache(1)
def in_words(index: Index) -> str:
    pages, frames = int(np.count_nonzero(index.store.listing.page[index.entries])), int(index.is_frame.sum())
    kinds = {"photo": len(index) - pages - frames, "page": pages, "video frame": frames}
    return spoken_list([plural(count, kind) for kind, count in kinds.items() if count] or ["0 photos"])


@lru_cache(1)
def version(index: Index) -> str:
    """The same for two indexes that hold the same files, texts and tags, so an idle update disturbs no page."""
    listing, digest = index.store.listing, blake2b(repr(index.skipped).encode(), digest_size=8)
    columns = index.entries, listing.names, listing.sha256, listing.taken, listing.text_starts
    for column in (*columns, *index.store.facts.arrays().values()):
        digest.update(np.ascontiguousarray(column).tobytes())
    # An index in memory keeps no hashes, and is made anew only when a file has changed.
    return digest.hexdigest() if index.store.folder else f"{digest.hexdigest()}-{id(index):x}"
