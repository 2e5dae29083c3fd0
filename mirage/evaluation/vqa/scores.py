"""A run's records as named figures from 0 to 1. A question that got no reply counts as wrong."""

from collections.abc import Callable, Sequence
from statistics import fmean

from mirage.evaluation.log import Record
from mirage.evaluation.statistics import grouped
from mirage.evaluation.vqa import metrics
from mirage.evaluation.vqa.questions import MMBENCH_ROTATION


def _mean(name: str, records: Sequence[Record], score: Callable[[Record], float]) -> dict[str, float]:
    if any(record.truth is None for record in records):
        return {}
    return {name: fmean(score(record) if record.status == "ok" else 0 for record in records)}


def gqa(records: Sequence[Record]) -> dict[str, float]:
    return _mean("accuracy", records, lambda one: metrics.gqa_answer(one.reply) == one.truth)


def textvqa(records: Sequence[Record]) -> dict[str, float]:
    return _mean("soft accuracy", records, lambda one: metrics.soft_accuracy(one.reply, one.truth))


def mmbench(records: Sequence[Record]) -> dict[str, float]:
    def right(record: Record) -> bool:
        return metrics.option_letter(record.reply, record.facts["options"]) == record.truth

    if not (by_row := _mean("accuracy by row (unofficial)", records, right)):
        return {}
    # The file asks each question once for each rotation of its options, and a question counts only if all are right.
    rotations = grouped(records, lambda record: record.facts["question_id"] % MMBENCH_ROTATION).values()
    circular = fmean(all(one.status == "ok" and right(one) for one in rows) for rows in rotations)
    return {"circular accuracy": circular, **by_row}


def retvqa(records: Sequence[Record]) -> dict[str, float]:
    scores = _mean("word overlap (unofficial)", records, lambda one: metrics.word_overlap(one.reply, one.truth))
    if any(record.retrieved is not None for record in records):
        pairs = [
            (position in (record.retrieved or ()), bool(relevant))
            for record in records
            for position, relevant in enumerate(record.facts["relevant"])
        ]
        scores |= {f"retrieval {name}": value for name, value in metrics.precision_recall_f1(pairs).items()}
    return scores


def retvqa_grade(record: Record) -> float:
    """Word overlap, except where it would reward a reply for naming every answer."""
    if record.status != "ok":
        return 0
    if (winner := record.facts.get("winner")) is not None:
        return (record.retrieved or [])[:1] == [winner]
    if (truth := metrics.normalise(record.truth)) in ("yes", "no"):
        return metrics.yes_or_no(record.reply) == truth
    if truth.isdecimal():
        return _first_number(record) == [int(truth)]
    return metrics.word_overlap(record.reply, record.truth)


def within_one(record: Record) -> float:
    truth = metrics.normalise(record.truth)
    return record.status == "ok" and truth.isdecimal() and any(abs(n - int(truth)) <= 1 for n in _first_number(record))


def _first_number(record: Record) -> list[int]:
    return [int(word[:18]) for word in metrics.normalise(record.reply).split() if word.isdecimal()][:1]


def cites_every_needle(record: Record) -> bool:
    return all(place in (record.retrieved or ()) for place, needle in enumerate(record.facts["relevant"]) if needle)


def pope(records: Sequence[Record]) -> dict[str, float]:
    if any(record.truth is None for record in records):
        return {}
    groups = grouped(records, lambda record: record.facts["category"])
    scores = {category: _pope_category(group) for category, group in groups.items()}
    details = {f"{category} {name}": value for category, each in scores.items() for name, value in each.items()}
    return {"mean F1": fmean(each["F1"] for each in scores.values()), **details}


def _pope_category(records: Sequence[Record]) -> dict[str, float]:
    said = [metrics.pope_answer(record.reply) if record.status == "ok" else None for record in records]
    pairs = [
        (answer == "yes" if answer else record.truth == "no", record.truth == "yes")
        for answer, record in zip(said, records, strict=True)
    ]
    accuracy = fmean(predicted == true for predicted, true in pairs)
    return {"accuracy": accuracy, **metrics.precision_recall_f1(pairs), "share of yes": said.count("yes") / len(said)}
