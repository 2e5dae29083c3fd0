import csv
import io
import os
import sys
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from mirage.errors import InputError
from mirage.formats.tables import check_table_path, write_table

TEXT = 'Zürich, "東京"\r\nand\nmore 🙂'
TYPED = pa.record_batch(
    {
        "café": pa.array([TEXT, None]),
        "dog": pa.array([True, None]),
        "count": pa.array([-3, None]),
        "p": pa.array([0.1, None], pa.float32()),
        "x": pa.array([-2.5, None]),
        "total": pa.array([Decimal("-12.30"), None], pa.decimal128(18, 2)),
        "day": pa.array([date(2024, 6, 1), None]),
        "taken": pa.array([datetime(2024, 6, 1, 12, 30), None], pa.timestamp("ms")),
    }
)
FORMULAS = [
    f"{blank}{start}1+1"
    for blank in ("", "  ", "\n", "\u3000", "\ufeff")
    for start in "=+-@\t\r\uff1d\uff0b\uff0d\uff20"
]


def rows_of(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def test_csv_reads_back_in_three_readers(tmp_path):
    path = tmp_path / "t.CSV"
    assert write_table([TYPED, TYPED[:0], TYPED[:1]], TYPED.schema, path) == 3
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")  # by which Excel knows UTF-8
    full = [TEXT, "true", "-3", "0.1", "-2.5", "-12.30", "2024-06-01", "2024-06-01 12:30:00.000"]
    assert rows_of(path) == [TYPED.schema.names, full, [""] * 8, full]
    assert pd.read_csv(path).loc[0, ["café", "count", "total"]].tolist() == [TEXT, -3, -12.3]
    options = pyarrow.csv.ConvertOptions(column_types=TYPED.schema, strings_can_be_null=True)
    assert pyarrow.csv.read_csv(path, convert_options=options).to_pylist()[:2] == TYPED.to_pylist()
    assert sys.platform == "win32" or not path.stat().st_mode & 0o077


def test_no_text_is_a_formula_in_csv_and_none_is_changed_in_parquet(tmp_path):
    plain = ["a=b", " a", "1-2", ""]
    batch = pa.record_batch({"=name": FORMULAS + plain, "n": [-1] * (len(FORMULAS) + len(plain))})
    for name in ("t.csv", "t.Parquet"):
        write_table([batch], batch.schema, tmp_path / name)
    cells = [*(f"'{text}" for text in FORMULAS), *plain]
    assert rows_of(tmp_path / "t.csv") == [["'=name", "n"], *([cell, "-1"] for cell in cells)]
    assert pq.read_table(tmp_path / "t.Parquet").to_pylist() == batch.to_pylist()


def test_a_lone_null_is_still_a_row(tmp_path):
    batch = pa.record_batch({"n": [-1, None, 2]})
    write_table([batch], batch.schema, tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv")["n"].fillna(0).tolist() == [-1, 0, 2]


def test_parquet_keeps_types_and_gathers_small_batches(tmp_path):
    path = tmp_path / "t.parquet"
    assert write_table((TYPED for _ in range(6_000)), TYPED.schema, path) == 12_000
    file = pq.ParquetFile(path)
    assert [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)] == [10_000, 2_000]
    assert file.schema_arrow == TYPED.schema
    assert file.read()[-2:].to_pylist() == TYPED.to_pylist()


def test_a_table_without_rows_has_its_columns(tmp_path):
    for name, read in (("t.csv", pd.read_csv), ("t.parquet", pd.read_parquet)):
        assert write_table([], TYPED.schema, tmp_path / name) == 0
        assert list(read(tmp_path / name)) == TYPED.schema.names


def test_stdout_gets_each_batch_at_once_in_utf_8(monkeypatch):
    def batches():
        yield TYPED
        assert TEXT.replace('"', '""').encode() in sent.getvalue()
        yield TYPED

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BufferedWriter(sent := io.BytesIO()), "ascii"))
    assert write_table(batches(), TYPED.schema, None) == 4
    assert sent.getvalue().startswith('"café",'.encode())


@pytest.mark.parametrize("terminal", [False, True])
def test_a_terminal_is_sent_no_control_codes(monkeypatch, terminal):
    monkeypatch.setattr(sys, "stdout", out := io.StringIO())
    out.isatty = lambda: terminal
    batch = pa.record_batch({"text": ["a\x1b[2J"]})
    write_table([batch], batch.schema, None)
    assert ("\x1b" in out.getvalue()) != terminal


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_stop_leaves_the_earlier_file_and_no_draft(tmp_path, name):
    def batches():
        yield TYPED
        raise KeyboardInterrupt

    (tmp_path / name).write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_table(batches(), TYPED.schema, tmp_path / name)
    assert os.listdir(tmp_path) == [name]
    assert (tmp_path / name).read_text() == "earlier"


@pytest.mark.parametrize(
    ("name", "message"),
    [("t.xlsx", "End it in .csv or"), ("t", "End it in"), ("d.csv", "is a folder"), ("no/t.csv", "there is no folder")],
)
def test_a_path_that_cannot_be_written_is_refused(tmp_path, name, message):
    (tmp_path / "d.csv").mkdir()
    with pytest.raises(InputError, match=message):
        check_table_path(tmp_path / name)
    with pytest.raises(InputError, match=message):
        write_table([], TYPED.schema, tmp_path / name)
    assert os.listdir(tmp_path) == ["d.csv"]
