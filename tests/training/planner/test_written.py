"""Requests that were labelled one by one, and the queries that they stand for."""

import json
import re
from pathlib import Path
from random import Random

import pytest

from mirage.plans import language as lang
from mirage.query.config import Kind, Tag
from mirage.query.dates import ALWAYS, read
from mirage.query.quantities import bounds
from mirage.query.query import Query
from mirage.query.words import split
from mirage.training.planner.gold import gold_query, unmarked
from mirage.training.planner.labelling import label, written
from mirage.training.planner.people import peoples_questions, text_hash
from mirage.training.planner.templates import WORDINGS, sections

EVAL = Path(__file__).parents[3] / "eval"
# Those that use no rule, and so can be typed as they stand.
PLAIN = [
    (heading, line)
    for file in sorted(WORDINGS.glob("*.txt"))
    for heading, line in sections(file)
    if heading[0].isupper() and not set(line) & set("<|\\")
]
QUALIFIERS = ("date", "place", "name", "field", "unchecked", "number")


@pytest.mark.parametrize(
    ("line", "plan", "tags"),
    [
        ("[buses] minus [people]", "list and _ not _", [Tag.FIND, Tag.NONE, Tag.OTHER]),
        ("no [people]", "list not _", [Tag.NONE, Tag.FIND]),
        ("[cats] or [dogs]", "list or _ _", [Tag.FIND, Tag.JOIN, Tag.FIND]),
        ("[beds] sans [cats] or [dogs]", "list and _ not or _ _", [Tag.FIND, *[Tag.NONE, Tag.OTHER] * 2]),
        (
            "[bed] no [asked:cat] or [asked:dog]",
            "the _ not or _ _",
            [Tag.FIND, Tag.NONE, Tag.ASKED, Tag.NONE, Tag.OTHER],
        ),
    ],
)
def test_what_must_be_absent_is_not_the_subject(line, plan, tags):
    assert label(written(f"WHICH_IMAGES {plan}", line)).tags == tags


def _is_counted(span, query):
    limits = [(one.least, one.most) for one in query.counted.values()]
    return span.role == "number" and bounds(" ".join(span.words)) in [*limits, (1, None)]


def test_every_qualifier_of_a_request_is_a_filter_or_is_unchecked_and_its_query_can_be_stored():
    before = Query("Which photos show a dog?", lang.List(lang.Shows("dog")))
    for heading, line in Random(0).sample(PLAIN, 1500):
        request = written(heading, line)
        query = gold_query(request, unmarked(line), lambda _: ("cat", "dog"), before)
        if query.plan is None or any(getattr(read(words), "spans", 0) == (ALWAYS,) for words in _dates(line)):
            continue
        kept = " ".join([*query.unchecked, *(getattr(one, "words", "") for one in query.filters)]).lower()
        for span in (span for span in request.spans if span.role in QUALIFIERS and not _is_counted(span, query)):
            assert set(span.words) & set(split(kept)), line
        again = Query.from_dict(json.loads(json.dumps(query.to_dict())))
        assert (again.plan, again.filters, again.unchecked) == (query.plan, query.filters, query.unchecked), line


def _dates(line):
    return re.findall(r"\[date:(.*?)]", line)


def test_no_measured_request_is_trained_on():
    lines = [line for file in EVAL.glob("requests_*.txt") for line in file.read_text("utf-8").splitlines()[1:]]
    measured = [line.split(" | ", 2)[2] for line in lines]
    measured += [unmarked(line) for _, line in sections(EVAL / "logic_questions.txt")]
    measured += [json.loads(line)["text"] for line in (EVAL / "blind_test.jsonl").read_text("utf-8").splitlines()]
    assert len(measured) > 800
    assert not set(map(text_hash, measured)) & {text_hash(unmarked(line)) for _, line in PLAIN}


def test_peoples_questions_are_joined_to_their_labels_by_hash(tmp_path):
    asked = ["What colour is the red bus?", "Unlabelled?"]
    (tmp_path / "questions.jsonl").write_text("\n".join(json.dumps({"question": text}) for text in asked))
    (tmp_path / "labels.txt").write_text(f"== OPEN\n{text_hash(asked[0].lower())} ....[[.\n")
    [(text, one)] = peoples_questions(tmp_path / "questions.jsonl", tmp_path / "labels.txt").items()
    assert (text, one.kind, one.spans[1], one.text) == (
        asked[0],
        Kind.OPEN,
        ("F", ("red", "bus")),
        " ".join(split(text)),
    )
