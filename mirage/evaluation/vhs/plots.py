"""The figures of a Visual Haystacks report."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

from haystacks.published import ACCURACY
from mirage.evaluation.statistics import Estimate, grouped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_PAPER_MARKS = "s^vD"
_MAX_CLASSES = 80


def colours(names: Iterable[str]) -> dict[str, str]:
    """A run keeps its colour from figure to figure."""
    return dict(zip(dict.fromkeys(names), cycle(_COLOURS)))


def accuracy(
    figure: Figure, curves: Mapping[str, Mapping[int, Estimate]], colours: Mapping[str, str], paper: str | None
) -> None:
    axes = figure.subplots()
    sizes = {size for curve in curves.values() for size in curve}
    lines = []
    for name, curve in curves.items():
        means, lows, highs = zip(*curve.values(), strict=True)
        lines += axes.plot(list(curve), means, "o-", color=colours[name], markersize=4, zorder=3)
        axes.fill_between(list(curve), lows, highs, color=colours[name], alpha=0.13, linewidth=0)
    labels = list(curves)
    if paper:
        lines += axes.plot([], [], " ")  # a heading within the legend
        labels += ["\nThe paper, on its own questions:", *ACCURACY[paper]]
        for curve_of_paper, mark in zip(ACCURACY[paper].values(), _PAPER_MARKS, strict=True):
            points = {size: value for size, value in curve_of_paper.items() if min(sizes) <= size <= max(sizes)}
            style: dict[str, Any] = {"color": "0.55", "linewidth": 0.8, "markersize": 4, "markerfacecolor": "white"}
            lines += axes.plot(list(points), list(points.values()), f"{mark}--", **style)
        axes.axhline(50, color="0.2", linewidth=0.6, linestyle=":")  # chance
    figure.legend(lines, labels, loc="outside right upper")
    _by_size(axes, sizes, "Accuracy (%)")


def retrieval(figure: Figure, rows: Sequence[Sequence[Any]], colours: Mapping[str, str]) -> None:
    recall, time = figure.subplots(1, 2)
    lines = {}
    for (name, needle_set), group in grouped(rows, lambda row: (row[0], row[1])).items():
        sizes, shape = [row[2] for row in group], "o-" if needle_set == "single" else "s--"
        if all(row[3] is not None for row in group):
            recall.plot(sizes, [row[3] for row in group], shape, color=colours[name], markersize=4)
        label = name if needle_set == "single" else f"{name}, several needles"
        lines[label] = time.plot(sizes, [max(row[6], 0.01) for row in group], shape, color=colours[name], markersize=4)[
            0
        ]
    recall.set_ylim(0, 102)
    time.set_yscale("log")
    # Plain numbers, since the report does not read labels as mathematics.
    time.yaxis.set_major_formatter("{x:g}")
    time.yaxis.set_minor_formatter("")
    low, high = time.get_ylim()
    time.set_ylim(min(low, high / 20), high)  # so that a labelled power of ten is in view
    _by_size(recall, {row[2] for row in rows}, "Needle recall (%)")
    _by_size(time, {row[2] for row in rows}, "Milliseconds per question")
    figure.legend(list(lines.values()), list(lines), loc="outside lower center", ncols=3)


def positions(figure: Figure, accuracy: Mapping[tuple[str, int, int], float]) -> None:
    """A heat map per run, from accuracy by (run, N, position)."""
    runs = grouped(accuracy, lambda key: key[0])
    panels = figure.subplots(len(runs), squeeze=False)[:, 0]
    for axes, (name, keys) in zip(panels, runs.items(), strict=True):
        sizes = grouped(keys, lambda key: key[1])
        for row, (size, cells) in enumerate(sizes.items()):
            edges, values = [*(100 * key[2] / size for key in cells), 100], [accuracy[key] for key in cells]
            mesh = axes.pcolormesh(
                edges, [row - 0.5, row + 0.5], [values], vmin=0, vmax=100, cmap="RdBu", edgecolor="white"
            )
            for left, right, value in zip(edges, edges[1:], values, strict=False):
                ink = "white" if abs(value - 50) > 30 else "black"
                axes.text((left + right) / 2, row, f"{value:.0f}", ha="center", va="center", color=ink, fontsize=8)
        axes.set_yticks(range(len(sizes)), [f"N = {size:,}" for size in sizes])
        axes.set_title(name, loc="left", fontsize=10)
    panels[-1].set_xlabel("Depth of the needle in the haystack (%)")
    figure.colorbar(mesh, ax=panels, label="Accuracy (%)", aspect=12 * len(runs))


def spread(figure: Figure, rows: Sequence[Sequence[Any]]) -> None:
    axes = figure.subplots()
    names, anchors, targets = zip(*rows[:_MAX_CLASSES], strict=True)
    axes.bar(names, anchors, color=_COLOURS[0], label="as anchor")
    axes.bar(names, targets, bottom=anchors, color=_COLOURS[4], label="as target")
    axes.tick_params("x", rotation=90, labelsize=7)
    axes.set_ylabel("Questions")
    if len(rows) > _MAX_CLASSES:
        axes.set_xlabel(f"The first {_MAX_CLASSES} of {len(rows):,} classes")
    axes.margins(x=0.005)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)


def _by_size(axes: Axes, sizes: set[int], measure: str) -> None:
    axes.set_xscale("log")
    axes.set_xticks(sorted(sizes), [f"{size // 1000}k" if size % 1000 == 0 else str(size) for size in sorted(sizes)])
    axes.minorticks_off()
    axes.set(xlabel="Images in the haystack, N", ylabel=measure)
    axes.grid(axis="y", color="0.92")
