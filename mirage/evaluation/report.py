"""Turning runs into a report: tables for a terminal, and a folder with one page, CSV files and plots."""

from __future__ import annotations

import base64
import csv
import importlib
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from mirage.errors import InputError
from mirage.evaluation.log import Run
from mirage.evaluation.sections import Cell, Plot, Section, Table
from mirage.evaluation.statistics import grouped
from mirage.formats.tables import never_a_formula
from mirage.runtime import private
from mirage.runtime.console import one_line, printable

PAGE = "report.html"
_THUMBNAIL_SIDE = 200
_PLOT_STYLE = {
    "text.parse_math": False,  # a run's name is text, dollar signs and all
    "svg.hashsalt": "mirage",  # the same runs give the same file
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def build_sections(runs: Sequence[Run]) -> list[Section]:
    known = {file.parent.name for file in Path(__file__).parent.glob("*/report.py")}
    sections = []
    for benchmark, group in grouped(_told_apart(list(map(_labelled, runs))), lambda run: run.benchmark).items():
        if benchmark not in known:
            raise InputError(f"{group[0].folder} is a run of {benchmark!r}, which this mirage-rag lacks. Upgrade it.")
        sections += importlib.import_module(f"mirage.evaluation.{benchmark}.report").sections(group)
    return sections


def as_text(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        if tables := [_aligned(table) for table in section.tables if table.in_terminal]:
            blocks.append(one_line(section.title) + "\n" + "\n\n".join(tables))
    return "\n\n".join(blocks)


def as_json(sections: Sequence[Section]) -> dict[str, list[dict[str, Cell]]]:
    tables = (table for section in sections for table in section.tables)
    return {table.name: [dict(zip(table.columns, row, strict=True)) for row in table.rows] for table in tables}


def write_report(sections: Sequence[Section], folder: Path) -> None:
    private.make_folder(folder)
    for section in sections:
        for table in section.tables:
            _write_csv(table, folder / f"{table.name}.csv")
    plots = {plot.name: _write_plot(plot, folder) for section in sections for plot in section.plots}
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"cell": _shown, "thumbnail": _thumbnail}
    template = environment.from_string(Path(__file__).with_name(PAGE).read_text(encoding="utf-8"))
    page = printable(template.render(sections=sections, plots=plots))  # with thumbnails, and replies
    private.touch(folder / PAGE).write_text(page, encoding="utf-8")


def _labelled(run: Run) -> Run:
    """An oracle is called one, whatever its run was named. A plot's files cannot hold a control code."""
    unmarked = "oracle" not in run.name.lower() and any(record.details.get("oracle") for record in run.records)
    return replace(run, name=one_line(run.name) + " (oracle)" * unmarked + " (schema ignored)" * run.ignored_schema)


def _told_apart(runs: Sequence[Run]) -> list[Run]:
    """Runs that share a benchmark, a name and a question are named by their folders too."""

    def line(run: Run) -> tuple[Any, ...]:
        return run.benchmark, run.settings.get("dataset"), run.name

    uses = Counter((line(run), record.id) for run in runs for record in run.records)
    clashes = {shared for (shared, _), count in uses.items() if count > 1}
    return [replace(run, name=f"{run.name} ({one_line(run.folder)})") if line(run) in clashes else run for run in runs]


def _shown(cell: Cell, decimals: int) -> str:
    if isinstance(cell, float):
        return f"{cell:,.{decimals}f}"
    return "" if cell is None else f"{cell:,}" if isinstance(cell, int) else one_line(cell)


def _aligned(table: Table) -> str:
    rows = [[_shown(cell, table.decimals) for cell in row] for row in (table.columns, *table.rows)]
    for column in range(len(table.columns)):
        width = max(len(row[column]) for row in rows)
        pad = str.ljust if all(isinstance(row[column], str) for row in table.rows) else str.rjust
        for row in rows:
            row[column] = pad(row[column], width)
    return "\n".join("  ".join(row).rstrip() for row in rows)


def _write_csv(table: Table, path: Path) -> None:
    def stored(cell: Cell) -> Any:
        if isinstance(cell, str):
            return printable(never_a_formula(cell))
        return round(cell, 5) if isinstance(cell, float) else cell

    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(map(stored, row) for row in (table.columns, *table.rows))


def _write_plot(plot: Plot, folder: Path) -> str:
    """Returns the PNG as a data address."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_PLOT_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=plot.inches, layout="constrained")
        plot.draw(figure)
        figure.savefig(folder / f"{plot.name}.png", dpi=120)
        figure.set_layout_engine(None)  # laid out once for both files
        figure.savefig(folder / f"{plot.name}.svg", metadata={"Date": None, "Creator": None})
    return _data_address("png", (folder / f"{plot.name}.png").read_bytes())


def _thumbnail(path: str) -> str | None:
    from mirage.media.decode import read_image
    from mirage.media.unreadable import UnreadableImage

    try:
        picture = read_image(path, min_side=_THUMBNAIL_SIDE)
    except UnreadableImage:  # a run may be reported on another machine than its photos are on
        return None
    picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    picture.save(buffer := io.BytesIO(), "JPEG")
    return _data_address("jpeg", buffer.getvalue())


def _data_address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
