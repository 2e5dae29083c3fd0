"""``table``: a row for each image, and a typed column for each phrase or question."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from mirage.answering.binding import bind
from mirage.answering.collection import IndexCollection
from mirage.answering.examples import Examples
from mirage.answering.executor.scanning import scanned
from mirage.answering.executor.values import NAMED_COLOURS, Values
from mirage.answering.inference.cells import Cell
from mirage.answering.inference.finding import Fits
from mirage.answering.pipeline import Pipeline
from mirage.answering.reading import Readers
from mirage.answering.receipts import receipts_in
from mirage.answering.request import Request
from mirage.errors import InputError, check_text
from mirage.index import build
from mirage.index.originals import lost_originals
from mirage.index.view import Index
from mirage.media.inputs import Inputs
from mirage.media.skipped import say_left_out
from mirage.plans import language as lang
from mirage.plans.aggregates import Aggregate
from mirage.plans.editing import picked
from mirage.query.query import Query
from mirage.results.values import spell
from mirage.runtime.console import plural, printable

MAX_COLUMNS = 100
_BATCH = 16  # rows. So many originals stay open, and encoded by the reader, from one column to the next
_FILE = {"path": pa.string(), "position": pa.int64(), "page": pa.int64(), "time": pa.float64()}
_FILE |= {"taken": pa.timestamp("s")}
_UNREAD = "unread"
_MAY_BE = 0.25
_WHOLE = slice(None)

Columns = Sequence[str] | Mapping[str, str]


@dataclass(frozen=True)
class _Column:
    name: str
    query: Query
    value: lang.Value | None
    """None if it says whether the image fits the query."""

    @property
    def type(self) -> pa.DataType:
        match self.value:
            case None | lang.Read(_, "yes/no"):
                return pa.bool_()
            case lang.Number() | lang.Read(_, "number") | lang.Date("year"):
                return pa.int64()
            case lang.Amount():
                return pa.decimal128(38, 3)  # a dinar has 1,000 fils
            case lang.Property(_, "number"):
                return pa.decimal128(38, 2)
            case lang.Date("day"):
                return pa.date32()
        return pa.string()

    @property
    def fields(self) -> list[tuple[str, pa.DataType]]:
        """A value that is picked from a few has a probability, and a total has a currency."""
        value = self.value
        if isinstance(value, lang.Amount):
            return [(self.name, self.type), (f"{self.name} currency", pa.string())]
        weighed = self.type == pa.bool_() or isinstance(value, lang.Number) or getattr(value, "choices", None)
        weighed = weighed or (isinstance(value, lang.Property) and value.is_colour)
        return [(self.name, self.type), *[(f"{self.name} probability", pa.float64())] * bool(weighed)]


class Table:
    """Making one checks the request, and encodes nothing. ``size`` and ``notes`` are known once it has been read."""

    def __init__(
        self,
        pipeline: Pipeline,
        columns: Columns,
        where: str | None,
        examples: Examples,
        given: Inputs | Index,
        **options: Any,
    ) -> None:
        if pipeline.planner is None:
            raise InputError("This model matches whole questions, so it cannot fill a table. Use the default model.")
        self._pipeline, self._request = pipeline, Request(Query("Every image", lang.List()), **options)
        self._columns = [_column(name, pipeline.parse(words, taught=examples)) for name, words in _named(columns)]
        self._where = None if where is None else _listing(pipeline.parse(check_text(where, "`where`"), taught=examples))
        self._examples, readers = examples, Readers(pipeline.backbone, pipeline.vlm)
        for read in (column.value for column in self._columns if isinstance(column.value, lang.Read)):
            readers.capacity(self._request, read)
        own = [field for column in self._columns for field in column.fields]
        self._given, self.size, self.notes = given, 0, list[str]()
        self.own_columns = [*(name for name, _ in own), _UNREAD]
        has_ids = given.store.lookup.is_a_field("id") if isinstance(given, Index) else given.are_records
        self.schema = pa.schema([*[("id", pa.string())] * has_ids, *_FILE.items(), *own, (_UNREAD, pa.string())])
        if twice := next((name for name in self.schema.names if self.schema.names.count(name) > 1), None):
            raise InputError(f"The table would have two columns called {twice!r}. Give one another name.")

    def batches(self, *, cache: bool, page: slice = _WHOLE) -> Iterator[pa.RecordBatch]:
        """A reader is shown only the rows of ``page``. No cell depends on which page it is in."""
        given = self._given
        queries = [*(column.query for column in self._columns), *filter(None, [self._where])]
        ocr = "auto" if any(query.of_text for query in queries) else False
        index = build.index_to_ask(given, self._pipeline.backbone, cache=cache, ocr=ocr)  # type: ignore[arg-type]
        whole = self._pipeline.collection(index, self._request, self._examples, renumbered=index is not given)
        whole.readers.most_read = len(index)
        rows = np.arange(len(index)) if self._where is None else np.flatnonzero(self._fits(self._where, whole).listed)
        judged = [column for column in self._columns if column.value is None or _counts(column)]
        fits = {one.name: self._column_fits(one.query, whole, rows) for one in judged}
        self.size, wanted = len(rows), rows[page].tolist()
        chunks = [wanted[start : start + _BATCH] for start in range(0, len(wanted), _BATCH)]
        asked = [column for column in self._columns if column.value is not None]
        waiting = sum(len(_values(one, whole).unasked(_wanted(one, wanted, fits))) for one in asked)
        has_totals = any(isinstance(one.value, lang.Amount) for one in asked)
        # So that the column adds up, an invoice's total stands in one of its rows, and a copy's in none.
        with_totals = set(index.distinct(receipts_in(index).once(rows.tolist()))) if has_totals else set()
        unread = 0
        with whole.questioner.reading(waiting) as on_read:
            for chunk in chunks:
                cells = {one.name: _cells(one, chunk, fits, whole, on_read) for one in self._columns}
                batch = self._batch(chunk, cells, whole, with_totals)
                unread += len(chunk) - batch[_UNREAD].null_count
                yield batch
        say_left_out(index.skipped, [])
        self._note(*index.notes, *lost_originals(index, [], whole.unreadable))
        if unread:
            self._note(f'Some cells of {plural(unread, "row")} could not be read. The column "{_UNREAD}" names them.')

    def _note(self, *notes: str) -> None:
        self.notes += notes
        say_left_out([], notes)

    def _fits(self, query: Query, whole: IndexCollection) -> Fits:
        """Each image's probability, and whether a question would list it."""
        bound, fits = bind(replace(whole, request=whole.request.asking(query), notes=[])), _none_of(whole)
        collection, query = bound.collection, bound.collection.request.query
        if query.unchecked:
            words = query.unchecked[0]
            raise InputError(f"{query.prompt!r} has words that cannot be checked: {words!r}. Leave them out.")
        if bound.nothing is None:
            collection.scores.in_full = True
            where = getattr(query.plan, "where", None)
            own = (1.0, True) if where is None else scanned(lang.List(where), collection).fits
            assert own is not None
            fits.probs[collection.rows_in(whole)], fits.listed[collection.rows_in(whole)] = own
            if collection.taken is not None:  # receipts, which go by their printed dates
                whole.days[collection.rows_in(whole)] = collection.taken
        for note in dict.fromkeys([*query.notes, *bound.notes, *collection.notes]):
            self._note(f"{query.prompt}: {note.statement()}")
        return fits

    def _column_fits(self, query: Query, whole: IndexCollection, rows: np.ndarray) -> Fits:
        """It is judged among all the images, as a question is, unless a reader would then be shown other rows."""
        if not query.counted:
            return self._fits(query, whole)
        fits = _none_of(whole)
        if len(rows):
            fits.probs[rows], fits.listed[rows] = self._fits(query, whole.narrowed(rows))
        return fits

    def _batch(
        self, rows: list[int], cells: Mapping[str, Mapping[int, Cell]], whole: IndexCollection, with_totals: set[int]
    ) -> pa.RecordBatch:
        records = []
        for row, match in zip(rows, whole.matches(rows, [1.0] * len(rows)), strict=True):
            record = {name: getattr(match, name) for name in _FILE} | {"path": match.path and printable(match.path)}
            record["id"], unread = None if match.id is None else printable(match.id), []
            for column in self._columns:
                cell = cells[column.name].get(row)
                if isinstance(column.value, lang.Amount) and cell is not None:
                    if row not in with_totals:
                        continue
                    record[f"{column.name} currency"] = receipts_in(whole.index)[row].currency
                if cell is None or (value := _stored(cell.value, column.type)) is None:
                    unread.append(column.name)
                    continue
                # Of a Yes, which programs sort by; and otherwise of the value.
                prob = cell.probs and cell.probs[True] if column.type == pa.bool_() else cell.probability
                record |= {column.name: value, f"{column.name} probability": prob and round(prob, 4)}
            records.append(record | {_UNREAD: "; ".join(unread) or None})
        return pa.RecordBatch.from_pylist(records, self.schema)


