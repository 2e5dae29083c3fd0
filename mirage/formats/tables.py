"""Writing a table as CSV or Parquet, a batch at a time."""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from mirage.errors import InputError
from mirage.formats.files import replacing
from mirage.runtime import private
from mirage.runtime.console import printable

# With their full-width forms, and after anything blank, which a spreadsheet may trim.
_FORMULA = re.compile(r"[\s\x00\u200b\ufeff]*[=+\-@\t\r\uff1d\uff0b\uff0d\uff20]")
_BYTE_ORDER_MARK = "\ufeff".encode()  # without it, Excel reads a file in the system's own code page
_GROUP_ROWS, _GROUP_BYTES = 10_000, 2**25  # a Parquet row group ends at either


def never_a_formula(text: str) -> str:
    """``text``, after an apostrophe if a spreadsheet would run it."""
    return f"'{text}" if _FORMULA.match(text) else text


def check_table_path(path: Path | None) -> None:
    """Raise an ``InputError`` for a path that ``write_table`` could not write."""
    if path is None:
        return
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder. Name a file for the table, such as {path / 'table.csv'}.")
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"The name {path} does not say which format to write. End it in .csv or .parquet.")
    if not os.path.isdir(path.parent):
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Make it, or choose another.")
    if not os.access(path.parent, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: the folder {path.parent} is not writable. Choose another.")


def write_table(batches: Iterable[pa.RecordBatch], schema: pa.Schema, path: Path | None) -> int:
    """Write in the format that the suffix names, or CSV to stdout if there is no ``path``. Returns how many rows."""
    check_table_path(path)
    if path is None:
        return _write_csv(batches, schema, _print)
    with replacing(path) as draft, private.touch(draft).open("wb") as file:
        if path.suffix.lower() == ".parquet":
            return _write_parquet(batches, schema, file)
        file.write(_BYTE_ORDER_MARK)
        return _write_csv(batches, schema, file.write)


def _write_parquet(batches: Iterable[pa.RecordBatch], schema: pa.Schema, file: BinaryIO) -> int:
    group: list[pa.RecordBatch] = []
    rows = written = size = 0
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for batch in batches:
            group.append(batch)
            rows, size = rows + batch.num_rows, size + batch.nbytes
            if rows - written >= _GROUP_ROWS or size >= _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group, schema))
                group, written, size = [], rows, 0
        if rows > written:
            writer.write_table(pa.Table.from_batches(group, schema))
    return rows


def _write_csv(batches: Iterable[pa.RecordBatch], schema: pa.Schema, write: Callable[[bytes], object]) -> int:
    write(_csv_lines([pa.array([name]) for name in schema.names]))
    rows = 0
    for batch in batches:
        write(_csv_lines(batch.columns))
        rows += batch.num_rows
    return rows


def _csv_lines(columns: list[pa.Array]) -> bytes:
    columns = [_guarded(column) for column in columns]
    if len(columns) == 1:  # a null would be a blank line, which readers skip
        columns = [columns[0].cast(pa.string()).fill_null("")]
    lines = io.BytesIO()
    table = pa.Table.from_arrays(columns, names=[""] * len(columns))
    pyarrow.csv.write_csv(table, lines, pyarrow.csv.WriteOptions(include_header=False))
    return lines.getvalue()


def _guarded(column: pa.Array) -> pa.Array:
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    return pa.array([text and never_a_formula(text) for text in column.to_pylist()], pa.string())


def _print(lines: bytes) -> None:
    if sys.stdout.isatty():
        sys.stdout.write(printable(lines.decode()))
    elif hasattr(sys.stdout, "buffer"):  # UTF-8 with its line breaks as they are, whatever the locale
        sys.stdout.flush()
        sys.stdout.buffer.write(lines)
    else:  # a notebook's
        sys.stdout.write(lines.decode())
    sys.stdout.flush()
