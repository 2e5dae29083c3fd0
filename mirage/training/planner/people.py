"""People's own questions and captions, which are not ours to ship. Their labels are, by a hash of each text."""

from __future__ import annotations

from itertools import groupby
from pathlib import Path

import xxhash

from mirage.formats.files import read_json, read_records
from mirage.query.words import split
from mirage.training.planner.labelling import Request, by_heading
from mirage.training.planner.templates import FOUND, Span, sections

LABELS = Path(__file__).with_suffix(".txt")
_ROLES = {".": None, "[": FOUND, "{": "asked", "<": "other"}


def peoples_questions(questions: Path, labels: Path = LABELS) -> dict[str, Request]:
    """Those of a JSON Lines file that ``labels`` covers, by their text. A label is a sign for each word's role."""
    known = {line.split()[0]: (heading, line.split()[1]) for heading, line in sections(labels)}
    found = {}
    for text in (entry["question"] for entry in read_records(questions)):
        if (key := text_hash(text)) in known:
            heading, signs = known.pop(key)
            runs = groupby(zip(signs, split(text), strict=True), key=lambda pair: pair[0])
            found[text] = by_heading(
                heading, [Span(_ROLES[sign], tuple(word for _, word in run)) for sign, run in runs]
            )
    return found


def text_hash(text: str) -> str:
    return xxhash.xxh32_hexdigest(" ".join(split(text)).encode())


def peoples_captions(coco: Path) -> list[str]:
    captions = [one["caption"] for one in read_json(coco / "annotations" / "captions_train2017.json")["annotations"]]
    if (more := coco / "questions" / "more-captions-train2017.jsonl").exists():
        captions += [caption for entry in read_records(more) for caption in entry["captions"]]
    return captions