def _named(columns: Columns) -> list[tuple[str, str]]:
    if not isinstance(columns, list | tuple | Mapping) or not 1 <= len(columns) <= MAX_COLUMNS:
        raise InputError(f"columns must be a list of 1 to {MAX_COLUMNS} phrases or questions, such as ['dog', 'cat'].")
    pairs = columns.items() if isinstance(columns, Mapping) else zip(columns, columns, strict=True)
    return [(check_text(name, "column's name"), check_text(words, "column")) for name, words in pairs]


def _column(name: str, query: Query) -> _Column:
    plan, value = query.plan, getattr(query.plan, "value", None)
    if isinstance(plan, lang.Best | Aggregate) and isinstance(value, lang.Read):
        is_colour = query.asks_for == "colour" and not value.choices and value.reply == "word"
        return _Column(name, query, replace(value, choices=NAMED_COLOURS) if is_colour else value)
    if isinstance(plan, lang.Best | Aggregate) and isinstance(value, lang.Value):
        return _Column(name, replace(query, plan=lang.List(plan.where)), value)
    if isinstance(plan, lang.Best) and isinstance(value, lang.Condition):
        query = replace(query, plan=lang.List(lang.both(plan.where, value)))
    return _Column(name, _listing(query), None)


def _listing(query: Query) -> Query:
    """Words that ask for no images are matched whole, as in a search."""
    if isinstance(query.plan, lang.List | lang.Any | lang.Count):
        return replace(query, plan=lang.List(picked(query.plan)))
    if query.prompt.rstrip().endswith("?"):
        raise InputError(f"{query.prompt!r} is not understood as a question about one image. Reword it.")
    return replace(query, plan=lang.List(lang.Shows(query.prompt)), problem=None)


