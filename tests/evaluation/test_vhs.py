import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import filelock
import numpy as np
import pytest
from PIL import Image
from scipy import stats

from haystacks import read_questions
from mirage.cli import main
from mirage.cli.eval import solvers
from mirage.cli.eval.flags import add_run
from mirage.cli.parser import build_parser
from mirage.evaluation.log import read_run
from mirage.evaluation.report import build_sections
from mirage.evaluation.statistics import bootstrap
from tests.haystacks.toy import write_coco

SCRIPTED = Path(__file__).with_name("scripted.py")


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    (folder / "labels.json").write_text(json.dumps(write_coco(folder, pictures=True), default=list))
    for name, flags in {"single": "--sizes 1 4 20", "multi": "--sizes 5 --needles 2 3"}.items():
        paths = ["--coco", str(folder), "--out", f"{folder}/{name}"]
        main(["haystacks", "build", "--questions", "8", *paths, *flags.split()])
    return folder


@pytest.fixture
def vhs(toy, tmp_path, capsys):
    """Runs the command, and gives its tables or else its error."""

    def run(*flags, sets=("single",), out="run", solver="Labels"):
        chosen = ["--solver", f"{SCRIPTED}:{solver}"] if solver else []
        chosen += ["--option", f"labels={toy}/labels.json"] if solver == "Labels" else []
        paths = [*(toy / name for name in sets), "--coco", toy, "--out", tmp_path / "runs" / out]
        capsys.readouterr()
        failed = main(["eval", "vhs", "--json", *map(str, [*paths, *chosen, *flags])])
        printed = capsys.readouterr()
        return printed.err if failed else json.loads(printed.out)

    return run


def column(table, name):
    return [row[name] for row in table]


def test_a_solver_that_knows_the_labels_is_always_right(vhs):
    tables = vhs(sets=("single", "multi"))
    assert column(tables["vhs_single_details"], "N") == [1, 4, 20]
    assert column(tables["vhs_single_details"] + tables["vhs_multi_details"], "accuracy") == [100] * 4
    assert {(row["recall"], row["precision"], row["needle first"]) for row in tables["vhs_retrieval"]} == {(100,) * 3}
    assert sum(column(tables["vhs_classes"], "as anchor")) <= 16  # each question once, whatever its sizes


def test_text_alone_scores_half_and_hedging_is_rescored_without_a_model(vhs, tmp_path, capsys):
    assert column(vhs("--baseline", "language", solver="Constant")["vhs_single_details"], "accuracy") == [50] * 3
    hedged = vhs("--option", "reply=yes or no", solver="Constant", out="hedged")["vhs_single_details"]
    assert {(row["accuracy"], row["unparsable"], row["error"]) for row in hedged} == {(0, 8, 0)}
    assert main(["report", f"{tmp_path}/runs/hedged", "--scoring", "lenient", "--json"]) == 0
    assert column(json.loads(capsys.readouterr().out)["vhs_single_details"], "accuracy") == [100] * 3


def test_an_overflow_is_reported_for_its_size(vhs):
    tables = vhs("--option", "holds=10")
    assert column(tables["vhs_retrieval"], "N") == [1, 4]
    [row] = tables["vhs_single"]
    assert (row["N=4"], row["N=20"], row["failed"]) == ("100.0 (63 to 100)", "context overflow", 8)


def test_processes_and_later_sizes_give_the_same_records(vhs, tmp_path):
    vhs(out="whole")
    vhs("--sizes", "4", "--limit", "3", out="split")
    vhs("--jobs", "2", "--export", tmp_path / "results", out="split")
    assert len(list((tmp_path / "results").glob("*/*.json"))) == 3 * 8
    whole, split = (
        [replace(record, seconds=0, peak_mb=None) for record in read_run(tmp_path / "runs" / name).records]
        for name in ("whole", "split")
    )
    assert whole == split
    assert len({record.facts["positions"][0] for record in whole if record.size == 20}) > 3


