"""``mirage eval vqa``"""

import os
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import Any

from mirage.cli.eval.common import evaluate
from mirage.cli.eval.flags import add_run
from mirage.cli.flags import add_output, positive
from mirage.errors import InputError, NotFoundError
from mirage.evaluation.log import Run
from mirage.evaluation.runner import Sample
from mirage.evaluation.solver import Query
from mirage.evaluation.vqa import submissions
from mirage.evaluation.vqa.benchmarks import BENCHMARKS, Benchmark
from mirage.evaluation.vqa.questions import Question, read_llava, sample_of
from mirage.runtime.console import plural, say

DATASETS = ("retvqa", "pope", "vqav2", "gqa", "textvqa", "vizwiz", "mmbench", "mmbench-cn", "mm-vet")


def add_flags(parser: ArgumentParser) -> None:
    add_output(parser)
    parser.add_argument("dataset", choices=DATASETS, metavar="DATASET", help=", ".join(DATASETS))
    parser.add_argument("questions", type=_path, metavar="QUESTIONS", help="its question file")
    parser.add_argument("--images", type=_path, metavar="FOLDER", help="the folder that its image paths start from")
    parser.add_argument(
        "--annotations",
        type=_path,
        metavar="PATH",
        help="its answers (retvqa, gqa, textvqa), its folder of labels (pope), or the full test questions (vqav2)",
    )
    parser.add_argument("--limit", type=positive, metavar="N", help="ask only a fair sample of N questions")
    parser.add_argument(
        "--max-new-tokens", type=positive, metavar="N", help="per reply (default: 128; 1024 for mmbench and mm-vet)"
    )
    parser.add_argument("--choices", nargs="+", metavar="REPLY", help="hold every reply to these, such as Yes No")
    add_run(parser)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def run(args: Namespace) -> None:
    benchmark = BENCHMARKS[args.dataset]
    _check_flags(args, benchmark)
    questions = list(benchmark.read(args.questions, args.images or Path()))
    extras = {}
    if args.annotations and benchmark.add_truth:
        questions = benchmark.add_truth(questions, args.annotations)
    elif args.annotations:
        extras["unasked"] = [question.question_id for question in read_llava(args.annotations, Path())]

    asked = sample_of(questions, args.limit)
    files = {image for question in asked.values() for image in question.images if isinstance(image, str)}
    if missing := sorted(file for file in files if not os.path.isfile(file)):
        raise NotFoundError(f"Cannot find {plural(len(missing), 'image')}, such as {missing[0]}. Check --images.")
    tokens = args.max_new_tokens or benchmark.max_new_tokens
    samples = [_sample(position, question, tokens, args.choices) for position, question in asked.items()]
    settings = {"dataset": args.dataset, "questions": len(questions), "max_new_tokens": tokens}
    settings |= {"choices": args.choices} if args.choices else {}
    if finished := evaluate(args, samples, settings, files):
        _write_answers(finished, benchmark, extras)


def _check_flags(args: Namespace, benchmark: Benchmark) -> None:
    if benchmark.has_image_files and not args.images:
        raise InputError(f"{benchmark.title} needs --images, the folder that its image paths start from.")
    if not args.annotations and (benchmark.submits_unasked or not benchmark.submission):
        needed = "the full file of test questions" if benchmark.submits_unasked else "its answers"
        raise InputError(f"{benchmark.title} needs --annotations, to find {needed}.")
    if args.annotations and not (benchmark.add_truth or benchmark.submits_unasked):
        raise InputError(f"{benchmark.title} has no use for --annotations. Leave it out.")


def _sample(position: int, question: Question, max_new_tokens: int, choices: list[str] | None) -> Sample:
    return Sample(
        id=f"{position:07}",
        size=len(question.images),
        truth=question.truth,
        query=partial(_query, question, max_new_tokens, choices),
        facts={"question_id": question.question_id, "prompt": question.prompt, **question.facts},
    )


def _query(question: Question, max_new_tokens: int, choices: list[str] | None) -> Query:
    return Query(question.prompt, question.pictures(), choices=choices, max_new_tokens=max_new_tokens)


def _write_answers(run: Run, benchmark: Benchmark, extras: dict[str, Any]) -> None:
    records = sorted(run.records, key=lambda record: record.id)
    submissions.write([submissions.llava_answer(record, run.name) for record in records], run.folder / "answers.jsonl")
    if not benchmark.submission:
        return
    if len(records) < run.settings["questions"]:
        say("No submission is written until every question has been asked. Run again without --limit.")
        return
    submissions.write(benchmark.submission(records, **extras), path := run.folder / benchmark.submission_name)
    failed = sum(record.status != "ok" for record in records)
    say(f"Wrote {path}{f', with no answer to {failed:,} of its questions' if failed else ''}.")
