"""The plots of MMReD's report. The constant guess is always grey and dashed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import ceil, nan
from typing import TYPE_CHECKING, Any

from mirage.evaluation.mmred import scores
from mirage.evaluation.mmred.scores import Entrant
from mmred_env import TASKS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_HEAT_MAPS_IN_A_ROW = 4
_COLOURS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9")  # C7 is the guess's grey


def by_length(entrants: Sequence[Entrant], figure: Figure) -> None:
    axes = figure.subplots()
    for number, entrant in enumerate(entrants):
        style = _style(number, entrant)
        means, lows, highs = zip(*map(scores.interval, entrant.marks.values()), strict=True)
        axes.plot(list(entrant.marks), means, **style)
        axes.fill_between(list(entrant.marks), lows, highs, color=style["color"], alpha=0.12, linewidth=0)
        axes.vlines(list(entrant.marks), lows, highs, color=style["color"], alpha=0.35, linewidth=1)
    _length_axis(axes, entrants)
    axes.set(ylabel="Accuracy (%), with 95% interval", ylim=(-2, 102))
    _legend(figure, axes)


def needle_and_dense(entrants: Sequence[Entrant], figure: Figure) -> None:
    panels = figure.subplots(1, 2, sharey=True)
    for axes, title, groups in zip(panels, ("Needle tasks", "Dense tasks"), (scores.NEEDLE, scores.DENSE), strict=True):
        for number, entrant in enumerate(entrants):
            _line(axes, entrant.on_groups(groups), **_style(number, entrant))
        _length_axis(axes, entrants)
        axes.set(title=title, ylim=(-2, 102))
    panels[0].set_ylabel("Accuracy (%)")
    _legend(figure, panels[0])


def heat_map_inches(entrants: Sequence[Entrant]) -> tuple[float, float]:
    rows, columns = _grid(entrants)
    return 2.8 + columns * max(2.2, 0.3 * len(lengths(entrants))), rows * (1 + 0.18 * len(qtypes(entrants)))


def heat_maps(entrants: Sequence[Entrant], figure: Figure) -> None:
    sizes, tasks = lengths(entrants), qtypes(entrants)
    panels = figure.subplots(*_grid(entrants), sharey=True, squeeze=False).ravel()
    for axes, entrant in zip(panels, entrants, strict=False):
        rows = [[curve.get(length, nan) for length in sizes] for curve in map(entrant.on_task, tasks)]
        axes.imshow(rows, vmin=0, vmax=100, cmap="viridis", aspect="auto")
        for y, row in enumerate(rows):
            for x, value in enumerate(row):
                if value >= 0:
                    colour = "black" if value > 55 else "white"
                    axes.text(x, y, f"{value:.0f}", color=colour, fontsize=7, ha="center", va="center")
        axes.set_title("\n".join(entrant.name.split(" ", 1)) if len(entrant.name) > 24 else entrant.name, fontsize=9)
        axes.set_xticks(range(len(sizes)), map(str, sizes))
        axes.set_yticks(range(len(tasks)), [f"{qtype}  {TASKS[qtype].id}" for qtype in tasks], fontsize=7)
        axes.set_xlabel("Steps (N)")
    for axes in panels[len(entrants) :]:
        axes.set_axis_off()


def correlations(curves: Mapping[str, Mapping[int, float]], entrants: Sequence[Entrant], figure: Figure) -> None:
    axes = figure.subplots()
    for label, curve in curves.items():
        _line(axes, curve, label=label, marker="o")
    _length_axis(axes, entrants)
    axes.set(ylabel="Pearson's r across models", ylim=(-1.05, 1.05))
    _legend(figure, axes)


def by_depth(entrants: Sequence[Entrant], figure: Figure) -> None:
    axes = figure.subplots()
    for number, entrant in enumerate(entrants):
        points = {(place + 0.5) / scores.DEPTH_BINS: row[2] for place, row in scores.by_depth(entrant).items()}
        _line(axes, points, **_style(number, entrant))
    axes.grid(axis="y", alpha=0.3)
    axes.set(xlabel="Depth of the step asked about (step / N)", ylabel="Points above own mean", xlim=(0, 1))
    _legend(figure, axes)


def by_size(
    families: Mapping[str, Sequence[tuple[float, float]]], guesses: Mapping[str, float], figure: Figure
) -> None:
    axes = figure.subplots()
    for family, points in families.items():
        axes.plot(*zip(*sorted(points), strict=True), marker="o", label=family)
    for name, value in guesses.items():
        axes.axhline(value, color="grey", linestyle="--", label=name)
    _log_axis(axes, sorted({size for points in families.values() for size, _ in points}))
    axes.set(xlabel="Parameters (billions)", ylabel="Accuracy (%)", ylim=(-2, 102))
    _legend(figure, axes)


def lengths(entrants: Sequence[Entrant]) -> list[int]:
    return sorted({length for entrant in entrants for length in entrant.marks})


def qtypes(entrants: Sequence[Entrant]) -> list[str]:
    asked = {mark.qtype for entrant in entrants for marks in entrant.marks.values() for mark in marks}
    return [qtype for qtype in TASKS if qtype in asked]


def _grid(entrants: Sequence[Entrant]) -> tuple[int, int]:
    return ceil(len(entrants) / _HEAT_MAPS_IN_A_ROW), min(len(entrants), _HEAT_MAPS_IN_A_ROW)


def _style(number: int, entrant: Entrant) -> dict[str, Any]:
    if entrant.is_guess:
        return {"label": entrant.name, "color": "grey", "linestyle": "--", "marker": ".x+"[number % 3]}
    marker = "os^Dv"[number // len(_COLOURS) % 5]
    return {"label": entrant.name, "color": _COLOURS[number % len(_COLOURS)], "marker": marker, "markersize": 4}


def _line(axes: Axes, points: Mapping[Any, float], **style: Any) -> None:
    axes.plot(list(points), list(points.values()), **style)


def _length_axis(axes: Axes, entrants: Sequence[Entrant]) -> None:
    _log_axis(axes, lengths(entrants))
    axes.set_xlabel("Steps (N)")


def _log_axis(axes: Axes, ticks: Sequence[float]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks], rotation=45 * (len(ticks) > 8))
    axes.minorticks_off()
    axes.grid(axis="y", alpha=0.3)


def _legend(figure: Figure, axes: Axes) -> None:
    # Named outright, since matplotlib would skip a run whose name starts with an underscore.
    figure.legend(axes.lines, [str(line.get_label()) for line in axes.lines], loc="outside right upper")
