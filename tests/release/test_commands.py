"""Every flag of every command still parses to the same value, and every command runs."""

import argparse
import json
import os
from pathlib import Path

import pytest

from mirage.cli import main
from mirage.cli.parser import build_parser
from tests.release.pins import assert_holds, plain

COMMANDS = ["ask", "bench", "cache", "demo", "eval mmred", "eval vhs", "eval vqa", "haystacks build", "index"]
COMMANDS += ["mmred generate", "mmred render", "report", "search"]  # the flags of train are in test_training.py
SAMPLES = {"--part": "1,2/3", "--shard": "2/3", "--option": "k=2"}
MODEL = "--model checkpoints/small --device cpu --dtype float32"
SOLVERS = Path(__file__).with_name("solvers.py")


def actions(parser, name):
    """A command's arguments by flag or, if they have none, by place. What the code calls them is not public."""
    for word in name.split():
        parser = next(one for one in parser._actions if isinstance(one, argparse._SubParsersAction)).choices[word]
    found = {flag: one for one in parser._actions for flag in one.option_strings if flag not in ("-h", "--help")}
    return {f"#{n}": one for n, one in enumerate(one for one in parser._actions if not one.option_strings)} | found


def uses(flag, action):
    """Ways to give an argument: with each choice, with several values, and with none."""
    start = [] if flag.startswith("#") else [flag]
    if action.nargs == 0:
        return [start]
    values = [str(choice) for choice in action.choices or [SAMPLES.get(flag, "7")]]
    ways = [[*start, *[value] * (2 if action.nargs == "+" else 1)] for value in values]
    return ways + [start] * (action.nargs == "?" and bool(start)) + [ways[0] * 2] * (flag == "--option")


def table(parser, name):
    """The shortest command line, and for each argument its default, its choices and some lines that give it."""
    found = actions(parser, name)
    needed = {flag: uses(flag, one)[0] for flag, one in found.items() if one.required}

    def line(given):
        return " ".join([name, *(word for flag in found for word in (needed | given).get(flag, []))])

    def row(flag, action):
        before = {key: uses(key, one)[0] for key, one in found.items() if key[0] == flag[0] == "#" and key < flag}
        lines = [line(before | {flag: way}) for way in uses(flag, action)]
        return {
            "default": getattr(parser.parse_args(line({}).split()), action.dest),
            "choices": list(action.choices or []),
            "lines": {one: getattr(parser.parse_args(one.split()), action.dest) for one in lines},
        }

    return {"shortest": line({}), "arguments": {flag: row(flag, action) for flag, action in found.items()}}


def value_of(args, action, then):
    """An argument that took one value may have come to take several."""
    value = plain(getattr(args, action.dest))
    return value[0] if action.nargs == "+" and isinstance(then, str) and len(value) == 1 else value


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_means_what_it_did(release, command, name):
    parser = build_parser()
    then = release.value(f"flags/{name}", lambda: table(parser, name))
    found, shortest = actions(parser, name), parser.parse_args(then["shortest"].split())
    for flag, old in then["arguments"].items():
        assert flag in found, f"{name} has lost {flag}"
        action = found[flag]
        assert_holds(value_of(shortest, action, old["default"]), old["default"], where=f"the default of {flag}")
        assert action.choices is None or (old["choices"] and set(old["choices"]) <= set(action.choices)), flag
        for line, value in old["lines"].items():
            assert_holds(value_of(parser.parse_args(line.split()), action, value), value, where=line)
    assert "usage" in command(f"{name} --help")


def test_version_and_failure(command, capsys):
    assert command("--version").startswith("mirage-rag ")
    assert main(["search", "nowhere", "dog", *MODEL.split()]) != 0
    printed = capsys.readouterr()
    assert "nowhere" in printed.err
    assert not printed.out


def test_demo(command):
    assert all(answer["considered"] > 1 for answer in command(f"demo {MODEL} --json"))