def test_the_processes_of_a_killed_run_end_with_it(toy, tmp_path):
    (signs := tmp_path / "signs").mkdir()
    flags = ["--coco", toy, "--out", tmp_path / "run", "--solver", f"{SCRIPTED}:Stuck", "--option", f"signs={signs}"]
    command = [sys.executable, "-m", "mirage", "eval", "vhs", toy / "single", "--jobs", "2", *flags]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as parent:
        while len(list(signs.iterdir())) < 2:
            assert parent.poll() is None
            time.sleep(0.05)
        parent.kill()
    for job in (1, 2):
        filelock.FileLock(tmp_path / "run" / f"records-{job}-of-2.lock").acquire(timeout=30)


def test_every_flag_of_a_solver_is_classed_as_changing_replies_or_not():
    add_run(parser := argparse.ArgumentParser())
    where = {"out", "name", "cache", "index", "device", "key_variable"}
    how_fast = {"jobs", "shard", "batch_size", "timeout", "retries"}
    assert set(vars(parser.parse_args(["--out", "."]))) - where - how_fast == {*solvers.IDENTITY, "option"}


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ("-k 3 --quantize 4bit --option strategy=all", "mirage-small k=3 quantize=4bit strategy=all"),
        ("--solver transformers --model a/b --adapter runs/c --baseline clip --retriever d/e", "e + b + c"),
        ("--solver detector --model hub/models--a--detr/snapshots/0f --option threshold=0.3", "detr threshold=0.3"),
    ],
)
def test_a_runs_default_name_tells_its_settings(flags, name):
    args = build_parser().parse_args(["eval", "vhs", "q", "--coco", ".", "--out", ".", *flags.split()])
    assert solvers.default_name(args) == name


def test_an_oracle_is_marked_whatever_its_name(vhs):
    assert column(vhs("--name", "mine", solver="Oracle")["vhs_single"], "run") == ["mine (oracle)"]


def test_a_users_solver_gets_the_model_device_and_batch_size(vhs, tmp_path):
    vhs("--model", "big", "--device", "cuda:1", "--batch-size", "2", solver="Configured")
    assert {record.reply for record in read_run(tmp_path / "runs" / "run").records} == {"big cuda:1 2"}
    assert "unexpected keyword argument 'model'" in vhs("--model", "big", solver="Constant", out="other")
    assert "unexpected keyword argument 'rply'" in vhs("--option", "rply=No", solver="Constant", out="other")


