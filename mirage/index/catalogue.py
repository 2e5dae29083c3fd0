"""The SQLite catalogue. Its transactions are the index's only commit points."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from mirage.errors import MirageError, NotFoundError, StorageError
from mirage.index import checksum
from mirage.index.files import FileRecord
from mirage.index.listing import About
from mirage.index.schema import APPLICATION_ID, EXPECTED, FORMAT_VERSION, MIGRATIONS, SCHEMA, TRANSCRIBED
from mirage.media.folders import CATALOGUE_NAME
from mirage.runtime import private

SHARDS_FOLDER = "shards"
SET_ASIDE = -1  # the position of a file that is out of reach: left out of answers, but its tokens are kept
_BUSY_SECONDS = 60
_PROBED_FILES = 20
DAMAGE = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)  # the first, as for an altered schema


class UnusableCatalogue(StorageError):
    """Damaged, or of another format version."""


class NewerCatalogue(UnusableCatalogue):
    pass


def damaged(folder: Path, problem: object) -> UnusableCatalogue:
    return UnusableCatalogue(
        f"The catalogue of the index at {folder} is damaged: {problem}. "
        f"Run `mirage index PHOTOS --out {folder}` to mend it."
    )


class Shard(NamedTuple):
    """A row of the catalogue's ``shards`` table."""

    id: int
    rows: int
    size: int
    digest: str
    basis: int = 0
    """How many images the index held when the basis of this shard's sketch was fitted. 0 if it has no sketch."""

    def file(self, index: Path) -> Path:
        return index / SHARDS_FOLDER / f"{self.id:016x}.safetensors"


class Place(NamedTuple):
    """Where the photos were, and what to know them by."""

    root: str
    from_index: str
    probes: list[tuple[str, int]]
    """A few files' stored paths and sizes."""

    def locate(self, folder: Path) -> str | None:
        """At their old place, or at the same place beside the index at ``folder`` if both have moved."""
        if not self.root:
            return None
        beside = from_stored(os.fsencode(self.from_index), os.path.realpath(folder))
        if beside == os.path.realpath(self.root):
            return self.root
        there, here = (
            sum(_size(from_stored(os.fsencode(path), at)) == size for path, size in self.probes)
            for at in (self.root, beside)
        )
        return beside if here and here >= there else self.root


