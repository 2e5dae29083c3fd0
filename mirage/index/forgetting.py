"""Taking files out of every automatic index. A folder's files are also in its parent's, and in other models'."""

from __future__ import annotations

import os
from collections.abc import Set
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from mirage.errors import MirageError
from mirage.index.cache import CachedIndex, cached_indexes, remove_index
from mirage.index.catalogue import Catalogue, explained, from_stored
from mirage.index.drives import worth_waiting_for
from mirage.index.edit import remove_stored
from mirage.index.files import FileRecord, stamp_of


def forget_deleted(photos: str, held: Set[bytes] = frozenset(), dropped: Set[bytes] = frozenset()) -> None:
    """Erase the files in the folder ``photos`` that have gone or changed, unless their hashes are still ``held``.

    Hashes that were ``dropped`` are looked for everywhere, since the folder may have had another name.
    """
    inside = _Inside(photos)
    for index in cached_indexes():
        # One that is being written, or is damaged, drops them at its own next update.
        with suppress(MirageError), explained(index.path):
            with closing(Catalogue(index.path)) as catalogue:
                root = catalogue.root() or ""
                files = (FileRecord(*row) for row in catalogue.db.execute("SELECT * FROM files").fetchall())
                others = ((file, from_stored(file.path, root)) for file in files if file.sha256 not in held)
                stamps = {file: stamp_of(path) for file, path in others if file.sha256 in dropped or inside(path)}
                missing = [file.path for file, now in stamps.items() if now is None and file.sha256 not in dropped]
                waiting = worth_waiting_for(catalogue, missing, root)
            if gone := [file.path for file, now in stamps.items() if now != file.stamp and file.path not in waiting]:
                remove_stored(index.path, gone)


def forget_folder(photos: str) -> tuple[list[CachedIndex], int]:
    """Returns the indexes that were removed whole, and how many files left the others."""
    inside, removed, dropped = _Inside(photos), [], 0
    for index in cached_indexes():
        with suppress(MirageError):  # one that is damaged may hold them too, so it goes whole
            if index.photos is not None and not inside(os.path.join(index.photos, "")):
                dropped += _drop_inside(index.path, inside)
                continue
        remove_index(index.path)
        removed.append(index)
    return removed, dropped


class _Inside:
    """Whether a path lies in a folder, by its name or through links."""

    def __init__(self, folder: str) -> None:
        self._prefixes = tuple(os.path.join(one, "") for one in (folder, os.path.realpath(folder)))
        self._resolved = cache(os.path.realpath)

    def __call__(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return any(one.startswith(self._prefixes) for one in (path, os.path.join(self._resolved(folder), name)))


def _drop_inside(folder: Path, inside: _Inside) -> int:
    with explained(folder), closing(Catalogue(folder)) as catalogue:
        paths = catalogue.paths()
    names = [name for name, path in paths.items() if inside(path) or inside(os.path.realpath(path))]
    return remove_stored(folder, names)[1].removed if names else 0
