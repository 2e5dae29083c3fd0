"""What a reader has said of each image, kept beside the index. It is only a cache, so no fault of its own is raised."""

from __future__ import annotations

import hashlib
import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xxhash

from mirage.errors import MirageError
from mirage.index.catalogue import DAMAGE, Catalogue, existing, explained, is_index
from mirage.runtime import private
from mirage.runtime.console import warn_once

if TYPE_CHECKING:  # these import torch, which `mirage cache` can do without
    from mirage.index.listing import Listing
    from mirage.index.view import Index

READINGS_NAME = "readings.sqlite"
READINGS_FILES = (READINGS_NAME, f"{READINGS_NAME}-journal")
VERSION = 1
_TABLE = "CREATE TABLE replies (key BLOB PRIMARY KEY, reply BLOB NOT NULL, checksum BLOB NOT NULL) WITHOUT ROWID"
_FAULTS = (OSError, sqlite3.Error, UnicodeDecodeError, MirageError)  # SQLite's messages can quote altered bytes
_BUSY_SECONDS, _PURGE_SECONDS = 2.0, 10.0  # a purge that gives up costs every reply, so it waits longer
_KEYS_PER_QUERY = 500  # the file is free for others between queries
_MEMORY_BYTES, _ENTRY_BYTES = 2**26, 250  # for one store; and what an entry takes beside its reply
_memory_lock = threading.Lock()


class Readings:
    """One reader's replies. For an index in memory, they live only as long as its store."""

    def __init__(self, index: Index, reader: str) -> None:
        self._index, self._store, self._reader = index, index.store, reader
        self._folder = index.store.folder

    def get(self, rows: Sequence[int], question: str) -> dict[int, Any]:
        """The replies that are kept, by row."""
        keys = self._keys(rows, question)
        found = _load(self._folder, keys) if self._folder else {}
        replies = (self._store.replies.get(key) or found.get(key) for key in keys)
        return {int(row): json.loads(reply) for row, reply in zip(rows, replies, strict=True) if reply}

    def put(self, row: int, question: str, reply: Any) -> None:
        """``reply`` is any JSON value. It is on disk when this returns, if the disk will have it."""
        (key,), encoded, store = self._keys([row], question), json.dumps(reply).encode(), self._store
        saved = self._folder is not None and _save(self._folder, key, encoded)
        with _memory_lock:
            if earlier := store.replies.pop(key, None):
                store.replies_size -= _ENTRY_BYTES + len(earlier)
            if not saved:
                store.replies[key] = encoded
                store.replies_size += _ENTRY_BYTES + len(encoded)
            while store.replies_size > _MEMORY_BYTES:
                store.replies_size -= _ENTRY_BYTES + len(store.replies.popitem(last=False)[1])

    def _keys(self, rows: Sequence[int], question: str) -> list[bytes]:
        """The file's hash, the part, and a hash of who was asked what."""
        asked = hashlib.sha256(json.dumps([self._reader, question]).encode()).digest()[:16]
        listing, entries = self._store.listing, self._index.entries[list(rows)]
        if self._store.folder is None:  # it has no hashes, but copies share a slot
            return [slot.to_bytes(8) + asked for slot in self._index.slots[list(rows)].tolist()]
        pictures = zip(listing.sha256[entries], listing.part[entries].tolist(), strict=True)
        return [sha256.tobytes() + part.to_bytes(4) + asked for sha256, part in pictures]


def purge_readings(folder: Path, listing: Listing) -> None:
    """Erase the replies about all that is not in ``listing``, once the catalogue has let it go."""
    if not any((folder / name).exists() for name in READINGS_FILES):
        return
    try:
        with _opened(folder, _PURGE_SECONDS) as db:
            db.create_function("is_held", 1, set(map(bytes, listing.sha256)).__contains__)
            _begin(db)
            db.execute("DELETE FROM replies WHERE NOT is_held(substr(key, 1, 32))")
            db.execute("COMMIT")
            db.execute("VACUUM")  # for the same reason as ``Catalogue.scrub``
    except _FAULTS:
        discard_readings(folder)


def discard_readings(folder: Path) -> None:
    for name in READINGS_FILES:
        try:
            (folder / name).unlink(missing_ok=True)
        except OSError as error:
            warn_once(f"Cannot delete {folder / name}: {error.strerror}. It may tell of removed photos, so delete it.")


def _load(folder: Path, keys: list[bytes]) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}
    with suppress(*_FAULTS), _opened(folder, _BUSY_SECONDS) as db:
        for start in range(0, len(keys) if _version(db) == VERSION else 0, _KEYS_PER_QUERY):
            some = keys[start : start + _KEYS_PER_QUERY]
            query = f"SELECT key, reply, checksum FROM replies WHERE key IN ({','.join('?' * len(some))})"
            for key, reply, checksum in db.execute(query, some).fetchall():
                # SQLite does not notice an altered value.
                if isinstance(key, bytes) and isinstance(reply, bytes) and checksum == _checksum(key, reply):
                    found[key] = reply
    return found


def _save(folder: Path, key: bytes, reply: bytes, *, mend: bool = True) -> bool:
    try:
        if is_index(folder) and not (folder / READINGS_NAME).exists():
            private.inherit(private.touch(folder / READINGS_NAME))
        with _opened(folder, _BUSY_SECONDS) as db:
            _begin(db)
            # Asked under the lock: a removal has either been committed, or its purge is still to come.
            with explained(folder), closing(Catalogue(folder)) as catalogue:
                if not catalogue.db.execute("SELECT 1 FROM contents WHERE sha256 = ?", [key[:32]]).fetchone():
                    return False
            db.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", [key, reply, _checksum(key, reply)])
            db.execute("COMMIT")
    except _FAULTS as error:
        if mend and (isinstance(error, UnicodeDecodeError) or getattr(error, "sqlite_errorcode", 0) & 0xFF in DAMAGE):
            discard_readings(folder)
            return _save(folder, key, reply, mend=False)
        return False
    return True


@contextmanager
def _opened(folder: Path, patience: float) -> Iterator[sqlite3.Connection]:
    """Creates no file. Each call has its own connection, so any thread may call, and the file may go between calls."""
    address = existing(folder / READINGS_NAME)
    with closing(sqlite3.connect(address, timeout=patience, isolation_level=None, uri=True)) as db:
        db.execute("PRAGMA secure_delete = ON")
        yield db


def _begin(db: sqlite3.Connection) -> None:
    """Take the lock for writing, and give a new file its table."""
    db.execute("BEGIN IMMEDIATE")
    if not (version := _version(db)):
        db.execute(_TABLE)
        db.execute(f"PRAGMA user_version = {VERSION}")
    elif version != VERSION:
        raise sqlite3.NotSupportedError(f"The readings have format {version}.")


def _version(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def _checksum(key: bytes, reply: bytes) -> bytes:
    return xxhash.xxh3_64_digest(key + reply)