def test_a_solver_that_changed_since_its_replies_is_pointed_out(toy, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    shutil.copy(SCRIPTED, tmp_path / "neighbour.py")
    (mine := tmp_path / "mine.py").write_text("from neighbour import Constant")
    command = ["eval", "vhs", toy / "single", "--coco", toy, "--out", tmp_path / "run", "--solver", f"{mine}:Constant"]
    for later in (False, False, True):
        os.utime(mine, (0, 2**32 * later))
        assert main(list(map(str, command))) == 0
        assert ("mine.py is newer than the replies" in capsys.readouterr().err) == later


def test_a_sweep_tells_failures_from_wrong_answers(vhs):
    rows = vhs("--sweep", "--sizes", "4", "20", "--limit", "2", "--option", "holds=10")["vhs_positions"]
    assert [(row["N"], row["failed"]) for row in rows] == [(4, 0), (20, 20)]


def test_failures_are_shown_from_where_the_photos_are_now(vhs, toy, tmp_path):
    vhs("--option", "sees=2", "--sizes", "4")
    run = read_run(tmp_path / "runs" / "run")
    wrong = next(one for one in run.records if one.reply.lower() != one.truth)
    other = (wrong.facts["positions"][0] + 1) % 4
    record = replace(wrong, retrieved=[other], retrieved_files=[f"{toy}/val2017/7.jpg"])
    [example] = build_sections([replace(run, settings=run.settings | {"coco_now": "here"}, records=[record])])[
        -1
    ].examples
    assert example.pictures == [
        ("Needle", f"here/{wrong.facts['needles'][0]}"),
        ("Distractor, retrieved", "here/val2017/7.jpg"),
    ]


def test_a_run_that_holds_another_is_reported_with_it(vhs, tmp_path, capsys):
    vhs("--name", "outer")
    vhs("--name", "inner", out="run/inner")
    assert main(["report", str(tmp_path / "runs" / "run"), "--json"]) == 0
    assert column(json.loads(capsys.readouterr().out)["vhs_single"], "run") == ["inner", "outer"]


def test_the_sweep_finds_where_a_solver_stops_looking(vhs, tmp_path):
    rows = vhs("--sweep", "--sizes", "20", "--option", "sees=10", "--export", tmp_path)["vhs_positions_details"]
    assert column(rows, "position") == list(range(0, 20, 2))
    assert column(rows, "accuracy") == [100] * 5 + [50] * 5
    assert json.loads((tmp_path / "20_images" / "007.json").read_text())["response"][5:] == ["Yes"] * 5


def test_needles_only_leaves_out_the_distractors(vhs):
    tables = vhs("--needles-only", "--option", "holds=3", sets=("single", "multi"))
    rows = tables["vhs_single_needles_only_details"] + tables["vhs_multi_needles_only_details"]
    assert max(column(rows, "N")) == 3
    assert (sum(column(rows, "questions")), set(column(rows, "accuracy"))) == (16, {100})


def test_wordings_are_compared_with_the_benchmarks_own(vhs, tmp_path):
    (tmp_path / "words.txt").write_text("single: {anchor} with {a target}?\nsingle: {target} by the {anchor}?")
    rows = vhs("--wordings", tmp_path / "words.txt", "--sizes", "1")["vhs_wordings_details"]
    # The scripted solver takes the first class named for the anchor, so the last wording always gets Yes.
    assert column(rows, "accuracy") == column(rows, "same answer") == [100, 100, 50]


def test_the_text_needle_is_a_copy_with_a_word_on_it(vhs, tmp_path):
    vhs("--text-needle", "--sizes", "4", solver="Constant")
    records = read_run(tmp_path / "runs" / "run").records
    assert np.array(Image.open(records[0].facts["needles"][0]))[24, 0].min() > 230
    assert not any(one.truth in one.facts["needles"][0] + one.facts["question"] for one in records)
    tables = vhs(
        "--text-needle", "--sizes", "4", "--option", f"reply={records[0].truth.upper()}.", solver="Constant", out="b"
    )
    expected = 100 * np.mean([record.truth == records[0].truth for record in records])
    assert column(tables["vhs_single_text_needle_details"], "accuracy") == [expected]


def test_exported_results_hold_what_was_shown(vhs, toy, tmp_path):
    vhs("--export", tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"oracle_images", "4_images", "20_images"}
    for number, question in enumerate(read_questions(toy / "single" / "visual_haystack_20.json")):
        result = json.loads((tmp_path / "out" / "20_images" / f"{number:03}.json").read_text())["result"]
        assert sorted(result["image_paths"]) == sorted(question.needles + question.distractors)
        assert result["retrieval_output"] == result["retrieval_ground_truth"]
        assert result["response"].lower() == question.answer
    assert "scorer would count" in vhs("--export", tmp_path / "out", "--limit", "2")


def test_the_report_keeps_users_text_as_text(vhs, tmp_path):
    name = "=1+1 <script>$x^$"
    vhs("--name", name, "--option", "sees=2")
    vhs("--sweep", "--sizes", "4", "--name", "bell\a", out="sweep")
    assert main(["report", str(tmp_path / "runs"), "--out", str(tmp_path / "report")]) == 0
    page = (tmp_path / "report" / "report.html").read_text()
    assert "<script>" not in page
    assert page.count("data:image/png") == 4
    assert "data:image/jpeg" in page
    assert "bell\\x07" in (tmp_path / "report" / "vhs_positions.svg").read_text()
    assert "on its own questions" in (tmp_path / "report" / "vhs_single.svg").read_text()
    with (tmp_path / "report" / "vhs_single_details.csv").open() as file:
        assert {row["run"] for row in csv.DictReader(file)} == {f"'{name}"}


def test_mirage_encodes_each_photo_once_across_runs(vhs, toy, tiny_folder, tmp_path, encoded):
    flags = ["--model", tiny_folder, "--device", "cpu", "--cache", tmp_path / "cache", "--limit", 2]
    flags += ["--max-new-tokens", 2]
    for out, size in [("a", "20"), ("b", "1"), ("c", "20")]:
        assert column(vhs(*flags, "--sizes", size, "-k", "1", solver=None, out=out)["vhs_single"], "failed") == [0]
    questions = read_questions(toy / "single" / "visual_haystack_20.json")[:2]
    assert len(encoded) == len({path for one in questions for path in one.needles + one.distractors})
    assert all(len(one.retrieved) == 1 and one.confidence >= 0.5 for one in read_run(tmp_path / "runs" / "c").records)
    assert "no option 'stratgy'" in vhs(*flags, "--option", "stratgy=all", solver=None, out="d")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--solver nope", "--solver must be"),
        ("--solver nope:Nope", "Cannot import"),
        ("--solver transformers", "needs --model"),
        ("--solver endpoint --model m", "needs a URL"),
        ("--solver endpoint --model m --url http://localhost:port/v1", "needs a URL"),
        ("--solver endpoint --model m --url http://[localhost/v1", "needs a URL"),
        ("--solver mine:Mine --option api_key=abc", "environment variable"),
        ("--solver mine:Mine --baseline captions --captions a --captioner b", "one of the two"),
        ("--solver detector --planner a", "only for"),
        ("--baseline language", "reads text alone"),
        ("--retriever x", "only for"),
        ("--sizes 7", "No question file is named for N = 7"),
        ("--coco .", "images are not in"),
    ],
)
def test_a_bad_command_says_why(vhs, flags, message):
    assert message in vhs(*flags.split(), solver=None)


