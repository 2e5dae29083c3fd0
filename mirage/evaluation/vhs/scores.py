"""Scoring the records of Visual Haystacks runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from haystacks import is_correct, read_reply
from haystacks.text_needle import read_word
from mirage.evaluation.log import Record, Run, Status
from mirage.evaluation.statistics import grouped

FAULTS: tuple[Status, ...] = ("error", "context_overflow", "out_of_memory")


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


def by_run_and_size(items: Sequence[Scored]) -> dict[str, dict[int, list[Scored]]]:
    by_run = grouped(items, lambda one: one.run.name)
    return {name: grouped(group, lambda one: one.record.size) for name, group in by_run.items()}


def percent(items: Sequence[Scored], holds: Callable[[Scored], object] = lambda one: one.correct) -> float:
    return 100 * fmean(bool(holds(one)) for one in items)


def faults(items: Sequence[Scored]) -> list[int]:
    """How many replies were unparsable, then how many questions ended in each of ``FAULTS``."""
    statuses = Counter(one.record.status for one in items)
    return [
        sum(one.record.status == "ok" and one.said is None for one in items),
        *(statuses[fault] for fault in FAULTS),
    ]