def is_index(folder: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.join(folder, CATALOGUE_NAME))


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn a failure of the disk or of SQLite into an error that says what to do."""
    try:
        yield
    except MirageError:
        raise
    except (OSError, sqlite3.DatabaseError) as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        if isinstance(error, OSError) or (isinstance(error, sqlite3.OperationalError) and code not in DAMAGE):
            raise StorageError(
                f"Cannot use the index at {folder}: {error}. Check that the disk has free space and is writable, "
                "then run again. What was stored before is intact."
            ) from error
        raise damaged(folder, error) from error
    except UnicodeDecodeError as error:  # SQLite's message quotes the altered bytes
        raise damaged(folder, "its schema has been altered") from error


class Catalogue:
    def __init__(self, folder: Path, name: str = CATALOGUE_NAME) -> None:
        if not os.path.isfile(folder / name):
            raise NotFoundError(f"There is no index at {folder}. Make one with `mirage index PHOTOS --out {folder}`.")
        self.folder = folder
        self._tracker: checksum.Tracker | None = None
        self.db = sqlite3.connect(folder / name, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            self._check_format()
            self.db.execute("PRAGMA synchronous = EXTRA")  # the journal's removal is the commit, so sync that too
            self.db.execute("PRAGMA fullfsync = ON")
            self.db.execute("PRAGMA secure_delete = ON")
            self.db.execute("PRAGMA cache_size = -10000")  # in kB: holds the contents of 100,000 files, read at random
        except BaseException:
            self.close()
            raise

    @staticmethod
    def create(file: Path, fingerprint: str) -> None:
        file.unlink(missing_ok=True)
        private.inherit(private.touch(file))
        with closing(sqlite3.connect(file)) as db:
            db.executescript("PRAGMA journal_mode = MEMORY;" + SCHEMA)
            with db:
                db.executemany(
                    "INSERT INTO settings VALUES (?, ?)", [("fingerprint", fingerprint.encode()), (EXPECTED, b"0")]
                )
                checksum.store(db, checksum.compute(db))

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[sqlite3.Connection]:
        if write and self._tracker is None and self.version == FORMAT_VERSION:
            self._tracker = checksum.Tracker(self.db)
        self.db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield self.db
            if self._tracker and self._tracker.change:
                checksum.store(self.db, (checksum.stored(self.db) or 0) + self._tracker.change)
            self.db.execute("COMMIT")
        finally:
            if self._tracker:
                self._tracker.change = 0
            if self.db.in_transaction:
                self.db.execute("ROLLBACK")

    def file(self, path: bytes) -> FileRecord | None:
        row = self.db.execute("SELECT * FROM files WHERE path = ?", [path]).fetchone()
        return FileRecord(*row) if row else None

    def paths(self) -> dict[bytes, str]:
        """Of every file, skipped ones too: the path as stored, and where that is now."""
        root, listed = self.root() or "", self.db.execute("SELECT path FROM files UNION SELECT path FROM skipped")
        return {name: from_stored(name, root) for (name,) in listed}

    def put_files(self, records: Iterable[tuple]) -> None:
        """Within a transaction, as is all that writes."""
        self.db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", records)

    def put_facts(self, rows: Iterable[tuple]) -> None:
        """Each is a path, and then the fields of ``FactRow``."""
        self.db.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?, ?, ?, ?, ?)", rows)

    def put_records(self, rows: Iterable[tuple]) -> None:
        self.db.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", rows)

    def contents(self, sha256: bytes) -> list[tuple[int, int, About]]:
        """The shard and the row of each of a file's pictures, in order."""
        rows = self.db.execute("SELECT * FROM contents WHERE sha256 = ? ORDER BY part", [sha256])
        return [(shard, row, About(*about)) for _, shard, row, *about in rows]

    @property
    def end(self) -> int:
        """The position after the last file's, skipped ones counted."""
        query = "SELECT max(position) FROM (SELECT position FROM files UNION ALL SELECT position FROM skipped)"
        return 0 if (last := self.db.execute(query).fetchone()[0]) is None else last + 1

    @property
    def holds_records(self) -> bool:
        return not self.get("root") and self.end > 0

    def put_contents(self, rows: Iterable[tuple]) -> None:
        """Each is a hash, a shard, a row, and then the fields of ``About``."""
        self.db.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self.unset(TRANSCRIBED)

    def shards(self) -> list[Shard]:
        return [Shard(*row) for row in self.db.execute("SELECT * FROM shards ORDER BY id")]

    def expected(self) -> int | None:
        """How many files an unfinished update meant the index to hold."""
        count = self.get(EXPECTED)
        return int(count) if count and count.isdecimal() else None

    def expect(self, files: int) -> None:
        self.set(EXPECTED, str(files))

    def get(self, name: str) -> str | None:
        row = self.db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
        if row is not None and not isinstance(row[0], bytes):
            raise damaged(self.folder, f"its setting {name!r} has been altered")
        return None if row is None else os.fsdecode(row[0])

    def set(self, name: str, value: str) -> None:
        self.db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", [name, os.fsencode(value)])

    def unset(self, name: str) -> None:
        self.db.execute("DELETE FROM settings WHERE name = ?", [name])

    def set_root(self, root: str) -> None:
        self.set("root", root)
        self.set("root_from_index", os.fsdecode(to_stored(os.path.realpath(root), os.path.realpath(self.folder))))

    def place(self) -> Place:
        probes = self.db.execute("SELECT path, size FROM files ORDER BY path LIMIT ?", [_PROBED_FILES])
        sizes = [(os.fsdecode(path), size) for path, size in probes]
        return Place(self.get("root") or "", self.get("root_from_index") or ".", sizes)

    def root(self) -> str | None:
        return self.place().locate(self.folder)

    @property
    def version(self) -> int:
        return self.db.execute("PRAGMA user_version").fetchone()[0]

    def upgrade(self) -> None:
        """To today's format, in one transaction."""
        self.scrub()
        with self.transaction() as db:
            for version in range(self.version, FORMAT_VERSION):
                for statement in MIGRATIONS[version]:
                    db.execute(statement)
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            checksum.store(db, checksum.compute(db))

    def scrub(self) -> None:
        """Write the file afresh. Even with ``secure_delete``, SQLite leaves copies of rows that it has moved."""
        self.db.execute("VACUUM")

    def verify(self) -> bool:
        """Raise if it is damaged. Returns whether a checksum showed that it is not; formats before 3 have none."""
        if self.db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise damaged(self.folder, "it fails SQLite's own check")
        if (stored := checksum.stored(self.db)) is None and self.version < 3:
            return False
        if stored != checksum.compute(self.db):
            raise damaged(self.folder, "it no longer matches its checksum")
        return True

    def check_writable(self) -> None:
        """An altered header can make SQLite refuse to write a file that the system would let it."""
        try:
            with self.transaction():
                pass
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_READONLY and os.access(self.folder / CATALOGUE_NAME, os.W_OK):
                raise damaged(self.folder, error) from error
            raise

    def _check_format(self) -> None:
        if self.db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID or self.version < 1:
            raise damaged(self.folder, "it is not a mirage catalogue")
        if self.version > FORMAT_VERSION:
            raise NewerCatalogue(
                f"The index at {self.folder} has format {self.version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade mirage-rag."
            )


def existing(file: Path) -> str:
    """The address at which SQLite opens this file, and does not create it."""
    return f"file:{quote(os.fsencode(file), safe='')}?mode=rw"


def key_of(record_id: str | int) -> bytes:
    return json.dumps(record_id).encode()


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
