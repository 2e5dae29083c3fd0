"""The indexes that are kept automatically, one per folder and model, in the user's cache folder."""

from __future__ import annotations

import hashlib
import os
import shutil
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from mirage.errors import NotFoundError, StorageError
from mirage.index.catalogue import SHARDS_FOLDER, Catalogue, explained, is_index
from mirage.index.lock import locked
from mirage.index.readings import discard_readings
from mirage.media.folders import CATALOGUE_NAME
from mirage.media.inputs import absolute


@dataclass(frozen=True)
class CachedIndex:
    path: Path
    photos: str | None
    """None if the catalogue cannot be read."""
    images: int
    size: int


def cache_folder() -> Path:
    return Path(absolute(os.environ.get("MIRAGE_CACHE_DIR") or platformdirs.user_cache_dir("mirage-rag"))) / "indexes"


def cache_path(photos: str, model_name: str) -> Path:
    """Keyed by the model's name, not its weights: an upgrade replaces its own index, and another model spares it."""
    key = hashlib.sha256(os.fsencode(f"{os.path.realpath(photos)}\0{model_name}"))
    return cache_folder() / key.hexdigest()[:16]


def cached_indexes() -> list[CachedIndex]:
    found = []
    for folder in sorted(one for one in cache_folder().glob("*") if is_index(one) or is_orphaned(one)):
        try:
            with explained(folder), closing(Catalogue(folder)) as catalogue:
                photos, images = catalogue.get("root"), catalogue.db.execute("SELECT count(*) FROM files").fetchone()[0]
        except (StorageError, NotFoundError):
            photos, images = None, 0
        found.append(CachedIndex(folder, photos, images, size_on_disk(folder)))
    return found


def is_orphaned(folder: Path) -> bool:
    """Whether its shards have lost their catalogue, as when a cleaning program deletes databases."""
    return (folder / SHARDS_FOLDER).is_dir() and not is_index(folder)


def size_on_disk(folder: Path) -> int:
    size = 0
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):  # a journal comes and goes
            size += file.stat().st_size if file.is_file() else 0
    return size


def remove_index(folder: Path) -> None:
    """Delete an index, unless it is being written. The catalogue goes last, so a kill leaves no stray shards."""
    with explained(folder):
        with locked(folder, wait=False):
            discard_readings(folder)
            for child in folder.iterdir():
                if child.is_dir():
                    shutil.rmtree(child)
            (folder / CATALOGUE_NAME).unlink(missing_ok=True)
        shutil.rmtree(folder)
