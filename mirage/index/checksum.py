"""A checksum of the whole catalogue that every transaction keeps true. SQLite's own check passes a changed value.

It is a sum over rows, so a transaction pays only for the rows that it writes.
"""

from __future__ import annotations

import sqlite3

import xxhash

from mirage.index.schema import CHECKSUM, TABLES

_MODULUS = 2**64


def compute(db: sqlite3.Connection) -> int:
    layout = *db.execute("PRAGMA user_version"), *db.execute("SELECT sql FROM sqlite_master ORDER BY name")
    rows = sum(_hash(table, *row) for table in _tables(db) for row in db.execute(f"SELECT * FROM {table}"))
    return (_hash("", *layout) + rows) % _MODULUS


def stored(db: sqlite3.Connection) -> int | None:
    row = db.execute("SELECT value FROM settings WHERE name = ? AND typeof(value) = 'blob'", [CHECKSUM]).fetchone()
    return int.from_bytes(row[0]) if row else None


def store(db: sqlite3.Connection, checksum: int) -> None:
    db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", [CHECKSUM, (checksum % _MODULUS).to_bytes(8)])


class Tracker:
    """Adds up what one connection's writes do to the checksum, through triggers that only this connection has."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.change = 0
        db.create_function("track", -1, self._track)
        db.execute("PRAGMA recursive_triggers = ON")  # or the row that a REPLACE deletes would fire none
        for table in _tables(db):
            columns = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})")]
            gone, come = (
                f"SELECT track({sign}, '{table}', {', '.join(f'{row}.{name}' for name in columns)});"
                for sign, row in ((-1, "OLD"), (1, "NEW"))
            )
            for event, steps in {"INSERT": come, "DELETE": gone, "UPDATE": gone + come}.items():
                db.execute(f"CREATE TEMP TRIGGER {table}_{event} AFTER {event} ON main.{table} BEGIN {steps} END")

    def _track(self, sign: int, table: str, *row: object) -> None:
        self.change += sign * _hash(table, *row)


def _tables(db: sqlite3.Connection) -> list[str]:
    """An earlier format has fewer."""
    return [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'") if name in TABLES]


def _hash(table: str, *row: object) -> int:
    if (table, row[0]) == ("settings", CHECKSUM):
        return 0
    # Not `repr`, whose text depends on the Unicode tables of each Python.
    return xxhash.xxh3_64_intdigest(ascii((table, *row)).encode())
