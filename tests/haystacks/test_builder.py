import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from haystacks import HaystackError, Question, build, load_coco, read_questions, stage, write_questions
from mirage.cli import main
from tests.haystacks.toy import check_against_labels, write_coco


@pytest.mark.parametrize("draw", ["official", "paired"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("needles", "size"), [([1], 1), ([1], 2), ([1], 25), ([2, 3], 3), ([2, 3], 25)])
def test_questions_are_true_to_the_labels(tmp_path, draw, seed, needles, size):
    labels = write_coco(tmp_path, seed=seed)
    questions = build(load_coco(tmp_path, "val2017"), size, needles=needles, questions=60, seed=seed, draw=draw)
    check_against_labels(questions, labels, size)
    assert Counter(question.answer for question in questions) == {"yes": 30, "no": 30}
    assert {len(question.needles) for question in questions} == set(needles)
    assert {question.meaning.kind for question in questions} == ({"single"} if needles == [1] else {"all", "any"})


@pytest.mark.parametrize("needles", [[1], [2, 3]])
def test_paired_questions_turn_on_one_needle(tmp_path, needles):
    labels = write_coco(tmp_path)
    questions = build(load_coco(tmp_path, "val2017"), 4, needles=needles, questions=60, draw="paired")
    for question in questions:
        kind, _, target = question.meaning
        assert any(target in labels[path] for path in question.distractors)
        if (kind, question.answer) in [("all", "no"), ("any", "yes")]:
            assert [target in labels[path] for path in question.needles].count(kind == "any") == 1
    answers = Counter((question.text, question.answer) for question in questions)
    assert all(answers[text, "yes"] == answers[text, "no"] for text, _ in answers)


@pytest.mark.parametrize("needles", [[1], [2, 3]])
def test_staging_keeps_the_words_and_answers_and_only_adds_distractors(tmp_path, needles):
    write_coco(tmp_path, "train2017", seed=1)
    labels = write_coco(tmp_path, photos=120) | write_coco(tmp_path, "more", seed=2)
    given = build(load_coco(tmp_path, "train2017"), 3, needles=needles, questions=40)
    photos = load_coco(tmp_path, "val2017")
    small, large = stage(given, photos, 5), stage(given, photos, 25)
    widest = stage(given, photos, 90, distractors=[load_coco(tmp_path, "more")])
    for staged, size in ((small, 5), (large, 25), (widest, 90)):
        check_against_labels(staged, labels, size)
        assert [(one.text, one.answer, one.extra) for one in staged] == [(q.text, q.answer, q.extra) for q in given]
        assert [one.needles for one in staged] == [one.needles for one in small]
    assert [len(one.needles) for one in small] == [len(one.needles) for one in given]
    assert all(
        one.distractors == more.distractors[: len(one.distractors)] for one, more in zip(small, large, strict=True)
    )
    assert stage(given, photos, 5, seed=1) != small
    with pytest.raises(HaystackError, match="largest N possible"):
        stage(given, photos, 120)


def test_staging_leaves_out_both_answers_of_what_the_photos_cannot_ask(tmp_path, capsys):
    labels = write_coco(tmp_path)
    apart = [path for path, held in labels.items() if not {"dog", "kite"} <= held]
    content = json.loads((file := tmp_path / "annotations" / "instances_val2017.json").read_text())
    content["images"] = [image for image in content["images"] if f"val2017/{image['file_name']}" in apart]
    file.write_text(json.dumps(content))
    pairs = [("dog", "kite"), ("person", "dog"), ("zebra", "dog"), ("Dog", "Apple")]
    texts = [f"For the image with a {anchor}, is there a {target}?" for anchor, target in pairs]

    def staged(texts):
        given = [Question(text, answer, ["gone.jpg"], []) for text in texts for answer in ("yes", "no")]
        write_questions(given, tmp_path / "given.json")
        flags = ["--coco", str(tmp_path), "--sizes", "3", "--out", str(tmp_path / "out")]
        return main(["haystacks", "stage", str(tmp_path / "given.json"), *flags]), capsys.readouterr().err

    assert "Left out 6 of the 8 questions" in staged(texts)[1]
    kept = read_questions(tmp_path / "out" / "visual_haystack_3.json")
    assert [(one.text, one.answer) for one in kept] == [(texts[3], "yes"), (texts[3], "no")]
    for refused, message in ((texts[:3], "None of the 6 questions"), (["Is it red?"], "follows no template")):
        status, said = staged(refused)
        assert status == 1
        assert message in said


def test_smaller_sets_are_the_start_of_larger_ones(tmp_path):
    write_coco(tmp_path)
    photos = load_coco(tmp_path, "val2017")
    for small, large in zip(build(photos, 5, questions=10), build(photos, 20, questions=40), strict=False):
        assert (small.text, small.needles, small.distractors) == (large.text, large.needles, large.distractors[:4])
    assert build(photos, 5, seed=1, questions=10) != build(photos, 5, questions=10)


def test_the_largest_size_is_named_and_more_distractors_raise_it(tmp_path):
    labels = write_coco(tmp_path / "coco") | write_coco(tmp_path / "coco", "train2017", 30, 1)
    photos = load_coco(tmp_path / "coco", "val2017")
    largest = 1 + min(
        sum(name not in labels[path] for path in photos.paths) for name in set(photos.classes) - {"person"}
    )
    check_against_labels(build(photos, largest, questions=40), labels, largest)
    with pytest.raises(HaystackError, match=f"largest N possible is {largest}\\."):
        build(photos, largest + 1)
    others = [load_coco(tmp_path / "coco", split) for split in ("val2017", "train2017")]
    questions = build(photos, largest + 10, questions=40, distractors=others)
    check_against_labels(questions, labels, largest + 10)
    assert [question.needles for question in questions] == [one.needles for one in build(photos, 1, questions=40)]


def test_another_process_builds_the_same_bytes_without_torch(tmp_path):
    write_coco(tmp_path)
    command = ["haystacks", "build", "--coco", str(tmp_path), "--sizes", "1", "9", "--questions", "20", "--out"]
    assert main([*command, str(tmp_path / "here")]) == 0
    script = "import sys; from mirage.cli import main; main(sys.argv[1:]); sys.exit('torch' in sys.modules)"
    settings = {"cwd": Path(__file__).parents[2], "env": os.environ | {"PYTHONHASHSEED": "7"}}
    subprocess.run([sys.executable, "-c", script, *command, tmp_path / "there"], check=True, **settings)
    for name in ("visual_haystack_oracle.json", "visual_haystack_9.json"):
        assert (tmp_path / "here" / name).read_bytes() == (tmp_path / "there" / name).read_bytes()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--questions 5", "must be even"),
        ("--needles 1 2", "Build each apart"),
        ("--needles 2 3 --sizes 2", "no room for 3"),
        ("--split test", "The splits there: val2017"),
        ("--part 0/60", "No two classes"),
        ("--sizes 4 5 --seed 1", "holds other questions"),
    ],
)
def test_a_refused_build_leaves_the_files_as_they_were(tmp_path, capsys, flags, message):
    write_coco(tmp_path)
    command = [
        "haystacks",
        "build",
        "--coco",
        str(tmp_path),
        "--sizes",
        "5",
        "--questions",
        "4",
        "--out",
        f"{tmp_path}/q",
    ]
    assert main(command) == main(command) == 0
    before = {path: path.read_bytes() for path in (tmp_path / "q").iterdir()}
    assert main([*command, *flags.split()]) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in (tmp_path / "q").iterdir()} == before
