"""Scoring runs of Visual Haystacks, and the sections that report them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean, median

from haystacks import is_correct, read_reply
from haystacks.text_needle import read_word
from mirage.evaluation import vhs_plots
from mirage.evaluation.log import Record, Run
from mirage.evaluation.sections import Cell, Example, Plot, Section, Table
from mirage.evaluation.statistics import bootstrap, grouped

_FAILURES_PER_RUN = 4
_NEEDLE_SETS = {"single": "one needle", "multi": "several needles"}
_EXPERIMENTS = {
    "standard": "Accuracy by N",
    "needles-only": "Needles only",
    "text-needle": "A written word as the needle",
}
_FAULTS = ("error", "context_overflow", "out_of_memory")


@dataclass(frozen=True)
class Scored:
    run: Run
    record: Record
    said: str | None
    """The answer that the reply gives, if it gives just one."""
    correct: bool

    @classmethod
    def of(cls, run: Run, record: Record) -> Scored:
        if run.settings["experiment"] == "text-needle":
            said = read_word(record.reply)
            return cls(run, record, said, said == record.truth)
        rule = run.settings.get("scoring", "strict")
        return cls(run, record, read_reply(record.reply), is_correct(record.reply, record.truth, rule))


def sections(runs: Sequence[Run]) -> list[Section]:
    scored = [Scored.of(run, record) for run in runs for record in run.records]
    found = grouped(scored, lambda one: one.run.settings["experiment"])
    colours = vhs_plots.colours([run.name for run in runs])
    parts = [
        _accuracy(experiment, needle_set, items, colours)
        for experiment in _EXPERIMENTS
        for needle_set in _NEEDLE_SETS
        if (items := [one for one in found.get(experiment, ()) if one.record.facts["needle_set"] == needle_set])
    ]
    for experiment, section in [
        ("sweep", _sweep),
        ("wordings", _wordings),
        ("standard", partial(_retrieval, colours=colours)),
        ("standard", _spread),
        ("standard", _failures),
    ]:
        parts += section(found[experiment]) if experiment in found else []
    return parts


def _by_run_and_size(items: Sequence[Scored]) -> dict[str, dict[int, list[Scored]]]:
    by_run = grouped(items, lambda one: one.run.name)
    return {name: grouped(group, lambda one: one.record.size) for name, group in by_run.items()}


def _percent(items: Sequence[Scored], holds: Callable[[Scored], object] = lambda one: one.correct) -> float:
    return 100 * fmean(bool(holds(one)) for one in items)


def _faults(items: Sequence[Scored]) -> list[int]:
    """How many replies were unparsable, then how many questions ended in each of ``_FAULTS``."""
    statuses = Counter(one.record.status for one in items)
    return [sum(one.record.status == "ok" and one.said is None for one in items), *map(statuses.__getitem__, _FAULTS)]


def _accuracy(experiment: str, needle_set: str, items: list[Scored], colours: dict[str, str]) -> Section:
    name = f"vhs_{needle_set}" + ("" if experiment == "standard" else f"_{experiment.replace('-', '_')}")
    runs, sizes = _by_run_and_size(items), sorted({one.record.size for one in items})
    curves = {
        run: {size: bootstrap([one.correct for one in group]) for size, group in runs[run].items()} for run in runs
    }
    summary: list[list[Cell]] = []
    details: list[list[Cell]] = []
    for run, groups in runs.items():
        cells = {size: f"{mean:.1f} ±{(high - low) / 2:.1f}" for size, (mean, low, high) in curves[run].items()}
        for size, group in groups.items():
            details.append([run, size, len(group), *curves[run][size], _percent(group, lambda one: one.said == "yes")])
            details[-1] += _faults(group)
            if (statuses := {one.record.status for one in group}) != {"ok"} and len(statuses) == 1:
                cells[size] = statuses.pop().replace("_", " ")
        counts = " to ".join(f"{count:,}" for count in sorted({pick(map(len, groups.values())) for pick in (min, max)}))
        unparsable, *failed = _faults([one for group in groups.values() for one in group])
        summary.append([run, *map(cells.get, sizes), counts, unparsable, sum(failed)])
    rule = items[0].run.settings.get("scoring", "strict")
    text = "Percent correct, with 95% bootstrap intervals. Unparsable replies and failed questions count as wrong."
    if experiment == "standard":
        text += (
            " The grey curves are the paper's. They are no like-for-like comparison unless these runs used its files."
        )
    draw = partial(
        vhs_plots.accuracy, curves=curves, colours=colours, paper=needle_set if experiment == "standard" else None
    )
    columns = ["run", "N", "questions", "accuracy", "low", "high", "said yes", "unparsable", *_FAULTS]
    return Section(
        f"Visual Haystacks, {_NEEDLE_SETS[needle_set]}. {_EXPERIMENTS[experiment]} (%, {rule} scoring)",
        text,
        tables=[
            Table(name, ["run", *(f"N={size}" for size in sizes), "questions", "unparsable", "failed"], summary),
            Table(f"{name}_details", columns, details, in_terminal=False),
        ],
        plots=[] if experiment == "needles-only" else [Plot(name, draw)],
    )


def _sweep(items: list[Scored]) -> Iterator[Section]:
    cells = grouped(items, lambda one: (one.run.name, one.record.size, one.record.facts["positions"][0]))
    accuracy = {key: _percent(group) for key, group in cells.items()}
    rows = [[*key, len(group), accuracy[key]] for key, group in cells.items()]
    summary = [
        [*key, fmean(values := [accuracy[cell] for cell in group]), min(values), max(values)]
        for key, group in grouped(cells, lambda cell: cell[:2]).items()
    ]
    height = sum(0.9 + 0.3 * len(sizes) for sizes in _by_run_and_size(items).values())
    yield Section(
        "Accuracy by the needle's position (%)",
        "The same questions, with the distractors in one order and the needle moved through them.",
        tables=[
            Table("vhs_positions", ["run", "N", "accuracy", "worst position", "best position"], summary),
            Table("vhs_positions_details", ["run", "N", "position", "questions", "accuracy"], rows, in_terminal=False),
        ],
        plots=[Plot("vhs_positions", partial(vhs_plots.positions, accuracy=accuracy), (8, height + 0.4))],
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
            [*label, len(group), _percent(group), _percent(group, agrees), _faults(group)[0], sum(_faults(group)[1:])]
            for label, group in grouped(items, key).items()
        ]

    columns = ["run", "kind", "N", "wording", "questions", "accuracy", "same answer", "unparsable", "failed"]
    yield Section(
        "The same questions in other words (%)",
        '"Same answer" is how often the reply agrees with the reply to the benchmark\'s own prompt.',
        tables=[
            Table("vhs_wordings", columns, rows(lambda _: "(all others)")),
            Table("vhs_wordings_details", columns, rows(str), in_terminal=False),
        ],
    )


def _retrieval(items: list[Scored], colours: dict[str, str]) -> Iterator[Section]:
    rows: list[list[Cell]] = []
    for key, group in grouped(
        items, lambda one: (one.run.name, one.record.facts["needle_set"], one.record.size)
    ).items():
        records = [one.record for one in group]
        scores: list[Cell] = [None, None, None]
        if any(record.retrieved is not None for record in records):
            pairs = [(record.retrieved or [], set(record.facts["positions"])) for record in records]
            hits = 100 * sum(len(needles.intersection(kept)) for kept, needles in pairs)
            kept_count = sum(len(kept) for kept, _ in pairs)
            first = 100 * fmean(bool(kept) and kept[0] in needles for kept, needles in pairs)
            scores = [
                hits / sum(len(needles) for _, needles in pairs),
                hits / kept_count if kept_count else None,
                first,
            ]
        peaks = [max(getattr(one, peak) or 0 for one in records) or None for peak in ("peak_mb", "peak_gpu_mb")]
        rows.append([*key, *scores, 1000 * median(record.seconds for record in records), *peaks])
    columns = ["run", "needles", "N", "recall", "precision", "needle first", "ms", "peak MB", "peak GPU MB"]
    yield Section(
        "Retrieval (%), time and memory",
        "Recall and precision are of the images that a reply rests on, pooled over questions. Time is the median per "
        "question, without the work done once on each photo. Memory is one process's peak, that work included.",
        tables=[Table("vhs_retrieval", columns, rows)],
        plots=[Plot("vhs_retrieval", partial(vhs_plots.retrieval, rows=rows, colours=colours), (9, 3.8))],
    )


def _spread(items: list[Scored]) -> Iterator[Section]:
    facts = (one.record.facts for one in items if "anchor" in one.record.facts)
    asked = {(one["anchor"], one["target"], one["kind"], *one["needles"]) for one in facts}
    anchors, targets = (Counter(question[role] for question in asked) for role in (0, 1))
    classes = sorted(anchors | targets, key=lambda name: (-anchors[name] - targets[name], name))
    rows = [[name, anchors[name], targets[name]] for name in classes]
    if rows:
        yield Section(
            "Anchors and targets",
            f"How often each class is asked about, in the {len(asked):,} distinct questions.",
            tables=[Table("vhs_classes", ["class", "as anchor", "as target"], rows, in_terminal=False)],
            plots=[Plot("vhs_classes", partial(vhs_plots.spread, rows=rows), (10, 3.6))],
        )


def _failures(items: list[Scored]) -> Iterator[Section]:
    examples = []
    for wrong in grouped((one for one in items if not one.correct), lambda one: one.run.name).values():
        for one in wrong[:: max(1, len(wrong) // _FAILURES_PER_RUN)][:_FAILURES_PER_RUN]:
            record = one.record
            needles = [os.path.join(one.run.settings["coco"], path) for path in record.facts["needles"]]
            pictures = [(f"Needle{', retrieved' * (path in record.retrieved_files)}", path) for path in needles]
            pictures += [
                ("Distractor, retrieved", path) for path in record.retrieved_files if path and path not in needles
            ]
            outcome = record.error or f"The reply: {record.reply[:300]}"
            heading = f"{one.run.name}, N = {record.size:,}: {record.facts['question']}"
            examples.append(Example(heading, f"The answer is {record.truth}. {outcome}", pictures))
    if examples:
        yield Section("Failures", "A few from each run, evenly spaced through its wrong answers.", examples=examples)
