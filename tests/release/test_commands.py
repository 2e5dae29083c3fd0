"""The commands that the release's docs show still run."""

import json
import os
from pathlib import Path

from mirage.cli import main
from tests.release.pins import assert_holds

MODEL = "--model checkpoints/small --device cpu --dtype float32"
SOLVERS = Path(__file__).with_name("solvers.py")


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
        "haystacks build --coco coco --sizes 2 --needles 1 --questions 2 --part 1,2/3 --seed 2 --out built --overwrite",
        "--draw=paired",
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
