"""The report on runs of ``mirage eval vqa``: one table for each benchmark, with a column for each run."""

from collections.abc import Sequence

from mirage.evaluation.log import Run
from mirage.evaluation.sections import Cell, Section, Table
from mirage.evaluation.statistics import grouped
from mirage.evaluation.vqa.benchmarks import BENCHMARKS


def sections(runs: Sequence[Run]) -> list[Section]:
    return [_section(name, group) for name, group in grouped(runs, lambda run: run.settings["dataset"]).items()]


def _section(name: str, runs: list[Run]) -> Section:
    figures = [_figures(run) for run in runs]
    measures = dict.fromkeys(measure for each in figures for measure in each)
    rows = [[measure, *(each.get(measure) for each in figures)] for measure in measures]
    table = Table(f"vqa-{name}", ["measure", *(run.name for run in runs)], rows)
    return Section(BENCHMARKS[name].title, "Scores are in percent. A failed question counts as wrong.", [table])


def _figures(run: Run) -> dict[str, Cell]:
    score = BENCHMARKS[run.settings["dataset"]].score
    scores = score(run.records) if score and run.records else {}
    return {
        **{measure: 100 * value for measure, value in scores.items()},
        "questions": len(run.records),
        "failed": sum(record.status != "ok" for record in run.records),
    }
