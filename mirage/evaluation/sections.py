"""What a report is made of.

A benchmark NAME supplies ``sections(runs: list[Run]) -> list[Section]`` in ``mirage/evaluation/NAME_report.py``.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    name: str
    """Of its CSV file, so unique in the report."""
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    decimals: int = 1
    """Shown of each float. The CSV keeps more."""
    in_terminal: bool = True
    """False for a long table, which the page folds away."""


@dataclass(frozen=True)
class Plot:
    name: str
    """Of its PNG and SVG files."""
    draw: Callable[[Figure], object]
    """Given an empty figure. Called only when files are written, so that a terminal report needs no matplotlib."""
    inches: tuple[float, float] = (8, 4)


@dataclass(frozen=True)
class Example:
    """A question, shown with its pictures."""

    heading: str
    text: str
    pictures: Sequence[tuple[str, str]] = ()
    """(caption, path)"""


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()
    examples: Sequence[Example] = ()
