"""Copies of the images that were given as no file, kept beside the index for the reader and for thumbnails."""

from __future__ import annotations

import io
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

import numpy as np
import xxhash

from mirage.index.catalogue import DAMAGE, existing
from mirage.index.listing import Listing
from mirage.media.decode import ImageInput, read_image
from mirage.media.unreadable import UnreadableImage
from mirage.runtime import private
from mirage.runtime.console import say

PICTURES_NAME = "pictures.sqlite"
_AS_IT_CAME = 2**18  # bytes. A larger image is reduced to what the detail reader can use
_SIDE = 1024
_SCHEMA = """PRAGMA auto_vacuum = FULL; PRAGMA secure_delete = ON; PRAGMA user_version = 1;
CREATE TABLE IF NOT EXISTS pictures (sha256 BLOB PRIMARY KEY, checksum BLOB NOT NULL, content BLOB NOT NULL);"""


def copy_of(source: ImageInput) -> bytes:
    if isinstance(source, bytes) and len(source) <= _AS_IT_CAME:
        return source
    picture, copy = read_image(source, min_side=_SIDE), io.BytesIO()
    picture.thumbnail((_SIDE, _SIDE))
    picture.save(copy, "JPEG", quality=90)
    return copy.getvalue()


def keep_pictures(folder: Path, copies: Mapping[bytes, bytes]) -> None:
    """By hash. They are on disk when this returns."""
    if copies:
        rows = [(sha256, xxhash.xxh3_64_digest(copy), copy) for sha256, copy in copies.items()]
        _write(folder, lambda db: db.executemany("INSERT OR REPLACE INTO pictures VALUES (?, ?, ?)", rows))


def kept_picture(folder: Path, sha256: bytes) -> bytes:
    try:
        with closing(_opened(folder)) as db:
            row = db.execute("SELECT checksum, content FROM pictures WHERE sha256 = ?", [sha256]).fetchone()
    except sqlite3.Error:
        row = None
    if row is None or not isinstance(row[1], bytes) or row[0] != xxhash.xxh3_64_digest(row[1]):
        raise UnreadableImage("the index's copy of it is gone or damaged; index that record again")
    return row[1]


def purge_pictures(folder: Path, listing: Listing) -> None:
    """Erase those of all that is not in ``listing``, or is there only as a file."""

    def purge(db: sqlite3.Connection) -> None:
        db.create_function("is_held", 1, set(map(bytes, listing.sha256[np.diff(listing.starts) == 0])).__contains__)
        db.execute("DELETE FROM pictures WHERE NOT is_held(sha256)")

    if (folder / PICTURES_NAME).exists():
        _write(folder, purge)


def _write(folder: Path, change: Callable[[sqlite3.Connection], object], *, mend: bool = True) -> None:
    """A damaged file is started again, since its records' tokens are still good."""
    private.inherit(private.touch(folder / PICTURES_NAME))
    try:
        with closing(_opened(folder)) as db, db:
            db.executescript(_SCHEMA)
            change(db)
    except sqlite3.DatabaseError as error:
        if not mend or getattr(error, "sqlite_errorcode", 0) & 0xFF not in DAMAGE:
            raise
        say(f"{folder / PICTURES_NAME} was damaged. Index the records again, for a reader to see their images.")
        (folder / PICTURES_NAME).unlink()
        _write(folder, change, mend=False)


def _opened(folder: Path) -> sqlite3.Connection:
    return sqlite3.connect(existing(folder / PICTURES_NAME), timeout=60, uri=True)
