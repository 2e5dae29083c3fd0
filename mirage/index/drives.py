"""Telling a deleted file from one whose drive is unplugged."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from functools import cache

from mirage.index.catalogue import Catalogue, from_stored
from mirage.index.schema import MOUNTS


def record_mounts(catalogue: Catalogue, paths: Iterable[str]) -> None:
    """Note each folder at which another drive begins, on the way to these files. Those that are unplugged stay."""
    device, folders = cache(_device), set()
    for folder in set(map(os.path.dirname, paths)):
        while folder not in folders:
            folders.add(folder)
            folder = os.path.dirname(folder)
    mounts = {folder for folder in folders if device(folder) != device(os.path.dirname(folder))}
    catalogue.set(MOUNTS, json.dumps(sorted(mounts | set(_unplugged(catalogue)))))


def on_unplugged_drives(catalogue: Catalogue, missing: Iterable[bytes], root: str) -> set[bytes]:
    prefixes = tuple(os.path.join(folder, "") for folder in _unplugged(catalogue))
    return {path for path in missing if from_stored(path, root).startswith(prefixes)}


def worth_waiting_for(catalogue: Catalogue, missing: list[bytes], root: str) -> set[bytes]:
    """Those on an unplugged drive; and those whose own folders are gone or empty, as after a move.

    The latter may as well have been deleted, so none of them waits that has text.
    """
    has_files, with_text = cache(_has_files), "SELECT path FROM files JOIN contents USING (sha256) WHERE text != ''"
    written = {path for (path,) in catalogue.db.execute(with_text)} if missing and catalogue.version > 1 else set()
    moved = {path for path in missing if not has_files(os.path.dirname(from_stored(path, root)))}
    return on_unplugged_drives(catalogue, missing, root) | (moved - written)


def _unplugged(catalogue: Catalogue) -> list[str]:
    mounts = json.loads(catalogue.get(MOUNTS) or "[]")
    return [one for one in mounts if _device(one) in (None, _device(os.path.dirname(one))) and not _has_files(one)]


def _device(folder: str) -> int | None:
    try:
        return os.stat(folder).st_dev
    except OSError:
        return None


def _has_files(folder: str) -> bool:
    try:
        return any(name[0] != "." for name in os.listdir(folder))
    except OSError:
        return False
