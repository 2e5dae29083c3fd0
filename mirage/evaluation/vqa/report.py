"""The report on runs of ``mirage eval vqa``: one table for each benchmark, with a column for each run."""

from collections.abc import Callable, Iterator, Sequence

from mirage.evaluation.log import Record, Run
from mirage.evaluation.sections import Cell, Section, Table
from mirage.evaluation.statistics import bootstrap, grouped
from mirage.evaluation.vqa.benchmarks import BENCHMARKS
from mirage.evaluation.vqa.scores import cites_every_needle, within_one


def sections(runs: Sequence[Run]) -> list[Section]:
    return [_section(name, group) for name, group in grouped(runs, lambda run: run.settings["dataset"]).items()]


def _section(name: str, runs: list[Run]) -> Section:
    figures = [_figures(run) for run in runs]
    measures = dict.fromkeys(measure for each in figures for measure in each)
    rows = [[measure, *(each.get(measure) for each in figures)] for measure in measures]
    tables = [Table(f"vqa-{name}", ["measure", *(run.name for run in runs)], rows)]
    if (grade := BENCHMARKS[name].grade) and (by_type := [row for run in runs for row in _by_type(run, grade)]):
        columns = ["run", "type", "questions", "accuracy", "right, citing every needle"]
        tables.append(Table(f"vqa-{name}-by-type", columns, by_type))
    return Section(BENCHMARKS[name].title, "Scores are in percent. A failed question counts as wrong.", tables)


def _by_type(run: Run, grade: Callable[[Record], float]) -> Iterator[list[Cell]]:
    typed = [record for record in run.records if "category" in record.facts]
    cites = any(record.retrieved is not None for record in typed)
    groups = grouped(typed, lambda record: record.facts["category"])
    rows = [(kind, records, grade) for kind, records in [*groups.items(), *[("all", typed)] * (len(groups) > 1)]]
    rows += [("total, within one", groups["total"], within_one)] if "total" in groups else []
    for kind, records, mark in rows:
        cited = str(bootstrap([mark(record) * cites_every_needle(record) for record in records])) if cites else None
        yield [run.name, kind, len(records), str(bootstrap(list(map(mark, records)))), cited]


def _figures(run: Run) -> dict[str, Cell]:
    score = BENCHMARKS[run.settings["dataset"]].score
    scores = score(run.records) if score and run.records else {}
    return {
        **{measure: 100 * value for measure, value in scores.items()},
        "questions": len(run.records),
        "failed": sum(record.status != "ok" for record in run.records),
    }
