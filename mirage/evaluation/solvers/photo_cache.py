"""Doing a model's work on each photo once, however many haystacks, processes and runs it is in."""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import filelock

from mirage.runtime import private
from mirage.runtime.console import progress

_FORMAT_VERSION = 1  # part of the folder's name, so that another version's cache is simply not found
_CHUNK = 32


class PhotoCache:
    """``compute`` gives some bytes for each of a few files. ``identity`` holds, as JSON, whatever shapes them."""

    def __init__(self, cache: Path, label: str, identity: object, compute: Callable[[list[str]], list[bytes]]) -> None:
        digest = hashlib.sha256(json.dumps(identity, default=str).encode()).hexdigest()[:16]
        self._folder = cache / f"{label}-v{_FORMAT_VERSION}-{digest}"
        self._label, self._compute = label, compute
        self._values: dict[str, bytes] = {}

    def get(self, files: Sequence[str]) -> list[bytes]:
        if wanted := [file for file in dict.fromkeys(files) if file not in self._values]:
            self._fill(wanted)
        return [self._values[file] for file in files]

    def _fill(self, files: list[str]) -> None:
        private.make_folder(self._folder)
        database = sqlite3.connect(self._folder / "photos.sqlite", timeout=600)
        with closing(database), progress(self._label.capitalize(), len(files)) as bar:
            database.execute("CREATE TABLE IF NOT EXISTS photos (key BLOB PRIMARY KEY, value BLOB NOT NULL)")
            # Shards share out the chunks: each first takes those that are free, then waits for the rest.
            for timeout in (0, -1):
                for start in range(0, len(files), _CHUNK):
                    chunk = files[start : start + _CHUNK]
                    if chunk[0] not in self._values:
                        with suppress(filelock.Timeout), filelock.FileLock(self._folder / f"{start}.lock", timeout):
                            self._fill_chunk(database, chunk)
                            bar.update(len(chunk))

    def _fill_chunk(self, database: sqlite3.Connection, files: list[str]) -> None:
        keys = {file: _key(file) for file in files}
        select = f"SELECT key, value FROM photos WHERE key IN ({','.join('?' * len(keys))})"
        known = dict(database.execute(select, list(keys.values())))
        if missing := [file for file, key in keys.items() if key not in known]:
            fresh = {keys[file]: value for file, value in zip(missing, self._compute(missing), strict=True)}
            with database:
                database.executemany("INSERT OR IGNORE INTO photos VALUES (?, ?)", fresh.items())
            known |= fresh
        self._values |= {file: known[key] for file, key in keys.items()}


def model_identity(folder: Path) -> list[object]:
    """Changes when a model's files do."""
    return [_key(str(path)).hex() for path in sorted(folder.iterdir()) if path.is_file()]


def _key(file: str) -> bytes:
    status = os.stat(file)
    return os.fsencode(f"{file} {status.st_size} {status.st_mtime_ns}")
