"""A shortened run asks a fair sample, however its file is sorted."""

import json
import random
from collections import Counter

import pytest

import haystacks
import mmred_env
from mirage.cli import main
from mirage.evaluation import Solver
from mirage.evaluation.log import read_run
from mirage.evaluation.sampling import stratified
from mirage.evaluation.vhs.trials import shuffled
from mirage.evaluation.vqa.questions import Question, sample_of
from tests.conftest import SHARED
from tests.haystacks.toy import write_coco


class AlwaysYes(Solver):
    def solve(self, query):
        return "Yes"


def answers(tmp_path, line):
    assert main([*line.split(), "--out", str(tmp_path / "run"), "--solver", f"{__file__}:AlwaysYes"]) == 0
    return read_run(tmp_path / "run").records


@pytest.mark.parametrize("seed", range(20))
def test_every_beginning_holds_each_stratum_in_its_share(seed):
    draw = random.Random(seed)
    sizes = [draw.randint(1, 40) for _ in range(draw.randint(1, 4))]
    items = [(stratum, number) for stratum, size in enumerate(sizes) for number in range(size)]
    order = stratified(items, lambda item: item[0], shuffle=seed % 2, seed=str(seed))
    assert sorted(order) == items
    for end in range(len(order)):
        counts = Counter(stratum for stratum, _ in order[:end])
        assert all(abs(counts[n] - end * size / len(items)) < len(sizes) / 2 + 1 for n, size in enumerate(sizes))


def test_a_rare_answer_is_as_likely_to_be_chosen_as_any_other():
    items = [*["common"] * 10, *"abcdefghij"]
    firsts = Counter(stratified(items, str, seed=str(seed))[:4].count("common") for seed in range(400))
    assert sum(count * times for count, times in firsts.items()) / 400 == pytest.approx(2, abs=0.2)


def test_haystacks_that_open_with_their_yeses(tmp_path):
    write_coco(tmp_path / "coco", photos=24, pictures=True)
    built = haystacks.build(haystacks.load_coco(tmp_path / "coco", "val2017"), 2, questions=20)
    file = tmp_path / "visual_haystack_2.json"
    haystacks.write_questions(sorted(built, key=lambda question: question.answer, reverse=True), file)
    for limit in (4, 10):  # the second goes on with the first
        records = answers(tmp_path, f"eval vhs {file} --coco {tmp_path / 'coco'} --limit {limit}")
        assert Counter(record.truth for record in records) == {"yes": limit // 2, "no": limit // 2}
    assert sorted(trial.number for trial in shuffled([("2", built)], 0, 6)) == [*range(6)]  # our own are in pairs
    assert (tmp_path / "run").stat().st_mode & 0o077 == 0


def test_the_official_haystacks():
    if not (files := list((SHARED / "data" / "VHs_qa").rglob("visual_haystack_*.json"))):
        pytest.skip("needs the official questions, which are not distributed with the code")
    for file in files:
        trials = list(shuffled([("", haystacks.read_questions(file))], 0, 50))
        assert abs(sum(trial.question.answer == "yes" for trial in trials) - 25) <= 2, file
        assert min(Counter(len(trial.question.needles) for trial in trials).values()) >= 23, file


def test_pope_sorted_by_category_and_label(photos, tmp_path):
    rows = [{"question_id": n, "image": "0.png", "text": "?", "category": "ab"[n // 20]} for n in range(40)]
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for category in "ab":
        (tmp_path / f"coco_pope_{category}.json").write_text('{"label": "yes"}\n' * 10 + '{"label": "no"}\n' * 10)
    records = answers(
        tmp_path, f"eval vqa pope {tmp_path}/q.jsonl --images {photos} --annotations {tmp_path} --limit 8"
    )
    assert list(Counter((record.facts["category"], record.truth) for record in records).values()) == [2] * 4


def test_mmbenchs_rotations_stay_together():
    rows = [Question(n + turn * 10**6, "?", (), "ABC"[turn], {"options": []}) for turn in range(3) for n in range(9)]
    assert list(Counter(one.question_id % 10**6 for one in sample_of(rows, 2).values()).values()) == [3, 3]


def test_an_mmred_set_that_is_sorted_by_answer(tmp_path):
    samples = sorted(mmred_env.generate([2], 24, tasks=["first_app"]), key=lambda sample: sample.answer)
    mmred_env.save(samples, tmp_path / "set.jsonl")
    assert len({one.truth for one in answers(tmp_path, f"eval mmred --data {tmp_path}/set.jsonl --per-task 6")}) == 6
