"""A run's replies as the result files that the authors' scripts score."""

from collections.abc import Sequence
from pathlib import Path

from haystacks import files
from mirage.evaluation.log import Run
from mirage.evaluation.statistics import grouped
from mirage.evaluation.vhs.trials import Trial


def export(run: Run, trials: Sequence[Trial], folder: Path) -> None:
    """A failed question has an empty reply, as it does from the authors' toolkit."""
    experiment = run.settings["experiment"]
    records = {record.id.removeprefix(f"{experiment}/"): record for record in run.records}
    mixed = len({trial.needle_set for trial in trials}) > 1
    for (needle_set, label), group in grouped(trials, lambda trial: (trial.needle_set, trial.label)).items():
        entries = {}
        for number, asked in grouped(group, lambda trial: trial.number).items():
            trial, record = asked[0], records[asked[0].id]
            if experiment == "sweep":
                entries[number] = files.sweep_entry(trial.question, [records[one.id].reply for one in asked])
            else:
                entries[number] = files.result_entry(trial.question, trial.shown(), record.reply, record.retrieved)
        files.write_results(entries, (folder / f"{needle_set}_needle" if mixed else folder) / f"{label}_images")
