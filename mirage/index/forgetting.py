"""Taking files out of every automatic index. A folder's files are also in its parent's, and in other models'."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from pathlib import Path

from mirage.errors import MirageError
from mirage.index.cache import CachedIndex, cached_indexes, remove_index
from mirage.index.catalogue import Catalogue, explained, from_stored
from mirage.index.edit import remove_stored
from mirage.index.files import FileRecord, stamp_of


def forget_contents(hashes: Collection[bytes]) -> None:
    """Drop the files that had one of these hashes, and have since gone or changed."""
    for index in cached_indexes() if hashes else ():
        with suppress(MirageError):  # one that is being written, or is damaged, drops them at its own next update
            _drop(index.path, lambda path, file: file.sha256 in hashes and stamp_of(path) != file.stamp)


def forget_folder(photos: str) -> tuple[list[CachedIndex], int]:
    """Returns the indexes that were removed whole, and how many files left the others.

    An index that cannot be read may be of this folder, so it goes too.
    """
    prefix = os.path.join(os.path.realpath(photos), "")

    def is_inside(path: str, _: object = None) -> bool:
        return os.path.join(os.path.realpath(path), "").startswith(prefix)

    removed, dropped = [], 0
    for index in cached_indexes():
        if index.photos is None or is_inside(index.photos):
            remove_index(index.path)
            removed.append(index)
        else:
            dropped += _drop(index.path, is_inside)
    return removed, dropped


def _drop(folder: Path, is_unwanted: Callable[[str, FileRecord], bool]) -> int:
    with explained(folder), closing(Catalogue(folder)) as catalogue:
        root = catalogue.root() or ""
        files = [FileRecord(*row) for row in catalogue.db.execute("SELECT * FROM files")]
    unwanted = [file.path for file in files if is_unwanted(from_stored(file.path, root), file)]
    return remove_stored(folder, unwanted)[1].removed if unwanted else 0
