"""MMReD's report: the paper's analyses, each beside the constant guess."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from statistics import fmean

from mirage.evaluation.log import Run
from mirage.evaluation.mmred import plots, scores
from mirage.evaluation.mmred.scores import DENSE, NEEDLE, Entrant
from mirage.evaluation.sections import Cell, Plot, Section, Table
from mirage.evaluation.statistics import grouped
from mmred_env import TASKS

_FAILURES = ("context_overflow", "out_of_memory", "error")
Rows = list[list[Cell]]


def sections(runs: Sequence[Run]) -> list[Section]:
    """An analysis that these runs are too few for is left out."""
    entrants = scores.entrants(runs)
    replying = [entrant for entrant in entrants if entrant.marks]
    analyses = (_needle_and_dense, _by_task, _correlation, _by_depth, _by_size, _noise)
    return [_by_length(entrants, replying), *(section for analysis in analyses if (section := analysis(replying)))]


def _by_length(entrants: list[Entrant], replying: list[Entrant]) -> Section:
    rows: Rows = []
    for entrant in _models(entrants):
        for length, marks in sorted((entrant.marks | entrant.failed).items()):
            statuses = Counter[str](mark.record.status for mark in marks)
            unanswered = sum(mark.record.status == "ok" and not mark.answered for mark in marks)
            guess = scores.accuracy([scores.guess(mark.record) for mark in marks])
            failures = [unanswered, *(statuses[status] for status in _FAILURES)]
            rows.append([entrant.name, length, len(marks), *scores.interval(marks), guess, *failures])
    columns = ["run", "N", "questions", "accuracy", "low", "high", "constant_guess", "no_answer", *_FAILURES]
    return Section(
        "MMReD: accuracy by length",
        "Exact match in percent, averaged over tasks, with a 95% bootstrap interval. Failures and replies without an "
        "answer count as wrong. The constant guess is the commonest answer to other questions of that task and length. "
        "A length at which a run gave no reply at all is in this table, and in no plot or other analysis.",
        [Table("mmred_accuracy", columns, rows)],
        [Plot("mmred_accuracy", partial(plots.by_length, replying), (8, 3.6))],
    )


def _needle_and_dense(entrants: list[Entrant]) -> Section:
    lengths = plots.lengths(entrants)
    rows: Rows = [
        [entrant.name, label, *map(curve.get, lengths)]
        for label, groups in (("needle", NEEDLE), ("dense", DENSE))
        for entrant in entrants
        if (curve := entrant.on_groups(groups))
    ]
    return Section(
        "MMReD: needle tasks and dense tasks",
        "One step settles each of the 15 needle tasks. The 9 dense tasks depend on every step.",
        [Table("mmred_needle_dense", ["run", "tasks", *(f"N={length}" for length in lengths)], rows)],
        [Plot("mmred_needle_dense", partial(plots.needle_and_dense, entrants), (10, 3.6))],
    )


def _by_task(entrants: list[Entrant]) -> Section:
    lengths, qtypes = plots.lengths(entrants), plots.qtypes(entrants)
    rows: Rows = [
        [entrant.name, TASKS[qtype].id, qtype, *map(entrant.on_task(qtype).get, lengths)]
        for entrant in entrants
        for qtype in qtypes
    ]
    columns = ["run", "task", "qtype", *(f"N={length}" for length in lengths)]
    return Section(
        "MMReD: accuracy by task and length",
        tables=[Table("mmred_tasks", columns, rows, in_terminal=False)],
        plots=[Plot("mmred_tasks", partial(plots.heat_maps, entrants), plots.heat_map_inches(entrants))],
    )


def _correlation(entrants: list[Entrant]) -> Section | None:
    rows: Rows = []
    curves: dict[str, dict[int, float]] = {}
    for noise, models in grouped(_models(entrants), lambda model: model.noise).items():
        for label, groups in (("needle and dense", (NEEDLE, DENSE)), ("FA+FI and FX", (("FA", "FI"), ("FX",)))):
            for length, (count, r) in scores.pearson(models, *groups).items():
                if r is not None:
                    rows.append([label, noise, length, count, r])
                    curves.setdefault(f"{label}, noise {noise:g}" if noise else label, {})[length] = r
    if not rows:
        return None
    return Section(
        "MMReD: does skill at needles predict skill at dense tasks?",
        "Pearson's r across runs. The correlation between two halves of the needle tasks is the control.",
        [Table("mmred_correlation", ["between", "noise", "N", "runs", "r"], rows, decimals=2)],
        [Plot("mmred_correlation", partial(plots.correlations, curves, entrants))],
    )


def _by_depth(entrants: list[Entrant]) -> Section | None:
    rows: Rows = [
        [entrant.name, (place + 1) / scores.DEPTH_BINS, *row]
        for entrant in entrants
        for place, row in scores.by_depth(entrant).items()
    ]
    if not rows:
        return None
    columns = ["run", "depth_up_to", "questions", "accuracy", "above_mean"]
    return Section(
        "MMReD: accuracy by depth",
        f"The five tasks that name a step, at N of {scores.SHORTEST_FOR_DEPTH} or more. Each reply is compared with "
        "the run's own mean at that N. A model that is lost in the middle dips below zero there.",
        [Table("mmred_depth", columns, rows, in_terminal=False)],
        [Plot("mmred_depth", partial(plots.by_depth, entrants))],
    )


def _by_size(entrants: list[Entrant]) -> Section | None:
    sized = [(model, *found) for model in _models(entrants) if (found := scores.family_and_size(model.name))]
    shared = [length for length in plots.lengths(entrants) if all(length in model.marks for model, _, _ in sized)]
    if len(sized) < 2 or not shared:
        return None

    def overall(entrant: Entrant) -> float:
        return fmean(scores.accuracy(entrant.marks[length]) for length in shared)

    guesses = {one.name: overall(one) for one in entrants if one.is_guess and set(shared) <= set(one.marks)}
    rows: Rows = [[model.name, family, size, overall(model)] for model, family, size in sized]
    rows += [[name, "", None, value] for name, value in guesses.items()]
    families = {
        family: [(size, overall(model)) for model, _, size in members]
        for family, members in grouped(sized, lambda entry: entry[1]).items()
    }
    return Section(
        "MMReD: accuracy by model size and family",
        f"The mean over N = {', '.join(map(str, shared))}. Size and family are read from the run's name.",
        [Table("mmred_size", ["run", "family", "billions", "accuracy"], rows, decimals=2)],
        [Plot("mmred_size", partial(plots.by_size, families, guesses))],
    )


def _noise(entrants: list[Entrant]) -> Section | None:
    clean = {model.setup: model for model in _models(entrants) if not model.noise}
    pairs = [(clean[model.setup], model) for model in _models(entrants) if model.noise and model.setup in clean]
    rows: Rows = []
    for twin, noisy in pairs:
        for length, marks in noisy.marks.items():
            without = {mark.record.id: mark for mark in twin.marks.get(length, [])}
            for label, groups in (("needle", NEEDLE), ("dense", DENSE)):
                if both := [mark for mark in marks if mark.record.id in without and mark.group in groups]:
                    before, after = scores.accuracy([without[mark.record.id] for mark in both]), scores.accuracy(both)
                    guess = scores.accuracy([scores.guess(mark.record) for mark in both])
                    rows.append([twin.name, noisy.noise, length, label, before, after, after - before, guess])
    if not rows:
        return None
    shown = [*{one.name: one for pair in pairs for one in pair}.values(), *(one for one in entrants if one.is_guess)]
    columns = ["run", "noise", "N", "tasks", "clean", "noisy", "change", "constant_guess"]
    return Section(
        "MMReD: perception noise",
        "The same questions, with one person shown in a wrong room in some steps. The answers stay the same.",
        [Table("mmred_noise", columns, rows, decimals=2)],
        [Plot("mmred_noise", partial(plots.needle_and_dense, shown), (10, 3.6))],
    )


def _models(entrants: list[Entrant]) -> list[Entrant]:
    return [entrant for entrant in entrants if not entrant.is_guess]
