"""Tables: a page of one, or all of it as CSV."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pyarrow as pa
from pydantic_core import to_jsonable_python

from mirage.formats.tables import write_table
from mirage.results import Match
from mirage.runtime.console import printable
from mirage.server import asking, photos, schemas
from mirage.server.scope import Scope

if TYPE_CHECKING:
    from mirage.answering.tabulating import Table
    from mirage.model import MirageModel

_EVIDENCE = pa.schema(
    {
        "id": pa.string(),
        "path": pa.string(),
        "page": pa.int64(),
        "time": pa.float64(),
        "taken": pa.timestamp("s"),
        "score": pa.float64(),
    }
)


def page_of(scope: Scope, asked: schemas.TablePage) -> schemas.Table:
    with scope.library.asking() as model:
        table = _table(model, scope, asked)
        records = [one for batch in table.batches(cache=False, page=asked.rows) for one in batch.to_pylist()]
    rows = [
        schemas.Row(photo=photo, cells=to_jsonable_python({name: record[name] for name in table.own_columns}))
        for photo, record in zip(photos.listed(scope.view, [one["position"] for one in records]), records, strict=True)
    ]
    types = {name: str(table.schema.field(name).type) for name in table.own_columns}
    return schemas.Table(columns=types, rows=rows, total=table.size, notes=[*scope.notes, *table.notes])


def whole_as_csv(scope: Scope, asked: schemas.Columns) -> bytes:
    with scope.library.asking() as model:
        table = _table(model, scope, asked)
        return _csv(table.batches(cache=False), table.schema)


def evidence_as_csv(scope: Scope, asked: schemas.Question) -> bytes:
    return matches_as_csv(asking.worked_out(scope, asked).answer.evidence)


def matches_as_csv(evidence: Sequence[Match]) -> bytes:
    """A row for each, with what was read from it."""
    rows = [
        {name: getattr(match, name) for name in _EVIDENCE.names}
        | {"id": None if match.id is None else printable(match.id), "path": match.path and printable(match.path)}
        for match in evidence
    ]
    table = pa.Table.from_pylist(rows, _EVIDENCE).append_column("reply", _replies([one.reply for one in evidence]))
    table = table.drop_columns(["id"] * (table["id"].null_count == len(table)))
    return _csv(table.to_batches(), table.schema)


def _replies(replies: list[str | None]) -> pa.Array:
    """As numbers if they all are, or a refund's minus would have it taken for a formula, and made text."""
    texts = pa.array([one and printable(one) for one in replies], pa.string())
    places = max((len(one.partition(".")[2]) for one in replies if one), default=0)
    try:
        numbers = texts.cast(pa.decimal128(38, places))
    except ValueError:
        return texts
    return numbers if numbers.cast(pa.string()).equals(texts) else texts  # "007" keeps its zeros


def _table(model: MirageModel, scope: Scope, asked: schemas.Columns) -> Table:
    from mirage.answering.tabulating import Table  # imports torch

    return Table(model.pipeline, asked.columns, asked.where, {}, scope.view)


def _csv(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> bytes:
    """The very file that ``mirage table`` writes."""
    with TemporaryDirectory(prefix="mirage-") as folder:
        write_table(batches, schema, path := Path(folder, "table.csv"))
        return path.read_bytes()
