"""Make questions that need several photos, in RetVQA's format, from COCO's val2017, for `mirage eval vqa retvqa`.

    python -m eval.retvqa --coco DIR --size 10 --out DIR

colour, count and relation compare two things in two photos, and are as often true as false. total and most count one
thing in two or three photos. Under one seed, every size has the same questions and needles.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

from eval.retvqa import facts, questions
from eval.retvqa.facts import Fact, Photo
from eval.retvqa.questions import Question
from mirage.cli.flags import positive
from mirage.errors import InputError, MirageError, NotFoundError
from mirage.formats.files import replacing
from mirage.runtime.console import plural, printable

YES_OR_NO = ("colour", "count", "relation")
TYPES = (*YES_OR_NO, "total", "most")


def supply(kind: str, photos: dict[int, Photo], coco: Path, seed: int) -> Iterator[Question]:
    draw, answers = Random(f"{seed} {kind}"), coco / "questions" / "val2017.jsonl"
    if kind in ("colour", "relation") and not answers.is_file():
        raise NotFoundError(f"{kind} needs people's answers in {answers}. Add that file, or give --types count.")
    match kind:
        case "colour":
            return questions.comparisons(questions.COLOUR, facts.colours(photos, answers), draw)
        case "relation":
            return questions.comparisons(questions.RELATION, facts.relations(photos, answers), draw)
        case "count":
            return questions.comparisons(questions.COUNT, facts.counts(photos.values()), draw)
    return (questions.totals if kind == "total" else questions.maxima)(facts.counts(photos.values()), draw)


def haystack(question: Question, photos: Sequence[Photo], size: int, draw: Random) -> list[str]:
    """The needles, among photos that hold no subject. A larger size only adds distractors to a smaller."""
    needles = [fact.photo.path for fact in question.needles]
    others = [photo.path for photo in photos if not any(fact.subject in photo.boxes for fact in question.needles)]
    if size < len(needles):
        raise InputError(f'N = {size} has no room for the needles of "{question.text}" Give --size 3 or more.')
    if size > (largest := len(needles) + len(others)):
        raise InputError(
            f'Too few photos lack the subjects of "{question.text}" '
            f"Give --size {largest} or less, or leave its type out of --types."
        )
    draw.shuffle(others)
    return draw.sample([*needles, *others][:size], size)


def entries(name: str, kind: str, question: Question, images: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """As the file of questions has it, and as the annotations do."""
    answer, needles = question.answer, {fact.photo.path: fact for fact in question.needles}
    precise = answer.photo.path if isinstance(answer, Fact) else str(answer)
    precise = {"True": "yes", "False": "no"}.get(precise, precise)
    truth = {
        "answer": precise,
        "precise_answer": precise,
        "q_type": kind,
        "a_type": "binary" if kind in YES_OR_NO else "generative",
        # Our own keys. Positions count from 0.
        "needles": [
            {"position": images.index(path), "subject": fact.subject, "value": fact.value}
            for path, fact in needles.items()
        ],
        **({"winner": images.index(precise)} if kind == "most" else {}),
    }
    talk = [{"from": "human", "value": question.text}, {"from": "gpt", "value": precise}]
    relevant = [int(image in needles) for image in images]
    return {"id": name, "image": images, "relevant_images": relevant, "conversations": talk}, truth


def build(args: argparse.Namespace) -> None:
    if args.size < 2:
        raise InputError("Every question needs two photos. Give --size 2 or more.")
    if args.questions % 2 and set(args.types) & set(YES_OR_NO):
        raise InputError(f"Each yes/no question is asked twice, so --questions must be even, not {args.questions}.")
    photos = facts.read_photos(args.coco, args.part)
    supplied = {kind: list(supply(kind, photos, args.coco, args.seed)) for kind in TYPES if kind in args.types}
    if not any(supplied.values()):
        raise InputError(f"The {args.part} part's {plural(len(photos), 'photo')} give no such questions. Use more.")
    listed, annotations = [], {}
    for kind, found in supplied.items():
        for number, question in enumerate(found[: args.questions]):
            name = f"{kind}-{number}"
            images = haystack(question, list(photos.values()), args.size, Random(f"{args.seed} {name}"))
            entry, annotations[name] = entries(name, kind, question, images)
            listed.append(entry)
    for name, content in (("retvqa_test_mirage.json", listed), ("annotations.json", annotations)):
        with replacing(args.out / name) as partial:
            partial.write_text(json.dumps(content) + "\n", encoding="utf-8")
    for kind, found in supplied.items():
        kept = found[: args.questions]
        needles = plural(len({fact.photo.path for question in kept for fact in question.needles}), "photo")
        short = f", though {args.questions:,} were asked for" * (len(kept) < args.questions)
        print(f"{kind}: {len(kept):,} of the {len(found):,} that this part supplies{short}, about {needles}.")
    print(f"Wrote {plural(len(listed), 'question')} to {args.out / 'retvqa_test_mirage.json'}.")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m eval.retvqa", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--coco", type=Path, required=True, help="holds the annotations and questions folders")
    parser.add_argument("--part", choices=["test", "dev"], default="test", help="dev: ids that divide by 3")
    parser.add_argument("--size", type=positive, default=10, metavar="N", help="photos a question (default: 10)")
    parser.add_argument("--questions", type=positive, default=40, help="the most of each type (default: 40)")
    parser.add_argument("--types", nargs="+", choices=TYPES, default=YES_OR_NO, help="default: the first three")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, required=True)
    try:
        build(parser.parse_args(argv))
    except MirageError as error:
        sys.exit(printable(error))


if __name__ == "__main__":
    main()
