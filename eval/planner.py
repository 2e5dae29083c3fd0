"""Score a planner on questions that it was not trained on, and on MMReD's three wordings.

    python -m eval.planner checkpoints/mirage-small/planner [--coco DIR] [--errors]

A reading is right when its kind, what to find, what is asked and its plan all are. Every second question is for
development, and --errors shows only those, so that the others stay unseen while wordings are written.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mmred_env
from mirage.formats.files import read_records
from mirage.query.decoding import phrase
from mirage.query.grammar import THE, Grammar, Token
from mirage.query.planner import Planner
from mirage.query.query import Kind, Query
from mirage.query.words import Word
from mirage.training.planner.mmred_plans import VOCABULARY, gold_plan
from mirage.training.planner.written import ALTERNATIVE, ASKED, FOUND, Written, peoples_questions, sections

QUESTIONS = Path(__file__).with_name("planner_questions.txt")
LOGIC = QUESTIONS.with_name("logic_questions.txt")


def labelled_questions() -> Iterator[tuple[str, str, dict[str, Any]]]:
    """(group, text, the fields that its reading must have)"""
    for (kind, *steps), line in sections(QUESTIONS):
        yield _in_house(line) if kind == "MMRED" else _of_photos(Written.parse(line, Kind[kind], steps))
    for (kind, *steps), line in sections(LOGIC):
        _, text, fields = _of_photos(Written.parse(line, Kind[kind], steps))
        if steps:  # of several joined things none is the subject, and the plan holds them all
            del fields["subject"], fields["asked"]
        yield "Not, or and except", text, fields


def _in_house(line: str) -> tuple[str, str, dict[str, Any]]:
    label, text = line.split(": ", 1)
    qtype, *pairs = label.split()
    values: dict[str, Any] = {k: int(v) if v.isdigit() else v for k, v in (pair.split("=") for pair in pairs)}
    return "MMReD, reworded", text, {"plan": gold_plan(qtype, **values)}


def _of_photos(request: Written) -> tuple[str, str, dict[str, Any]]:
    finds, asked, steps = request.phrases(FOUND), request.phrases(ASKED), request.steps
    scans = steps[:1] not in ((), (THE,)) or request.kind is Kind.SUMMARY
    fields: dict[str, Any] = {"kind": request.kind, "needs_every_image": scans}
    fields |= {"subject": " ".join(finds) or None, "asked": " ".join(asked) or None}
    if not steps:
        fields["alternatives" if request.kind is Kind.CHOICE else "without"] = tuple(request.phrases(ALTERNATIVE))
    else:
        phrases = (phrase(list(map(Word, one.split()))) for one in (*finds, *asked))
        tokens = [Token("<phrase>", next(phrases)) if step == "_" else Token(step) for step in steps]
        fields["plan"] = Grammar().parse(tokens)
    group = "Whole collection" if steps else "Is B in the photo of A" if asked else "Other questions"
    return group, request.text, fields


def of_people(coco: Path) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Which words say what to find is partly a matter of taste, so the kind is also scored alone."""
    questions = coco / "questions" / "val2017.jsonl"
    tested = {one["question"] for one in read_records(questions) if one["image_id"] % 3}
    for request in peoples_questions(questions, QUESTIONS.with_name("people_questions.txt")):
        part, fields = "test" if request.text in tested else "development", _of_photos(request)[2]
        yield f"People's, the kind ({part})", request.text, {"kind": request.kind}
        yield f"People's, every word ({part})", request.text, fields


def _fits(question: Query, fields: dict[str, Any]) -> bool:
    return all(getattr(question, name) == value for name, value in fields.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("planner", type=Path)
    parser.add_argument("--encoder", help="a local copy of the text encoder")
    parser.add_argument("--coco", type=Path, help="holds people's questions, in questions/val2017.jsonl")
    parser.add_argument("--errors", action="store_true", help="show the development questions that are misread")
    parser.add_argument("--per-task", type=int, default=4, help="MMReD questions for each task and wording")
    args = parser.parse_args()
    planner = Planner.load(args.planner, encoder=args.encoder)
    cases = [
        (f"{group} ({'test' if number % 2 else 'development'})", text, fields)
        for number, (group, text, fields) in enumerate(labelled_questions())
    ]
    cases += of_people(args.coco) if args.coco else ()
    for wording in (1, 2, 3):
        for sample in mmred_env.generate([32], args.per_task, seed=wording, wording=wording):
            plan = gold_plan(sample.qtype, **sample.params)
            cases.append((f"MMReD, wording {wording}", sample.question, {"plan": plan}))
    marks = defaultdict(list)
    for group, text, fields in cases:
        question = planner.read(text, VOCABULARY if group.startswith("MMReD") else None)
        marks[group].append(_fits(question, fields))
        if args.errors and not marks[group][-1] and "(test)" not in group:
            print(f"{text}\n    {question.kind.name} | {question.subject} | {question.asked} | {question.plan}")
    for group, right in sorted(marks.items()):
        print(f"{group:40} {sum(right):4} of {len(right):4}")


if __name__ == "__main__":
    main()
