import json
import random
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from eval.retvqa import facts, words
from eval.retvqa.__main__ import TYPES, main
from mirage.evaluation.vqa.benchmarks import BENCHMARKS

PLURALS = {"bus": "buses", "giraffe": "giraffes", "knife": "knives", "sheep": "sheep", "couch": "couches"}
CLASSES = [*PLURALS, "person"]
NOUNS = {"person": "man", "couch": "sofa"}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """A made-up COCO folder, and what is true of each class in each photo."""
    folder, draw = tmp_path_factory.mktemp("coco"), random.Random(0)
    truth, boxes, asked = {}, [], []
    for photo in range(240):
        truth[photo] = {}
        for name in draw.sample(CLASSES, draw.choice([1, 1, 2])):
            sides = [draw.choice([30] * 9 + [3]) for _ in range(draw.choice([1, 2, 3, 6]))]
            colour, seat = draw.choice(["red", "blue", "red and blue"]), draw.choice(["bench", "chair", "grass"])
            truth[photo][name] = {"colour": colour, "relation": seat, "count": len(sides), "plain": min(sides) == 30}
            boxes += [{"image_id": photo, "category_id": CLASSES.index(name), "bbox": [0, 0, s, s]} for s in sides]
            noun = NOUNS.get(name, name)
            asked += [(photo, f"What color is the {noun}?", colour), (photo, f"What is the {noun} sitting on?", seat)]
        asked += [(photo, f"What color is the {name}?", "red") for name in CLASSES if name not in truth[photo]]
    images = [{"id": photo, "file_name": f"{photo}.jpg", "width": 100, "height": 100} for photo in truth]
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES)]
    lines = (json.dumps({"image_id": photo, "question": text, "answers": [said]}) for photo, text, said in asked)
    for name, text in {
        "annotations/instances_val2017.json": json.dumps(
            {"images": images, "categories": categories, "annotations": boxes}
        ),
        "questions/val2017.jsonl": "\n".join(lines),
    }.items():
        (folder / name).parent.mkdir()
        (folder / name).write_text(text)
    return folder, truth


@pytest.fixture
def build(world, tmp_path):
    def build(*flags):
        main(list(map(str, ["--coco", world[0], "--out", tmp_path, "--types", *TYPES, "--questions", 20, *flags])))
        retvqa = BENCHMARKS["retvqa"]
        questions = list(retvqa.read(tmp_path / "retvqa_test_mirage.json", world[0]))
        return retvqa.add_truth(questions, tmp_path / "annotations.json")

    return build


def ids(question):
    return [int(Path(image).stem) for image in question.images]


def needles(question):
    return {photo for photo, relevant in zip(ids(question), question.facts["relevant"], strict=True) if relevant}


def subjects(question):
    said, plural = question.prompt.rstrip("?").split(), question.facts["category"] not in ("colour", "relation")
    called = {many: name for name, many in PLURALS.items()} if plural else {name: name for name in CLASSES}
    return [(called | {"man": "person"})[word] for word in said if word in called or word == "man"]


@pytest.mark.parametrize("part", ["dev", "test"])
def test_every_answer_is_true_and_only_its_needle_holds_a_subject(build, world, part):
    questions, truth = build("--part", part), world[1]
    assert {question.facts["category"] for question in questions} == set(TYPES)
    for question in questions:
        kind, photos, text = question.facts["category"], ids(question), question.prompt
        assert len(set(photos)) == 10
        assert {photo % 3 == 0 for photo in photos} == {part == "dev"}
        found = [(photo, truth[photo][name]) for name in subjects(question) for photo in photos if name in truth[photo]]
        assert sorted(photo for photo, _ in found) == sorted(needles(question))
        values = [thing.get(kind, thing["count"]) for _, thing in found]
        if kind not in ("colour", "relation"):
            assert all(thing["plain"] and thing["count"] <= 5 for _, thing in found)
        if kind == "total":
            assert int(question.truth) == sum(values) > len(values)
        elif kind == "most":
            assert [photo for photo, thing in found if thing["count"] == max(values)] == [
                photos[question.facts["winner"]]
            ]
        else:
            a, b = values
            assert "red and blue" not in values
            assert {a, b} != {"bench", "chair"}
            tests = {"different": a != b, "greater": a > b, "smaller": a < b, "": a == b}
            assert next(holds for word, holds in tests.items() if word in text) == (question.truth == "yes")


def test_the_words_of_a_question_say_nothing_of_its_answer(build):
    answers = defaultdict(Counter)
    for question in build("--types", "colour", "count", "relation"):
        answers[question.prompt][question.truth] += 1
    assert sum(map(Counter.total, answers.values())) == 60
    assert all(counts["yes"] == counts["no"] for counts in answers.values())


def test_a_larger_size_only_adds_distractors(build):
    small, large = build("--size", 3), build("--size", 30)
    for one, other in zip(small, large, strict=True):
        assert (one.prompt, one.truth, needles(one)) == (other.prompt, other.truth, needles(other))
        assert set(ids(one)) < set(ids(other))
    assert len({question.facts["relevant"].index(True) for question in large}) > 10
    assert small == build("--size", 3) != build("--size", 3, "--seed", 1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--size 1", "--size 2 or more"),
        ("--size 2", "--size 3 or more"),
        ("--size 160", r"Give --size \d+ or less"),
        ("--questions 3", "must be even"),
        ("--coco nowhere", "does not exist"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(build, tmp_path, flags, message):
    with pytest.raises(SystemExit, match=message):
        build(*flags.split())
    assert not list(tmp_path.iterdir())


def test_answers_that_may_mean_one_thing_do_not_differ():
    for pair in [("sofa", "couch"), ("tennis ball", "balls"), ("hay", "grass"), ("park benches", "chair")]:
        assert not words.plainly_differ(*pair)
    assert words.plainly_differ("laptop", "couch")


def test_a_thing_is_on_the_one_piece_of_furniture_whose_box_holds_it():
    corners = {"bed": [(0, 0, 50, 50)], "couch": [(30, 0, 100, 50)], "cat": [(5, 5, 25, 25)]}
    corners |= {"dog": [(32, 5, 48, 45)], "laptop": [(60, 40, 90, 70)]}  # within both; and mostly outside
    photo = facts.Photo("0.jpg", {name: [0.1] for name in corners}, corners)
    assert [(fact.subject, fact.value) for fact in facts._on(photo)] == [("cat", "bed")]
