import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from eval.mirrored import enlarge
from haystacks import HaystackError, build, load_coco, read_questions
from mirage.cli import main
from tests.haystacks.toy import write_coco


def check_against_labels(questions, labels, size):
    for question in questions:
        kind, anchor, target = question.meaning
        assert anchor not in ("person", target)
        assert len({*question.needles, *question.distractors}) == size
        assert all(anchor in labels[path] for path in question.needles)
        assert not any(anchor in labels[path] for path in question.distractors)
        assert not question.distractors or any(target in labels[path] for path in question.distractors)
        shown = [target in labels[path] for path in question.needles]
        assert (any if kind == "any" else all)(shown) == (question.answer == "yes")
        if (kind, question.answer) in [("all", "no"), ("any", "yes")]:
            assert shown.count(kind == "any") == 1
    answers = Counter((question.text, question.answer) for question in questions)
    assert all(answers[text, "yes"] == answers[text, "no"] for text, _ in answers)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("needles", "size"), [([1], 1), ([1], 2), ([1], 25), ([2, 3], 3), ([2, 3], 25)])
def test_questions_follow_the_rule(tmp_path, seed, needles, size):
    labels = write_coco(tmp_path, seed=seed)
    questions = build(load_coco(tmp_path, "val2017"), size, needles=needles, questions=60, seed=seed)
    check_against_labels(questions, labels, size)
    assert {len(question.needles) for question in questions} == set(needles)
    assert {question.meaning.kind for question in questions} == ({"single"} if needles == [1] else {"all", "any"})


def test_the_test_part_of_real_coco_reaches_a_thousand(coco, tmp_path):
    flags = ["--part", "1,2/3", "--sizes", "1000", "--small", "--out", str(tmp_path)]
    assert main(["haystacks", "build", "--coco", str(coco), *flags]) == 0
    content = json.loads((coco / "annotations" / "instances_val2017.json").read_text())
    names = {category["id"]: category["name"] for category in content["categories"]}
    labels = {f"val2017/{image['file_name']}": set() for image in content["images"] if image["id"] % 3}
    for box in content["annotations"]:
        labels.get(f"val2017/{box['image_id']:012}.jpg", set()).add(names[box["category_id"]])
    questions = read_questions(tmp_path / "visual_haystack_1000.json")
    assert len(questions) == 100
    check_against_labels(questions, labels, 1000)


def test_smaller_sets_are_the_start_of_larger_ones(tmp_path):
    write_coco(tmp_path)
    photos = load_coco(tmp_path, "val2017")
    for small, large in zip(build(photos, 5, questions=10), build(photos, 20, questions=40), strict=False):
        assert (small.text, small.needles, small.distractors) == (large.text, large.needles, large.distractors[:4])
    assert build(photos, 5, seed=1, questions=10) != build(photos, 5, questions=10)


def test_the_largest_size_is_named_and_more_distractors_raise_it(tmp_path):
    labels = write_coco(tmp_path / "coco", pictures=True) | write_coco(tmp_path / "coco", "train2017", 30, 1, True)
    photos = load_coco(tmp_path / "coco", "val2017")
    largest = 1 + min(
        sum(name not in labels[path] for path in photos.paths) for name in set(photos.classes) - {"person"}
    )
    check_against_labels(build(photos, largest, questions=40), labels, largest)
    with pytest.raises(HaystackError, match=f"largest N possible is {largest}\\."):
        build(photos, largest + 1)
    assert enlarge(tmp_path / "coco", tmp_path / "larger", 110) == 20
    labels |= {path.replace("train2017", "mirrored"): held for path, held in labels.items()}
    others = [load_coco(tmp_path / "larger", split) for split in ("val2017", "train2017", "mirrored")]
    questions = build(photos, largest + 20, questions=40, distractors=others)
    check_against_labels(questions, labels, largest + 20)
    assert [question.needles for question in questions] == [one.needles for one in build(photos, 1, questions=40)]
    assert all((tmp_path / "larger" / path).is_file() for path in questions[0].distractors)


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
