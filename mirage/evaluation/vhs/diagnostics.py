"""The sections that explain an accuracy: what was retrieved, what was asked, and what went wrong."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from functools import partial
from statistics import fmean, median

from mirage.evaluation.sections import Cell, Example, Plot, Section, Table
from mirage.evaluation.statistics import grouped
from mirage.evaluation.vhs import plots
from mirage.evaluation.vhs.scores import Scored

_FAILURES_PER_RUN = 4


def retrieval(items: list[Scored], colours: dict[str, str]) -> Iterator[Section]:
    rows: list[list[Cell]] = []
    for key, group in grouped(
        items, lambda one: (one.run.name, one.record.facts["needle_set"], one.record.size)
    ).items():
        records = [one.record for one in group]
        if not (seconds := [record.seconds for record in records if record.status == "ok"]):
            continue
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
        rows.append([*key, *scores, 1000 * median(seconds), *peaks])
    if not rows:
        return
    columns = ["run", "needles", "N", "recall", "precision", "needle first", "ms", "peak MB", "peak GPU MB"]
    yield Section(
        "Retrieval (%), time and memory",
        "Recall and precision are of the images that a reply rests on, pooled over questions. Time is the median per "
        "question, without the work done once on each photo. Memory is one process's peak, that work included.",
        tables=[Table("vhs_retrieval", columns, rows)],
        plots=[Plot("vhs_retrieval", partial(plots.retrieval, rows=rows, colours=colours), (9, 3.8))],
    )


def spread(items: list[Scored]) -> Iterator[Section]:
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
            plots=[Plot("vhs_classes", partial(plots.spread, rows=rows), (10, 3.6))],
        )


def failures(items: list[Scored]) -> Iterator[Section]:
    examples = []
    for wrong in grouped((one for one in items if not one.correct), lambda one: one.run.name).values():
        for one in wrong[:: max(1, len(wrong) // _FAILURES_PER_RUN)][:_FAILURES_PER_RUN]:
            record = one.record
            outcome = record.error or f"The reply: {record.reply[:300]}"
            heading = f"{one.run.name}, N = {record.size:,}: {record.facts['question']}"
            examples.append(Example(heading, f"The answer is {record.truth}. {outcome}", _pictures(one)))
    if examples:
        yield Section("Failures", "A few from each run, evenly spaced through its wrong answers.", examples=examples)


def _pictures(one: Scored) -> list[tuple[str, str]]:
    record, then = one.record, one.run.settings["coco"]
    now, kept = one.run.settings.get("coco_now") or then, record.retrieved or []
    needles = dict(zip(record.facts["positions"], record.facts["needles"], strict=True))
    pictures = [(f"Needle{', retrieved' * (position in kept)}", path) for position, path in needles.items()]
    pictures += [
        ("Distractor, retrieved", os.path.relpath(path, then))
        for position, path in zip(kept, record.retrieved_files, strict=False)
        if path and position not in needles
    ]
    return [(caption, os.path.join(now, path)) for caption, path in pictures]
