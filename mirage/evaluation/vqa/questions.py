"""The benchmarks' question files, with their truth where the benchmark publishes it."""

import base64
import csv
import io
import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from PIL import Image

from mirage.errors import InputError
from mirage.evaluation.sampling import stratified
from mirage.formats.conversations import parse_examples
from mirage.formats.files import as_text, located, read_keyed, read_records, read_text

MMBENCH_ROTATION = 1_000_000  # is added to a question's index for each rotation of its options
_LETTERS = "ABCD"
_NOT_SUBMITTED = {"hint", "category", "source", "image", "comment", "l2-category"}
_MAX_CELL = 2**31 - 1  # an image is one cell, far longer than csv allows by default


@dataclass(frozen=True)
class Question:
    question_id: str | int
    """As the file has it. TextVQA's are not unique."""
    prompt: str
    images: tuple[str | bytes, ...]
    truth: Any = None
    facts: dict[str, Any] = field(default_factory=dict)
    """What scoring and submitting need besides."""

    def pictures(self) -> list[str | Image.Image]:
        return [Image.open(io.BytesIO(image)) if isinstance(image, bytes) else image for image in self.images]


def sample_of(questions: list[Question], limit: int | None) -> dict[int, Question]:
    """By their places in the file. MMBench's rotations of one question count as one, since they are scored together."""
    if limit is None:
        return dict(enumerate(questions))
    units: dict[int, dict[int, Question]] = {}
    for place, question in enumerate(questions):
        unit = int(question.question_id) % MMBENCH_ROTATION if "options" in question.facts else place
        units.setdefault(unit, {})[place] = question

    def stratum(unit: dict[int, Question]) -> tuple[Any, str]:
        first = next(iter(unit.values()))
        return first.facts.get("category"), str(first.truth)

    chosen = stratified(list(units.values()), stratum, shuffle=True)[:limit]
    return {place: question for unit in chosen for place, question in unit.items()}


def read_llava(path: Path, image_folder: Path) -> Iterator[Question]:
    for number, entry in enumerate(read_records(path), 1):
        with located(path, f"entry {number}"):
            facts = {key: as_text(entry[key]) for key in ("image", "category") if entry.get(key) is not None}
            image = os.path.abspath(image_folder / entry["image"])
            yield Question(entry["question_id"], as_text(entry["text"]), (image,), facts=facts)


def read_retvqa(path: Path, image_folder: Path) -> Iterator[Question]:
    entries = read_records(path)
    for number, (entry, example) in enumerate(
        zip(entries, parse_examples(entries, path, image_folder), strict=True), 1
    ):
        with located(path, f"entry {number}"):
            images = tuple(os.path.abspath(image) for image in example.images)
            yield Question(entry["id"], example.turns[0][0], images, facts={"relevant": example.relevant})


def read_mmbench(path: Path, _: Path, *, instruction: str) -> Iterator[Question]:
    rows = _mmbench_rows(path)
    images = {row["index"].strip(): row["image"] for row in rows}  # a cell may hold the index of the row that has it
    for number, row in enumerate(rows, 1):
        with located(path, f"row {number}"):
            cells = {name: cell for name, cell in row.items() if cell.strip().lower() not in ("", "nan", "none")}
            options = [cells[letter] for letter in itertools.takewhile(cells.__contains__, _LETTERS)]
            lines = [*filter(None, [cells.get("hint")]), cells["question"], *map("{}. {}".format, _LETTERS, options)]
            kept = {name: cell for name, cell in row.items() if name not in _NOT_SUBMITTED}
            question = Question(
                int(cells["index"]),
                "\n".join([*lines, instruction]),
                (base64.b64decode(images.get(cells["image"].strip(), cells["image"])),),
                cells.get("answer"),
                {"options": options, "row": kept},
            )
            try:
                question.pictures()
            except (OSError, Image.DecompressionBombError) as error:
                raise InputError("Its image cannot be read. Spreadsheets cut long cells: download it again.") from error
            yield question


def _mmbench_rows(path: Path) -> list[dict[str, str]]:
    csv.field_size_limit(_MAX_CELL)
    rows = [row for row in csv.reader(io.StringIO(read_text(path)), delimiter="\t") if any(map(str.strip, row))]
    names = [
        name.strip().lower() if len(name.strip()) > 1 else name.strip().upper() for row in rows[:1] for name in row
    ]
    if not {"index", "question", "image", "A"}.issubset(names):
        raise InputError(f"{path} must begin with MMBench's tab-separated column names: index, question, A, image...")
    for number, row in enumerate(rows[1:], 1):
        if len(row) > len(names):
            raise InputError(f"{path}, row {number}: it has more cells than there are columns.")
    return [dict(itertools.zip_longest(names, row, fillvalue="")) for row in rows[1:]]


def with_pope_labels(questions: list[Question], folder: Path) -> list[Question]:
    """A category's labels are matched by their order, as in the published evaluation: the ids do not agree."""
    if not all("category" in question.facts for question in questions):
        raise InputError("Every POPE question needs a category, which names its file of labels.")
    labels = {}
    for category, count in Counter(question.facts["category"] for question in questions).items():
        path = folder / f"coco_pope_{category}.json"
        with located(path, "read as POPE's labels"):
            found = [entry["label"].strip().lower() for entry in read_records(path)]
        if len(found) != count or not {"yes", "no"}.issuperset(found):
            raise InputError(f"{path} must label {count:,} questions yes or no, in order. It has {len(found):,} lines.")
        labels[category] = iter(found)
    return [replace(question, truth=next(labels[question.facts["category"]])) for question in questions]


def with_answers_by_id(questions: list[Question], path: Path, *, key: str) -> list[Question]:
    entries = read_keyed(path)
    return _with_truth(questions, path, lambda question: as_text(entries[str(question.question_id)][key]))


def with_retvqa_answers(questions: list[Question], path: Path) -> list[Question]:
    """A question's type is its category. ``winner``, the position of the photo that is asked for, is our own key."""
    entries, typed = read_keyed(path), []
    for question in _with_truth(questions, path, lambda one: as_text(entries[str(one.question_id)]["precise_answer"])):
        entry = entries[str(question.question_id)]
        facts = {"category": str(entry["q_type"]), "winner": entry.get("winner")} if "q_type" in entry else {}
        typed.append(replace(question, facts=question.facts | facts))
    return typed


def with_textvqa_answers(questions: list[Question], path: Path) -> list[Question]:
    content = read_keyed(path)
    with located(path, "read as TextVQA's answers"):
        answers = {
            (entry["image_id"], entry["question"].lower()): list(map(as_text, entry["answers"]))
            for entry in content["data"]
        }
    return _with_truth(questions, path, lambda one: answers[one.question_id, _without_ocr(one.prompt).lower()])


def _without_ocr(prompt: str) -> str:
    if prompt.startswith("OCR tokens: "):
        return prompt.partition("Question: ")[2].partition(" Short answer:")[0]
    return prompt.split("\n")[prompt.startswith("Reference OCR token:")]


def _with_truth(questions: list[Question], path: Path, truth_of: Callable[[Question], Any]) -> list[Question]:
    answered = []
    for question in questions:
        with located(path, f"looking for the answer to question {question.question_id}"):
            answered.append(replace(question, truth=truth_of(question)))
    return answered
