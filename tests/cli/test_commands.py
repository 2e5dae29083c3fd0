import io
import json
import os
import subprocess
import sys

import pytest

from mirage import MirageModel
from mirage.cli import index as index_command
from mirage.cli import main
from mirage.cli.parser import build_parser
from tests.tiny import picture

QUESTION = "Is the cat red?"


@pytest.fixture
def run(capsys, tiny_folder):
    def run(*words, code=0):
        model = [] if words[0] == "cache" else ["--model", str(tiny_folder), "--device", "cpu"]
        assert main([*map(str, words), *model]) == code
        out, err = capsys.readouterr()
        return err if code else json.loads(out) if "--json" in words else out

    return run


def test_help_and_import_load_no_heavy_library():
    script = (
        "import atexit, sys; from mirage.cli import main;"
        "atexit.register(lambda: print({'torch', 'transformers', 'numpy', 'PIL'} & set(sys.modules)));"
        "main(['--help'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")


def test_ask_prints_the_answer_then_its_files(run, model, photos, tmp_path):
    (photos / "bad.jpg").touch()
    expected = model.answer(photos, QUESTION, k=2)
    assert run("ask", photos, QUESTION, "-k", 2, "--json") == expected.to_dict() | {
        "confidence": pytest.approx(expected.confidence)
    }
    lines = run("ask", photos, QUESTION, "-k", 2, "--html", tmp_path / "a.html").splitlines()
    assert lines[0].startswith(expected.text)
    assert lines[1:3] == [f"  {match.score:.2f}  {match.path}  {match.reply}" for match in expected.evidence]
    assert lines[3] == f"Skipped {photos / 'bad.jpg'}: empty file"
    assert (tmp_path / "a.html").read_text() == expected.to_html()


def test_with_no_question_it_holds_a_conversation(capsys, tiny_folder, photos, monkeypatch, encoded):
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"How many photos show a dog?\n\n{'a' * 20_001}\nAnd cats?\n"))
    assert main(["ask", str(photos), "--json", "--no-cache", "--model", str(tiny_folder)]) == 0
    out, err = capsys.readouterr()
    readings = [json.loads(line)["read_as"] for line in out.splitlines()]
    assert readings == [f'Count the images where "{thing}" is seen.' for thing in ("dog", "cats")]
    assert ("20,001 characters" in err, len(encoded)) == (True, 6)


def test_advice_is_in_the_words_of_the_command_line(run, photos):
    assert "--max-new-tokens sets that" in run(
        "ask", photos, "Describe the dog.", "--max-new-tokens", 1, "--no-abstain"
    )


def test_ask_scans_and_prints_its_plan_after_a_short_list(run, tmp_path):
    for number in range(25):
        picture(number).save(tmp_path / f"{number}.png")
    question = "How many photos are there?"
    count, *files, more, plan = run("ask", tmp_path, question).splitlines()
    assert (count, len(files), more) == ("25", 20, "  and 5 more, which -k 25 or --json lists")
    assert "Covered 25 images" in plan
    assert run("ask", tmp_path, question, "-k", 25).count(".png") == 25
    answer = run("ask", tmp_path, question, "--json")
    assert (len(answer["evidence"]), f"Read as: {answer['plan']}") == (25, plan)


def test_asks_flags_reach_the_model(run, photos, planner_folder, monkeypatch):
    calls, real = [], MirageModel.answer
    monkeypatch.setattr(MirageModel, "answer", lambda *args, **options: calls.append(options) or real(*args, **options))
    flags = ["--strategy", "scan", "--second-look", "--choices", "YES", "NO", "--planner", planner_folder]
    answer = run("ask", photos, "Is there a cat?", *flags, "--json")
    assert (answer["text"] in ("YES", "NO"), '"cat"' in answer["plan"], calls[0]["second_look"]) == (True, True, True)
    assert "The planner" in run("ask", photos, QUESTION, "--planner", photos / "nowhere", code=1)


