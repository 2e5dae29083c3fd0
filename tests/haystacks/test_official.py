"""Against the official question files, where they are at hand."""

import json
from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest

from haystacks import build, load_coco, read_questions, stage
from mirage.cli import main
from mirage.evaluation import Solver
from mirage.evaluation.log import read_run
from tests import tiny
from tests.conftest import SHARED
from tests.haystacks.toy import check_against_labels

VHS_QA = SHARED / "data" / "VHs_qa"
SINGLE, MULTI = "single_needle/VHs_large/visual_haystack_", "multi_needle/visual_haystack_"
pytestmark = pytest.mark.skipif(not VHS_QA.is_dir(), reason="needs the official questions, which are not distributed")


def official(name):
    return read_questions(VHS_QA / f"{name}.json")


@pytest.fixture(scope="module")
def labels(coco):
    found = {}
    for split in ("train2017", "val2017"):
        content = json.loads((coco / "annotations" / f"instances_{split}.json").read_text())
        names = {category["id"]: category["name"] for category in content["categories"]}
        held = {image["id"]: set() for image in content["images"]}
        for box in content["annotations"]:
            held[box["image_id"]].add(names[box["category_id"]])
        found |= {f"{split}/{number:012}.jpg": classes for number, classes in held.items()}
    return found


@pytest.fixture(scope="module")
def held_out(coco):
    return load_coco(coco, "val2017", lambda number: number % 3 != 0)


def assert_same_share(ours, theirs, labels, part):
    """Of ``part`` that holds the target, within 2.5 standard errors. We have the labels of few official photos."""
    ours, theirs = (
        [one.meaning.target in labels[path] for one in questions for path in getattr(one, part) if path in labels]
        for questions in (ours, theirs)
    )
    share = fmean(ours)
    error = (share * (1 - share) * (1 / len(ours) + 1 / len(theirs))) ** 0.5
    assert share == pytest.approx(fmean(theirs), abs=2.5 * error)


@pytest.mark.parametrize("name", [f"{SINGLE}2", f"{SINGLE}10", "single_needle/VHs_small/visual_haystack_100"])
def test_as_many_distractors_hold_the_target(labels, held_out, name):
    theirs = official(name)
    for ours in (build(held_out, theirs[0].size), stage(official(f"{SINGLE}oracle"), held_out, theirs[0].size)):
        assert_same_share(ours, theirs, labels, "distractors")


@pytest.mark.parametrize("case", [("all", "no"), ("any", "yes")])
def test_as_many_needles_hold_the_target(labels, held_out, case):
    def of_case(questions):
        return [one for one in questions if (one.meaning.kind, one.answer) == case]

    theirs = official(f"{MULTI}5") + official(f"{MULTI}10")
    for ours in (build(held_out, 5, needles=[2, 3]), stage(theirs, held_out, 5)):
        assert_same_share(of_case(ours), of_case(theirs), labels, "needles")


def test_the_classes_and_wordings_are_spread_alike(coco):
    ours, theirs = build(load_coco(coco, "train2017"), 1), official(f"{SINGLE}oracle")
    # The overlap of the two histograms. The official files favour some classes, by no rule that we could find.
    for role, overlap in (("anchor", 650), ("target", 550)):
        mine, real = (Counter(getattr(one.meaning, role) for one in questions) for questions in (ours, theirs))
        assert len(mine) == pytest.approx(len(real), abs=8)
        assert (mine & real).total() > overlap
    with_both = [
        sum(count == 2 for count in Counter(text for text, _ in {(q.text, q.answer) for q in questions}).values())
        for questions in (ours, theirs)
    ]
    assert with_both[0] == pytest.approx(with_both[1], abs=50)


@pytest.mark.parametrize("name", [f"{SINGLE}oracle", f"{MULTI}10"])
def test_the_test_photos_stage_a_thousand_and_both_answers_alike(labels, held_out, name):
    staged = stage(official(name), held_out, 1000)
    check_against_labels(staged, {path: labels[path] for path in held_out.paths}, 1000)
    assert len(staged) > 300
    assert fmean(one.answer == "yes" for one in staged) == pytest.approx(0.5, abs=0.03)


class Lookup(Solver):
    """Knows each official haystack's answer, by its prompt and its files."""

    def __init__(self):
        questions = [one for file in VHS_QA.rglob("*.json") for one in read_questions(file)]
        self.answers = {(one.prompt, frozenset(one.needles + one.distractors)): one.answer for one in questions}

    def solve(self, query):
        return self.answers[query.prompt, frozenset("/".join(Path(path).parts[-2:]) for path in query.images)]


def test_one_command_runs_the_files_as_they_are(tmp_path, tiny_folder, capsys):
    files = [*VHS_QA.glob(f"{SINGLE}*"), *VHS_QA.glob(f"{MULTI}*")]
    questions = [one for file in files for one in read_questions(file)]
    for number, path in enumerate(sorted({path for one in questions for path in one.needles + one.distractors})):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        if not (stand_in := tmp_path / f"{number % 50}.jpg").exists():
            tiny.picture(number).save(stand_in)
        (tmp_path / path).hardlink_to(stand_in)
    command = ["eval", "vhs", str(VHS_QA), "--coco", str(tmp_path), "--json", "--out"]

    assert main([*command, str(tmp_path / "lookup"), "--solver", f"{__file__}:Lookup"]) == 0
    printed = capsys.readouterr()
    assert "may have seen them" in printed.err
    tables = json.loads(printed.out)
    rows = tables["vhs_single_details"] + tables["vhs_multi_details"]
    assert [(row["questions"], row["accuracy"]) for row in rows] == [(1000, 100)] * len(files)

    assert main([*command, str(tmp_path / "mirage"), "--model", str(tiny_folder), "--limit", "2"]) == 0
    assert [record.status for record in read_run(tmp_path / "mirage").records] == ["ok"] * 2 * len(files)
