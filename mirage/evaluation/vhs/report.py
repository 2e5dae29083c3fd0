"""The report on Visual Haystacks runs, and its sections on accuracy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import fmean

from mirage.evaluation.log import Run
from mirage.evaluation.sections import Cell, Plot, Section, Table
from mirage.evaluation.statistics import bootstrap, grouped
from mirage.evaluation.vhs import plots
from mirage.evaluation.vhs.diagnostics import failures, retrieval, spread
from mirage.evaluation.vhs.scores import FAULTS, Scored, by_run_and_size, faults, percent

_NEEDLE_SETS = {"single": "one needle", "multi": "several needles"}
_EXPERIMENTS = {
    "standard": "Accuracy by N",
    "needles-only": "Needles only",
    "text-needle": "A written word as the needle",
}
_UNANSWERED = ("unparsable", "failed")


def sections(runs: Sequence[Run]) -> list[Section]:
    scored = [Scored.of(run, record) for run in runs for record in run.records]
    found = grouped(scored, lambda one: one.run.settings["experiment"])
    colours = plots.colours([run.name for run in runs])
    parts = [
        _accuracy(experiment, needle_set, items, colours)
        for experiment in _EXPERIMENTS
        for needle_set in _NEEDLE_SETS
        if (items := [one for one in found.get(experiment, ()) if one.record.facts["needle_set"] == needle_set])
    ]
    if "sweep" in found:
        parts += _sweep(found["sweep"])
    if "wordings" in found:
        parts += _wordings(found["wordings"])
    if standard := found.get("standard"):
        parts += [*retrieval(standard, colours), *spread(standard), *failures(standard)]
    return parts


def _unanswered(items: list[Scored]) -> tuple[int, int]:
    unparsable, *failed = faults(items)
    return unparsable, sum(failed)


def _accuracy(experiment: str, needle_set: str, items: list[Scored], colours: dict[str, str]) -> Section:
    name = f"vhs_{needle_set}" + ("" if experiment == "standard" else f"_{experiment.replace('-', '_')}")
    runs, sizes = by_run_and_size(items), sorted({one.record.size for one in items})
    curves = {
        run: {size: bootstrap([one.correct for one in group]) for size, group in runs[run].items()} for run in runs
    }
    summary: list[list[Cell]] = []
    details: list[list[Cell]] = []
    for run, groups in runs.items():
        cells = {size: str(estimate) for size, estimate in curves[run].items()}
        for size, group in groups.items():
            details.append([run, size, len(group), *curves[run][size], percent(group, lambda one: one.said == "yes")])
            details[-1] += faults(group)
            if "ok" not in (statuses := {one.record.status for one in group}):
                cells[size] = ", ".join(sorted(statuses)).replace("_", " ")
                del curves[run][size]  # the model gave no answer here, which a point at 0% would hide
        counts = " to ".join(f"{count:,}" for count in sorted({pick(map(len, groups.values())) for pick in (min, max)}))
        asked = [one for group in groups.values() for one in group]
        summary.append([run, *map(cells.get, sizes), counts, *_unanswered(asked)])
    rule = items[0].run.settings.get("scoring", "strict")
    text = "Percent correct, with 95% bootstrap intervals. Unparsable replies and failed questions count as wrong."
    if experiment == "standard":
        text += (
            " The grey curves are the paper's. They are no like-for-like comparison unless these runs used its files."
        )
    curves = {run: curve for run, curve in curves.items() if curve}
    draw = partial(
        plots.accuracy, curves=curves, colours=colours, paper=needle_set if experiment == "standard" else None
    )
    columns = ["run", "N", "questions", "accuracy", "low", "high", "said yes", "unparsable", *FAULTS]
    return Section(
        f"Visual Haystacks, {_NEEDLE_SETS[needle_set]}. {_EXPERIMENTS[experiment]} (%, {rule} scoring)",
        text,
        tables=[
            Table(name, ["run", *(f"N={size}" for size in sizes), "questions", *_UNANSWERED], summary),
            Table(f"{name}_details", columns, details, in_terminal=False),
        ],
        plots=[] if experiment == "needles-only" or not curves else [Plot(name, draw)],
    )


def _sweep(items: list[Scored]) -> Iterator[Section]:
    cells = grouped(items, lambda one: (one.run.name, one.record.size, one.record.facts["positions"][0]))
    accuracy = {key: percent(group) for key, group in cells.items()}
    rows = [[*key, len(group), accuracy[key], *_unanswered(group)] for key, group in cells.items()]
    summary: list[list[Cell]] = []
    drawn: dict[tuple[str, int, int], float] = {}
    for key, places in grouped(cells, lambda cell: cell[:2]).items():
        asked, values = [one for cell in places for one in cells[cell]], [accuracy[cell] for cell in places]
        summary.append([*key, fmean(values), min(values), max(values), *_unanswered(asked)])
        if any(one.record.status == "ok" for one in asked):
            drawn |= dict(zip(places, values, strict=True))
    height = 0.4 + 0.9 * len({cell[0] for cell in drawn}) + 0.3 * len({cell[:2] for cell in drawn})
    columns = ["run", "N", "accuracy", "worst position", "best position", *_UNANSWERED]
    details = ["run", "N", "position", "questions", "accuracy", *_UNANSWERED]
    yield Section(
        "Accuracy by the needle's position (%)",
        "The same questions, with the distractors in one order and the needle moved through them.",
        tables=[
            Table("vhs_positions", columns, summary),
            Table("vhs_positions_details", details, rows, in_terminal=False),
        ],
        plots=[Plot("vhs_positions", partial(plots.positions, accuracy=drawn), (8, height))] if drawn else [],
    )


def _wordings(items: list[Scored]) -> Iterator[Section]:
    said = {(one.run.name, one.record.facts["original"]): one.said for one in items if not one.record.facts["wording"]}

    def agrees(one: Scored) -> bool:
        return one.said is not None and one.said == said.get((one.run.name, one.record.facts["original"]))

    def rows(wording: Callable[[str], str]) -> list[list[Cell]]:
        def key(one: Scored) -> tuple[str, str, int, str]:
            used = one.record.facts["wording"]
            return one.run.name, one.record.facts["kind"], one.record.size, wording(used) if used else "(benchmark's)"

        return [
            [*label, len(group), percent(group), percent(group, agrees), *_unanswered(group)]
            for label, group in grouped(items, key).items()
        ]

    columns = ["run", "kind", "N", "wording", "questions", "accuracy", "same answer", *_UNANSWERED]
    yield Section(
        "The same questions in other words (%)",
        '"Same answer" is how often the reply agrees with the reply to the benchmark\'s own prompt.',
        tables=[
            Table("vhs_wordings", columns, rows(lambda _: "(all others)")),
            Table("vhs_wordings_details", columns, rows(str), in_terminal=False),
        ],
    )
