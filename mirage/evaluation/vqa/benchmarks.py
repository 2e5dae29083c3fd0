"""The table of benchmarks: how each is read, scored and submitted."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mirage.evaluation.log import Record
from mirage.evaluation.vqa import questions, scores, submissions
from mirage.evaluation.vqa.questions import Question


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    title: str
    read: Callable[[Path, Path], Iterable[Question]] = questions.read_llava
    add_truth: Callable[[list[Question], Path], list[Question]] | None = None
    score: Callable[[Sequence[Record]], dict[str, float]] | None = None
    grade: Callable[[Record], float] | None = None
    """One question's score, for the table by type."""
    submission: Callable[..., Any] | None = None
    submission_name: str = "submission.json"
    max_new_tokens: int = 128
    has_image_files: bool = True
    submits_unasked: bool = False
    """Whether the submission must also list the ids of a second, larger question file."""


def _mmbench(title: str, instruction: str) -> Benchmark:
    return Benchmark(
        title=title,
        read=partial(questions.read_mmbench, instruction=instruction),
        score=scores.mmbench,
        submission=submissions.mmbench,
        submission_name="submission.xlsx",
        max_new_tokens=1024,
        has_image_files=False,
    )


BENCHMARKS = {
    "retvqa": Benchmark(
        title="RetVQA",
        read=questions.read_retvqa,
        add_truth=questions.with_retvqa_answers,
        score=scores.retvqa,
        grade=scores.retvqa_grade,
        submission=submissions.by_id,
    ),
    "pope": Benchmark(title="POPE", add_truth=questions.with_pope_labels, score=scores.pope),
    "vqav2": Benchmark(title="VQAv2", submission=submissions.vqav2, submits_unasked=True),
    "gqa": Benchmark(
        title="GQA",
        add_truth=partial(questions.with_answers_by_id, key="answer"),
        score=scores.gqa,
        submission=submissions.gqa,
        submission_name="testdev_balanced_predictions.json",
    ),
    "textvqa": Benchmark(title="TextVQA", add_truth=questions.with_textvqa_answers, score=scores.textvqa),
    "vizwiz": Benchmark(title="VizWiz", submission=submissions.vizwiz),
    "mmbench": _mmbench("MMBench", "Answer with the option's letter from the given choices directly."),
    "mmbench-cn": _mmbench("MMBench, Chinese", "请直接回答选项字母。"),
    "mm-vet": Benchmark(title="MM-Vet", submission=partial(submissions.by_id, prefix="v1_"), max_new_tokens=1024),
}