def test_ask(command, small):
    question = "What is the red cat doing?"
    flags = "--strategy all --reader compressed --max-new-tokens 8 --no-abstain --no-cache -q --html page.html --json"
    answer = command(f"ask {MODEL} {flags} photos", question)
    assert (
        answer["text"] == small.answer("photos", question, strategy="all", reader="compressed", max_new_tokens=8).text
    )
    assert "<html" in Path("page.html").read_text()
    flags = "--folder trip --since 2024 --until 2024-06 -k 1 --find cat --no-abstain --choices red green --json"
    answer = command(f"ask {MODEL} {flags} indexes/small", question)
    assert (answer["considered"], Path(answer["evidence"][0]["path"]).name) == (1, "c.jpg")
    assert answer["text"] in ("red", "green")
    assert command(f"ask {MODEL} --second-look --prune photos", "Is there a dog?").startswith(("Yes", "No"))


def test_search_and_cache(command, small):
    expected = [match.to_dict() for match in small.search("photos", "dog", 2, cache=False)]
    assert_holds(command(f"search photos dog -k 2 --no-cache {MODEL} --json"), expected, 1e-3)
    assert command("cache --json") == []
    assert "b.png" in command(f"search photos --like photos/b.png -k 1 {MODEL}")
    assert [index["images"] for index in command("cache list --json")] == [5]
    command("cache clear photos")
    os.environ["MIRAGE_NO_CACHE"] = "1"
    command(f"search photos dog {MODEL}")
    assert command("cache --json") == []


def test_index(command):
    done = command(f"index photos --out indexes/paper --rebuild --prune {MODEL} --json")
    assert done.keys() >= {"encoded", "unchanged", "removed", "total", "skipped", "notes"}
    assert (done["total"], len(done["skipped"])) == (5, 1)


def test_haystacks(command, release):
    command("haystacks build --coco coco --split val2017 --sizes 2 --small --out built")
    command(
        "haystacks build --coco coco --sizes 2 --needles 1 --questions 2 --part 1,2/3 --seed 2 --out built --overwrite"
    )
    release.check("haystacks/built", json.loads(Path("built/visual_haystack_2.json").read_text()))


def test_mmred(command, release):
    flags = "--lengths 2 --tasks first_app --per-task 2 --split train --seed 3 --wording 2"
    release.check("mmred/generate", command(f"mmred generate {flags} --out new.jsonl --json"))
    release.check("mmred/render", command("mmred render new.jsonl --qid 1 --out steps.gif --json"))
    assert Path("steps.gif").is_file()
    assert command("mmred generate --published --lengths 1 --tasks FA --out old.parquet --json")["questions"] == 250


def records(run):
    found = [json.loads(line) for file in Path(run).glob("records-*.jsonl") for line in file.read_text().splitlines()]
    assert {record["status"] for record in found} == {"ok"}, found
    return found


def test_eval_vhs(command):
    start = "eval vhs haystacks/single --coco coco --sizes 3 --limit 2"
    command(f"{start} --out mine -k 1 --seed 1 --name ours --cache work --index kept --export exported {MODEL}")
    assert len(records("mine")) == 2
    assert list(Path("exported").rglob("*.json"))
    command(
        f"{start} --out oracle --needles-only --batch-size 2 --model mine --device cpu --solver", f"{SOLVERS}:Oracle"
    )
    assert [record["reply"] for record in records("oracle")] == ["Yes", "Yes"]


def test_eval_mmred(command):
    start = "eval mmred --data mmred/set.jsonl --lengths 2 --tasks first_app --per-task 1 --max-new-tokens 4"
    command(f"{start} --out mine --input pictures --option strategy=all {MODEL}")
    tuned = "--solver transformers --model data/text-model --adapter training/text/export --device cpu"
    command(f"{start} --out tuned --input text --prompt plain --unconstrained --noise --temperature 0 {tuned}")
    assert len(records("mine")) == len(records("tuned")) == 1


def test_eval_vqa(command):
    flags = "--images photos --annotations data/gqa-answers.json --max-new-tokens 2"
    command(f"eval vqa gqa data/gqa.jsonl {flags} --out mine {MODEL}")
    assert len(records("mine")) == 3
    assert Path("mine/answers.jsonl").is_file()
    assert Path("mine/testdev_balanced_predictions.json").is_file()


def test_report(command):
    command("report results/vqa --out report")
    assert Path("report/report.html").is_file()
    assert list(Path("report").glob("*.csv"))


def test_bench(command):
    [measured] = command(f"bench index --entries 12 --dir . {MODEL} --json")["index"]
    assert measured["entries"] == 12