def test_a_question_file_cannot_reach_outside_the_photos(vhs, toy, tmp_path):
    content = (toy / "single" / "visual_haystack_4.json").read_text()
    (tmp_path / "q.json").write_text(content.replace("val2017/", f"../{toy.name}/val2017/"))
    assert "stay inside it" in vhs(sets=[tmp_path / "q.json"])


@pytest.mark.parametrize("right", [0, 24])
def test_a_run_that_is_all_right_or_all_wrong_gets_the_exact_interval(right):
    expected = stats.binomtest(right, 24).proportion_ci()
    assert bootstrap([right / 24] * 24) == pytest.approx([100 * right / 24, 100 * expected.low, 100 * expected.high])


def test_the_interval_agrees_with_scipys_bootstrap():
    scores = np.random.default_rng(0).choice([0, 0.3, 1], 400)
    expected = stats.bootstrap([scores], np.mean, method="percentile", random_state=0).confidence_interval
    assert bootstrap(scores) == pytest.approx([100 * scores.mean(), 100 * expected.low, 100 * expected.high], abs=0.4)


def test_a_run_does_not_go_on_with_other_weights(toy, model, tmp_path, capsys):
    line = f"eval vhs {toy / 'single'} --coco {toy} --sizes 4 --out {tmp_path / 'run'} --model {tmp_path / 'model'}"
    for limit, status in ((2, 0), (4, 1)):
        model.backbone.retriever.bias.data += 1
        model.save_pretrained(tmp_path / "model")
        assert main([*line.split(), "--limit", str(limit)]) == status
    assert "model.safetensors has changed" in capsys.readouterr().err
