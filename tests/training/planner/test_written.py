"""Requests that were labelled one by one."""

import json
from pathlib import Path
from random import Random

import pytest

from mirage.query.config import Tag
from mirage.query.query import Kind
from mirage.query.words import split
from mirage.training.planner.varying import Variations
from mirage.training.planner.written import Written, model_written, peoples_questions, sections, text_hash

EVAL = Path(__file__).parents[3] / "eval"


@pytest.mark.parametrize(
    ("line", "plan", "tags"),
    [
        ("[buses] with no [people]", "list and _ not _", [Tag.FIND, Tag.NONE, Tag.OTHER]),
        ("no [people]", "list not _", [Tag.NONE, Tag.FIND]),
        ("[cats] or [dogs]", "list or _ _", [Tag.FIND, Tag.JOIN, Tag.FIND]),
        ("[beds] sans [cats] or [dogs]", "list and _ not or _ _", [Tag.FIND, *[Tag.NONE, Tag.OTHER] * 2]),
        ("[bed] with no {cat} or {dog}", "the _ not or _ _", [Tag.FIND, Tag.NONE, Tag.ASKED, Tag.NONE, Tag.OTHER]),
    ],
)
def test_what_must_be_absent_is_not_the_subject(line, plan, tags):
    assert Written.parse(line, Kind.WHICH_IMAGES, plan.split()).tags() == tags


def test_every_request_fills_its_plan_and_still_does_when_varied():
    requests, random = model_written(), Random(0)
    varied = Variations(requests, ["A man on a horse."], dict.fromkeys(("noun", "nouns"), lambda _: "kiwi"))
    for request in (one for one in requests if "_" in one.steps):
        for one in (request, varied.vary(request, random)):
            assert len(one.slots()) == one.steps.count("_"), request.text


def test_no_measured_request_is_trained_on():
    lines = [line for file in EVAL.glob("requests_*.txt") for line in file.read_text("utf-8").splitlines()[1:]]
    measured = {text_hash(line.split(" | ", 2)[2]) for line in lines}
    measured |= {text_hash(Written.parse(line, Kind.OPEN).text) for _, line in sections(EVAL / "logic_questions.txt")}
    assert len(measured) > 400
    assert not measured & {text_hash(one.text) for one in model_written()}


def test_peoples_questions_are_joined_to_their_labels_by_hash(tmp_path):
    asked = ["What colour is the red bus?", "Unlabelled?"]
    (tmp_path / "questions.jsonl").write_text("\n".join(json.dumps({"question": text}) for text in asked))
    (tmp_path / "labels.txt").write_text(f"== OPEN\n{text_hash(asked[0].lower())} ....[[.\n")
    (one,) = peoples_questions(tmp_path / "questions.jsonl", tmp_path / "labels.txt")
    assert (one.kind, one.phrases("["), sum((span.words for span in one.spans), ())) == (
        Kind.OPEN,
        ["red bus"],
        tuple(split(asked[0])),
    )
