"""Measure people's own questions (vqa-v1). A reply is right if it holds the words of the commonest answer.

    python -m eval.people --coco DIR --work DIR

one photo  Any question, with only its photo, beside plain SmolVLM with one view of it and the same request for brevity.
named      Open questions that name a class which their photo shows, among 99 photos that do not show it.
           The first photo that is cited must be theirs.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from eval.coco import Photos, load_photos, measuring, share
from mirage import MirageModel
from mirage.bench.peers import PlainSmolvlm
from mirage.evaluation.solvers.mirage_model import reply_of
from mirage.evaluation.vqa.metrics import normalise
from mirage.formats.files import read_records
from mirage.readers.llama import BRIEF_HINT

REPLY_TOKENS = 24


def holds(reply: str, answer: str) -> bool:
    return f" {normalise(answer)} " in f" {normalise(reply)} "


def peoples_questions(coco: Path, photos: Photos, rng: np.random.Generator) -> list[dict[str, Any]]:
    """Shuffled, and each with the ``row`` of its photo."""
    rows = {int(path.stem): row for row, path in enumerate(photos.index.paths) if path}
    asked = (one for one in read_records(coco / "questions" / "val2017.jsonl") if one["source"] == "vqa-v1")
    questions = [one | {"row": rows[one["image_id"]]} for one in asked if one["image_id"] in rows]
    return [questions[number] for number in rng.permutation(len(questions))]


def naming(questions: list[dict[str, Any]], photos: Photos) -> Iterator[tuple[dict[str, Any], int]]:
    """Each with the class that it names."""
    for one in questions:
        if one["answers"][0] not in ("yes", "no") and not one["question"].lower().startswith("how many"):
            shown = (column for column in np.flatnonzero(photos.area[one["row"]]) if photos.classes[column] != "person")
            named = [column for column in shown if re.search(rf"\b{photos.classes[column]}(s|es)?\b", one["question"])]
            if named:
                yield one, int(named[0])


def main() -> None:
    parser = measuring(__doc__)
    parser.add_argument("--one-photo", type=int, default=120, help="questions")
    parser.add_argument("--named", type=int, default=80, help="questions")
    parser.add_argument("--show", action="store_true", help="print every reply")
    args = parser.parse_args()
    model = MirageModel.from_pretrained(args.model)
    photos = load_photos(model, args.coco, args.work, args.part)
    rng = np.random.default_rng(0)
    questions = peoples_questions(args.coco, photos, rng)

    marks = []
    for one, column in islice(naming(questions, photos), args.named):
        others = rng.choice(np.flatnonzero(photos.area[:, column] == 0), 99, replace=False)
        answer = model.answer(photos.index.subset([*others, one["row"]]), one["question"], max_new_tokens=REPLY_TOKENS)
        first = bool(answer.evidence) and answer.evidence[0].position == 99
        marks.append((first and holds(reply_of(answer), one["answers"][0]), first, not answer.found))
        if args.show:
            print(marks[-1], one["question"], one["answers"][0], answer.text, answer.read_as, sep=" | ", flush=True)
    for name, column in zip(("right", "their photo is first", "nothing found"), zip(*marks, strict=True), strict=False):
        print(f"named, {name}: {share(column)}", flush=True)

    marks, plain = [], PlainSmolvlm(model) if args.one_photo else None
    for one in questions[: args.one_photo]:
        assert plain is not None
        photo, text, truth = photos.index.subset([one["row"]]), one["question"], one["answers"][0]
        answer = model.answer(photo, text, max_new_tokens=REPLY_TOKENS)
        theirs = plain.answer([path for path in photo.paths if path], f"{text}\n{BRIEF_HINT}", REPLY_TOKENS)
        marks.append((holds(reply_of(answer), truth), holds(theirs, truth), not answer.found))
        if args.show:
            print(marks[-1], text, truth, answer.text, theirs, sep=" | ", flush=True)
    for name, column in zip(("right", "plain SmolVLM", "nothing found"), zip(*marks, strict=True), strict=False):
        print(f"one photo, {name}: {share(column)}")


if __name__ == "__main__":
    main()