def _none_of(whole: IndexCollection) -> Fits:
    return Fits(np.zeros(len(whole)), np.zeros(len(whole), bool))


def _counts(column: _Column) -> bool:
    return isinstance(column.value, lang.Number)


def _values(column: _Column, whole: IndexCollection) -> Values:
    assert column.value is not None
    return Values(whole, column.value, getattr(column.query.plan, "where", None))


def _wanted(column: _Column, rows: list[int], fits: Mapping[str, Fits]) -> list[int]:
    """A thing is counted only where it may be."""
    return [row for row in rows if fits[column.name].probs[row] > _MAY_BE] if _counts(column) else rows


def _cells(
    column: _Column, rows: list[int], fits: Mapping[str, Fits], whole: IndexCollection, on_read: Any
) -> dict[int, Cell]:
    if column.value is None:
        probs, listed = fits[column.name]
        return {row: Cell(bool(listed[row]), {True: float(probs[row])}) for row in rows}
    values, wanted = _values(column, whole), _wanted(column, rows, fits)
    cells = values.read(wanted, on_read=on_read)
    if not _counts(column):
        return cells
    there = {row: float(fits[column.name].probs[row]) for row in rows}
    cells = {row: values.or_none(row, cell, there[row]) for row, cell in cells.items()}
    cells |= {row: Cell(None, {None: 1 - there[row]}) for row in rows if row not in wanted}
    return {
        row: Cell(cell.value or 0, {cell.value or 0: cell.outcomes[cell.value]}, cell.assumed)
        for row, cell in cells.items()
    }


def _stored(value: Any, kind: pa.DataType) -> Any:
    """None if it is not of the column's type."""
    if kind == pa.int64():
        return value if type(value) is int and abs(value) < 2**63 else None
    if pa.types.is_decimal(kind):
        return Decimal(value).quantize(Decimal(1).scaleb(-kind.scale)) if abs(value) < 10**24 else None
    return printable(spell(value) if isinstance(value, tuple) else value) if kind == pa.string() else value