def test_odd_names_are_exact_in_json_and_harmless_in_a_terminal(run, tmp_path):
    file = tmp_path / "猫\n\x1b[2J\udcff.png"
    picture(0).save(file)
    assert os.path.samefile(run("search", tmp_path, "cat", "--json")[0]["path"], file)
    assert run("search", tmp_path, "cat").endswith("猫\\n\\x1b[2J\\xff.png\n")


def test_index_then_search_and_filter(run, photos, tmp_path):
    index = tmp_path / "index"
    (photos / "trip").mkdir()
    (photos / "5.png").rename(photos / "trip" / "5.png")
    assert "6 encoded, 0 unchanged, 0 removed" in run("index", photos, "--out", index)
    (photos / "0.png").write_bytes(b"")
    report = run("index", photos, "--out", index, "--json")
    assert [report[name] for name in ("encoded", "unchanged", "removed")] == [0, 5, 1]
    assert report["skipped"] == [{"path": str(photos / "0.png"), "reason": "empty file"}]
    assert run("search", index, "--like", photos / "2.png", "--json")[0]["path"] == str(photos / "2.png")
    for source in (index, photos):
        assert run("ask", source, QUESTION, "--folder", "trip", "--json")["considered"] == 1
    assert "no date" in run("search", index, "cat", "--since", "2020", code=1)


def test_cache_lists_and_clears(run, photos, tmp_path):
    (tmp_path / "more").mkdir()
    picture(9).save(tmp_path / "more" / "a.png")
    run("search", photos, "cat", "--no-cache")
    assert run("cache", "--json") == []
    run("search", photos, "cat")
    run("search", tmp_path / "more", "cat")
    assert str(photos) in run("cache")
    assert "Removed 1 index" in run("cache", "clear", photos)
    assert [(index["photos"], index["images"]) for index in run("cache", "--json")] == [(str(tmp_path / "more"), 1)]
    run("cache", "clear")
    assert run("cache", "list", "--json") == []


def test_mistakes_are_refused_before_a_model_loads(run, photos, tmp_path, monkeypatch):
    monkeypatch.delattr(MirageModel, "from_pretrained")
    monkeypatch.setattr(index_command, "find_spec", lambda name: None)
    (tmp_path / "empty").mkdir()
    mistakes = {
        "does not exist": ["ask", tmp_path / "nowhere", QUESTION],
        "No readable image": ["ask", tmp_path / "empty", QUESTION],
        "No readable": ["index", tmp_path / "empty", "--out", tmp_path / "index"],
        "question is empty": ["ask", photos, " "],
        "not a date": ["ask", photos, QUESTION, "--since", "June"],
        "no folder typo": ["ask", photos, QUESTION, "--folder", "typo"],
        "Cannot write a page": ["ask", photos, QUESTION, "--html", tmp_path / "nowhere" / "a.html"],
        "left alone": ["ask", photos, QUESTION, "--html", photos / "0.png"],
        "either words": ["search", photos],
        'pip install ".[ray]"': ["index", photos, "--out", tmp_path / "index", "--ray"],
    }
    for message, words in mistakes.items():
        assert message in run(*words, code=1)


def test_bench_measures_a_real_index(run):
    (result,) = run("bench", "index", "--entries", 300, "--json")["index"]
    assert result["entries"] == 300
    assert 32 * 32 * 2 < result["bytes_per_image"] < 32 * 32 * 2 + 600


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("search photos -k 5 kite", {"words": "kite", "k": 5}),
        ("search photos --like a.jpg", {"words": None}),
        ("cache clear -q photos", {"action": "clear", "photos": "photos"}),
        ("cache", {"action": "list", "photos": None}),
        ("bench --runs 2 index", {"suite": "index"}),
        ("mmred render --qid 1 set.jsonl --out a.gif", {"data": "set.jsonl"}),
    ],
)
def test_flags_may_stand_before_an_optional_argument(line, expected):
    assert expected.items() <= vars(build_parser().parse_args(line.split())).items()


def test_prune_is_refused_where_it_would_do_nothing(run, photos, tmp_path):
    run("index", photos, "--out", tmp_path / "index")
    assert "mirage index" in run("ask", tmp_path / "index", QUESTION, "--prune", code=1)
