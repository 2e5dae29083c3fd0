import ast
import json
import statistics
import sys
from typing import ClassVar

import numpy as np
import pytest

import mmred_env
from mirage import MirageModel
from mirage.cli import main
from mirage.evaluation import ContextOverflow, Reply, Solver
from mirage.evaluation.log import read_run
from mirage.evaluation.mmred.scores import family_and_size
from mirage.results import Answer
from tests import tiny


class Skimmer(Solver):
    """Solves exactly, but only from the first ``reads`` steps."""

    queries: ClassVar[list] = []

    def __init__(self, reads=1000, cut=False, holds=1000):
        self.reads, self.cut, self.holds = reads, cut, holds

    def solve(self, query):
        self.queries.append(query)
        steps = [ast.literal_eval(line) for line in query.prompt.splitlines() if line.startswith("{'step")]
        if len(steps) > self.holds:
            raise ContextOverflow
        try:
            answer = mmred_env.solve(steps[: self.reads], query.question)
        except mmred_env.MMReDError:
            return "unknown"
        return Reply(f"So far {answer}", details={"truncated": True}) if self.cut else json.dumps({"answer": answer})


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "skimmer", sys.modules[__name__])
    Skimmer.queries.clear()

    def run(name, flags, solver="skimmer:Skimmer"):
        words = ["eval", "mmred", "--solver", solver, "--out", str(tmp_path / "runs" / name), "--json", *flags.split()]
        assert main(words) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return run


def test_an_exact_solver_scores_100_beside_a_constant_guess_that_is_fitted_on_other_questions(run):
    (row,) = run("exact", "--lengths 1")["mmred_accuracy"]
    hits = 0
    for task in mmred_env.TASKS:
        answers = [sample.answer for sample in mmred_env.published_test_set([1], tasks=[task])]
        hits += answers[::2].count(statistics.mode(answers[1::2])) + answers[1::2].count(statistics.mode(answers[::2]))
    assert (row["questions"], row["accuracy"], row["constant_guess"]) == (1200, 100, pytest.approx(hits / 12))
    assert {len(query.choices) for query in Skimmer.queries} == {6, 7}
    (row,) = run("few", "--lengths 1 --per-task 1")["mmred_accuracy"]
    assert row["constant_guess"] < 70  # fitted to these 24 alone, it would be 100


def test_reasoning_is_free_and_earns_nothing_if_cut_short(run):
    (row,) = run("cut", "--lengths 2 --per-task 1 --prompt reasoning --option cut=true")["mmred_accuracy"]
    assert (row["accuracy"], row["no_answer"]) == (0, 24)
    query = Skimmer.queries[0]
    assert (query.system, query.choices, query.max_new_tokens, query.temperature) == (None, None, 2048, 0.7)


def test_pictures_replace_the_text(run):
    run("pictures", "--lengths 4 --tasks n_empty --per-task 1 --input pictures")
    sample, (query,) = mmred_env.published_test_set([4], ["n_empty"])[0], Skimmer.queries
    assert (query.prompt, list(query.images)) == (sample.question, list(sample.frames()))


def test_the_report_holds_the_papers_analyses(run, tmp_path, capsys):
    for reads in (1, 4, 8):
        run(f"{reads}", f"--lengths 8 --per-task 8 --option reads={reads} --name Skim-{reads}B")
    run("noisy", "--lengths 8 --per-task 8 --option reads=8 --noise 0.5")
    run("overflowing", "--lengths 8 --per-task 1 --option holds=4 --name Short-2B")  # in no analysis but the first
    assert main(["report", str(tmp_path / "runs"), "--json", "--out", str(tmp_path / "report")]) == 0
    report = json.loads(capsys.readouterr().out)

    def column(table, name, **where):
        return [row[name] for row in report[f"mmred_{table}"] if where.items() <= row.items()]

    needle, dense = (column("needle_dense", "N=8", tasks=tasks)[:3] for tasks in ("needle", "dense"))
    assert needle[0] < needle[1] < needle[2] == dense[2] == 100
    assert column("correlation", "r", between="needle and dense") == pytest.approx([np.corrcoef(needle, dense)[0, 1]])
    assert column("tasks", "N=8", run="Skim-1B", qtype="first_app") == [100]
    assert column("depth", "accuracy", run="Skim-1B") == [100, 0, 0, 0, 0]
    assert column("size", "billions", family="Skim") == [1, 4, 8]
    assert column("noise", "clean", run="Skim-8B") == [100, 100]
    assert all(-60 < change < 0 for change in column("noise", "change"))
    for table in ("needle_dense", "tasks", "depth", "size"):
        assert "constant guess" in column(table, "run")
    assert column("accuracy", "context_overflow", run="Short-2B") == [24]
    assert len(list((tmp_path / "report").glob("mmred_*.svg"))) == len(report) == 7


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Qwen2.5-7B-Instruct", ("Qwen2.5-Instruct", 7)),
        ("SmolLM2-135M", ("SmolLM2", 0.135)),
        ("gemma-3-0.5b-it", ("gemma-3-it", 0.5)),
        ("gpt-4o-mini", None),
    ],
)
def test_size_and_family_come_from_the_name(name, expected):
    assert family_and_size(name) == expected


def test_a_local_model_is_held_to_the_answers_type(run, tmp_path):
    tiny.save_llama(tmp_path / "llama")
    flags = f"--model {tmp_path / 'llama'} --lengths 1 --tasks FX --per-task 1 --batch-size 5"
    (row,) = run("local", flags, solver="transformers")["mmred_accuracy"]
    assert (row["questions"], row["no_answer"], row["error"], row["context_overflow"]) == (5, 0, 0, 0)
    assert all(list(json.loads(record.reply)) == ["answer"] for record in read_run(tmp_path / "runs" / "local").records)


@pytest.mark.parametrize(("strategy", "choices"), [("all", list(mmred_env.ROOMS)), ("scan", None), ("auto", None)])
def test_mirage_gets_frames_and_the_question_and_a_scan_nothing_more(run, monkeypatch, strategy, choices):
    calls = []

    class Model:
        def answer(self, images, q, choices=None, strategy=None, abstain=True, prior="natural", max_new_tokens=0):
            calls.append((images, q, choices, strategy))
            return Answer(
                question=q, text="The Garden.", found=True, evidence=[], confidence=None, considered=2, skipped=[]
            )

    monkeypatch.setattr(MirageModel, "from_pretrained", lambda *args, **options: Model())
    run("mirage", f"--lengths 2 --tasks first_app --per-task 1 --option strategy={strategy}", solver="mirage")
    sample = mmred_env.published_test_set([2])[0]
    assert calls == [(list(sample.frames()), sample.question, choices, strategy)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--input text", "MIRAGE is given"), ("--noise 5", "probability"), ("--lengths 3", "Generate a set")],
)
def test_bad_flags_are_refused_before_a_run_begins(tmp_path, capsys, flags, message):
    assert main(["eval", "mmred", "--out", str(tmp_path / "run"), *flags.split()]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
