"""Marking MMReD's replies, and the summaries that its report is made of."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import StatisticsError, correlation, fmean

from mirage.evaluation.log import Record, Run
from mirage.evaluation.statistics import Estimate, bootstrap, grouped
from mmred_env import TASKS, parse_answer

NEEDLE, DENSE = ("FA", "FI", "FX"), ("DC",)
DEPTH_BINS = 5
SHORTEST_FOR_DEPTH = 8
_SIZE = re.compile(r"(?<![a-z0-9.])(?:(\d+)x)?(\d+(?:\.\d+)?)([bm])(?![a-z0-9])", re.I)


@dataclass(frozen=True)
class Mark:
    record: Record
    right: bool
    answered: bool = True

    @property
    def qtype(self) -> str:
        return self.record.facts["qtype"]

    @property
    def group(self) -> str:
        return TASKS[self.qtype].group


@dataclass(frozen=True)
class Entrant:
    """A line of the report: the runs of one name, or the constant guess."""

    name: str
    marks: dict[int, list[Mark]]  # by length
    failed: dict[int, list[Mark]] = field(default_factory=dict)
    """The lengths at which no question got a reply. Their zeros tell nothing of skill, so no analysis has them."""
    is_guess: bool = False
    noise: float = 0.0
    setup: str = ""  # all but the noise, so equal for a noisy run and its clean twin

    def accuracy(self, keep: Callable[[Mark], bool]) -> dict[int, float]:
        kept = {length: [mark for mark in marks if keep(mark)] for length, marks in self.marks.items()}
        return {length: accuracy(marks) for length, marks in kept.items() if marks}

    def on_task(self, qtype: str) -> dict[int, float]:
        return self.accuracy(lambda mark: mark.qtype == qtype)

    def on_groups(self, groups: Sequence[str]) -> dict[int, float]:
        return self.accuracy(lambda mark: mark.group in groups)


def entrants(runs: Sequence[Run]) -> list[Entrant]:
    """The models in the order given, then a constant guess for each set of questions."""
    sets = grouped(runs, lambda run: run.settings["set"])

    def named(name: str, run: Run) -> str:
        return f"{name} on {run.settings['set']}" if len(sets) > 1 else name

    found = []
    by_name = grouped(runs, lambda run: named(run.name, run))
    for name in dict.fromkeys(named(run.name, run) for run in runs):
        first = by_name[name][0]
        setup = json.dumps([first.solver, first.settings | {"noise": 0}], sort_keys=True)
        replied = _by_length([_mark(record) for run in by_name[name] for record in run.records])
        lengths = [length for length, marks in replied.items() if all(mark.record.status != "ok" for mark in marks)]
        failed = {length: replied.pop(length) for length in lengths}
        found.append(Entrant(name, replied, failed, noise=first.settings["noise"], setup=setup))
    for group in sets.values():
        asked = {(record.id, record.facts["sequence"]): record for run in group for record in run.records}
        marks = [guess(record) for record in asked.values()]
        found.append(Entrant(named("constant guess", group[0]), _by_length(marks), is_guess=True))
    return found


def guess(record: Record) -> Mark:
    return Mark(record, record.facts["constant"] == record.truth)


def _mark(record: Record) -> Mark:
    atype = TASKS[record.facts["qtype"]].atype
    given = parse_answer(record.reply, atype, prose=not record.details.get("truncated"))
    return Mark(record, right=given == record.truth, answered=given is not None)


def _by_length(marks: list[Mark]) -> dict[int, list[Mark]]:
    return grouped(marks, lambda mark: mark.record.size)


def accuracy(marks: Sequence[Mark]) -> float:
    """The paper's metric, in percent: every task counts the same, however many of its questions were asked."""
    return 100 * fmean(_weighted(marks))


def interval(marks: Sequence[Mark]) -> Estimate:
    return bootstrap(_weighted(marks))


def _weighted(marks: Sequence[Mark]) -> list[float]:
    tasks = grouped(marks, lambda mark: mark.qtype).values()
    return [mark.right * len(marks) / (len(tasks) * len(task)) for task in tasks for mark in task]


def pearson(models: Sequence[Entrant], one: Sequence[str], other: Sequence[str]) -> dict[int, tuple[int, float | None]]:
    """By length: how many models have both groups of tasks, and r across them where it means anything."""
    scores = [(model.on_groups(one), model.on_groups(other)) for model in models]
    found: dict[int, tuple[int, float | None]] = {}
    for length in sorted({length for model in models for length in model.marks}):
        pairs = [(a[length], b[length]) for a, b in scores if length in a and length in b]
        try:
            found[length] = len(pairs), correlation(*zip(*pairs, strict=True)) if len(pairs) >= 3 else None
        except StatisticsError:  # every model scores the same
            found[length] = len(pairs), None
    return found


def by_depth(entrant: Entrant) -> dict[int, tuple[int, float, float]]:
    """For each fifth of the sequence: questions, accuracy, and points above the mean of the same lengths."""
    placed = []
    for length, marks in entrant.marks.items():
        at_a_step = [mark for mark in marks if mark.group == "FX" and length >= SHORTEST_FOR_DEPTH]
        mean = fmean([mark.right for mark in at_a_step] or [0])
        for mark in at_a_step:
            placed.append(((mark.record.facts["step"] * DEPTH_BINS - 1) // length, mark.right, mark.right - mean))
    return {
        place: (len(rows), 100 * fmean(row[1] for row in rows), 100 * fmean(row[2] for row in rows))
        for place, rows in grouped(placed, lambda row: row[0]).items()
    }


def family_and_size(name: str) -> tuple[str, float] | None:
    """Read from a name: "Qwen2.5-7B-Instruct" is of the family Qwen2.5-Instruct and has 7 billion parameters."""
    found = _SIZE.search(name)
    if not found or not float(found[2]):
        return None
    billions = int(found[1] or 1) * float(found[2]) / (1000 if found[3] in "mM" else 1)
    return (name[: found.start()].rstrip("-_ ") + name[found.end() :]).strip("-_ ") or name, billions
