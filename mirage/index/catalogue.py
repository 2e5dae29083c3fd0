"""The SQLite catalogue. Its transactions are the index's only commit points."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mirage.errors import MirageError, NotFoundError, StorageError
from mirage.index.files import FileRecord
from mirage.media.folders import CATALOGUE_NAME

FORMAT_VERSION = 1
SET_ASIDE = -1  # the position of a file that is out of reach: left out of answers, but its tokens are kept
EXPECTED = "expected_files"  # a setting that stands only until an update has finished
_APPLICATION_ID = 0x4D495247  # "MIRG"
_BUSY_SECONDS = 60
_PROBED_FILES = 20

# A rollback journal, not WAL, which cannot be read from a read-only drive or shared over a network.
# Paths are bytes relative to the root, with "/" between parts, since file names need not be UTF-8.
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE shards (id INTEGER PRIMARY KEY, rows INTEGER NOT NULL, size INTEGER NOT NULL, digest TEXT NOT NULL);
CREATE TABLE contents (sha256 BLOB PRIMARY KEY, shard INTEGER NOT NULL, row INTEGER NOT NULL, taken TEXT) WITHOUT ROWID;
CREATE INDEX contents_by_shard ON contents (shard);
CREATE TABLE files (
    path BLOB PRIMARY KEY, position INTEGER NOT NULL, sha256 BLOB NOT NULL,
    size INTEGER NOT NULL, modified_ns INTEGER NOT NULL, changed_ns INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE skipped (position INTEGER PRIMARY KEY, path BLOB NOT NULL, reason TEXT NOT NULL);
"""


class UnusableCatalogue(StorageError):
    """Damaged, or of another format version."""


def is_index(folder: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.join(folder, CATALOGUE_NAME))


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn a failure of the disk or of SQLite into an error that says what to do."""
    try:
        yield
    except MirageError:
        raise
    except (OSError, sqlite3.OperationalError) as error:
        raise StorageError(
            f"Cannot use the index at {folder}: {error}. Check that the disk has free space and is writable, "
            "then run again. What was stored before is intact."
        ) from error
    except sqlite3.DatabaseError as error:
        raise UnusableCatalogue(
            f"The catalogue of the index at {folder} is damaged: {error}. "
            "Restore it from a backup, or delete that folder and index the photos again."
        ) from error


class Catalogue:
    def __init__(self, folder: Path) -> None:
        if not is_index(folder):
            raise NotFoundError(f"There is no index at {folder}. Make one with `mirage index PHOTOS --out {folder}`.")
        self.folder = folder
        self.db = sqlite3.connect(folder / CATALOGUE_NAME, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            self._check_format()
            self.db.execute("PRAGMA synchronous = EXTRA")  # the journal's removal is the commit, so sync that too
            self.db.execute("PRAGMA fullfsync = ON")
            self.db.execute("PRAGMA cache_size = -10000")  # in kB: holds the contents of 100,000 files, read at random
        except BaseException:
            self.close()
            raise

    @staticmethod
    def create(file: Path, fingerprint: str) -> None:
        file.unlink(missing_ok=True)
        with closing(sqlite3.connect(file)) as db:
            db.executescript("PRAGMA journal_mode = MEMORY;" + _SCHEMA)
            with db:
                db.execute("INSERT INTO settings VALUES ('fingerprint', ?)", [fingerprint.encode()])

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[sqlite3.Connection]:
        self.db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield self.db
            self.db.execute("COMMIT")
        finally:
            if self.db.in_transaction:
                self.db.execute("ROLLBACK")

    def file(self, path: bytes) -> FileRecord | None:
        row = self.db.execute("SELECT * FROM files WHERE path = ?", [path]).fetchone()
        return FileRecord(*row) if row else None

    def get(self, name: str) -> str | None:
        row = self.db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
        return None if row is None else os.fsdecode(row[0])

    def set(self, name: str, value: str) -> None:
        self.db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", [name, os.fsencode(value)])

    def set_root(self, root: str) -> None:
        self.set("root", root)
        self.set("root_from_index", os.fsdecode(to_stored(os.path.realpath(root), os.path.realpath(self.folder))))

    def root(self) -> str | None:
        """Where the photos are: at their old place, or at the same place beside the index if both have moved."""
        recorded, relative = self.get("root"), self.get("root_from_index")
        if recorded is None or relative is None:
            return None
        beside = from_stored(os.fsencode(relative), os.path.realpath(self.folder))
        if beside == os.path.realpath(recorded):
            return recorded
        probes = self.db.execute("SELECT path, size FROM files LIMIT ?", [_PROBED_FILES]).fetchall()
        there, here = (sum(_size(from_stored(path, at)) == size for path, size in probes) for at in (recorded, beside))
        return beside if here and here >= there else recorded

    def _check_format(self) -> None:
        application, version = (
            self.db.execute(f"PRAGMA {n}").fetchone()[0] for n in ("application_id", "user_version")
        )
        if application != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it is not a mirage catalogue")
        if version != FORMAT_VERSION:
            raise UnusableCatalogue(
                f"The index at {self.folder} has format {version}, and this release reads format {FORMAT_VERSION}. "
                "Upgrade mirage-rag."
            )


def to_stored(path: str, root: str) -> bytes:
    prefix = os.path.join(root, "")
    try:
        relative = path[len(prefix) :] if path.startswith(prefix) else os.path.relpath(path, root)
    except ValueError:  # on another Windows drive
        relative = path
    return os.fsencode(relative.replace(os.sep, "/"))


def from_stored(path: bytes, root: str) -> str:
    name = os.fsdecode(path)
    if os.sep == "/" and root != "/" and name[0] not in "./":  # nearly always, and several times as fast
        return f"{root}/{name}"
    return os.path.normpath(os.path.join(root, name))


def _size(path: str) -> int | None:
    return os.path.getsize(path) if os.path.isfile(path) else None
