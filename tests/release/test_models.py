"""The release's checkpoints, planner and indexes."""

import shutil
from pathlib import Path

import pytest

from mirage import Index, MirageModel
from mirage.answering.reading import Readers
from mirage.plans import All, Count, Date, First, List, Shows

PHOTOS = ["photos/a.png", "photos/b.png", "photos/copy.png", "photos/trip/c.jpg", "photos/trip/d.jpg"]
QUESTION = "What is the red cat doing?"
FORCED = {"strategy": "all", "max_new_tokens": 8}
PLAIN = {"device": "cpu", "dtype": "float32"}
SCORE = 2e-3  # tokens are stored in float16


def scores(model, images, query):
    return {path.name: match.score for match in model.search(images, query) for path in (match.path, *match.copies)}


def behaviour(model, readers):
    return {
        "scores": {words: scores(model, PHOTOS, words) for words in ("dog", "a red cat")},
        "like": scores(model, PHOTOS, Path(PHOTOS[1])),
        "replies": {
            reader: [
                model.answer(photos, QUESTION, reader=reader, **FORCED).text
                for photos in (PHOTOS[:1], PHOTOS[1:2], PHOTOS[3:])
            ]
            for reader in readers
        },
    }


@pytest.mark.parametrize(
    ("name", "readers"),
    [
        ("checkpoints/small", ["compressed", "detail"]),  # whole, with LoRA
        ("checkpoints/small-named", ["compressed"]),  # the same without LoRA. It only names its encoder and Llama
        ("checkpoints/paper", ["compressed"]),
        ("training/small-full/export", ["compressed", "detail"]),
        ("training/paper-lora/export", ["compressed"]),
    ],
)
def test_a_checkpoint_scores_and_replies_as_it_did_and_can_be_saved_again(release, monkeypatch, name, readers):
    monkeypatch.setattr(Readers, "prompt", lambda _, request, read: read.question)  # the release asked for no brevity
    planner = {"planner": "checkpoints/small/planner"} if "small-" in name else {}
    model = MirageModel.from_pretrained(name, **PLAIN, **planner)
    model.save_pretrained("again")
    release.check(f"models/{name}", behaviour(model, readers), SCORE)
    shutil.move("checkpoints", "gone")
    release.check(f"models/{name}", behaviour(MirageModel.from_pretrained("again", **PLAIN), readers), SCORE)


@pytest.mark.parametrize(
    ("question", "plan"),
    [
        ("How many photos show a dog?", Count(Shows("dog"))),
        ("How many photos have no dog?", Count(~Shows("dog"))),
        ("Which photos show a cat?", List(Shows("cat"))),
        ("For all images with a truck, do all of them contain a dog?", All(Shows("dog"), where=Shows("truck"))),
        ("When did the crane first appear?", First(Shows("crane"), Date())),
    ],
)
def test_the_planner_writes_the_same_plans(small, question, plan):
    read, given = (small.answer(PHOTOS, question, abstain=False, **how) for how in ({}, {"plan": plan}))
    assert read.plan
    assert (read.plan, read.text) == (given.plan, given.text)


def test_the_planner_finds_the_same_words(small):
    options = {"k": 1, "abstain": False, "max_new_tokens": 1}
    read, same, other = (small.answer(PHOTOS, QUESTION, find=find, **options) for find in (None, "red cat", "dog"))
    assert read.plan is None
    assert read.evidence == same.evidence != other.evidence


def test_the_planner_plans_over_the_vocabulary_that_a_checkpoint_declares(small):
    answer = small.answer(PHOTOS, "In which room was Mary at step 3?", abstain=False)
    assert "Mary" in answer.plan
    assert answer.text in ("Kitchen", "Garden")


def test_an_index_opens_whole_with_no_model(here):
    index = Index.open("indexes/small")
    assert len(index) == 5
    assert [Path(path) for path in index.paths] == [here / photo for photo in PHOTOS]
    assert [(file.path.name, bool(file.reason)) for file in index.skipped] == [("broken.jpg", True)]
    assert [Path(path).name for path in index.filter(since="2024-06", until="2024-06-30").paths] == ["c.jpg"]
    assert [Path(path).name for path in index.filter(folder="trip").paths] == ["c.jpg", "d.jpg"]


@pytest.mark.parametrize("name", ["small", "paper"])
def test_an_index_answers_from_its_tokens_with_its_photos_gone(release, name):
    shutil.rmtree("photos")
    model, index = MirageModel.from_pretrained(f"checkpoints/{name}", **PLAIN), Index.open(f"indexes/{name}")
    replies = [model.answer(index.subset([row]), QUESTION, reader="compressed", **FORCED).text for row in range(5)]
    release.check(f"models/indexes/{name}", {"scores": scores(model, index, "dog"), "replies": replies}, SCORE)


@pytest.mark.parametrize("name", ["small", "paper"])
def test_an_index_is_extended_without_encoding_again(command, name):
    shutil.copy("coco/val2017/0.jpg", "photos/new.jpg")
    Path("photos/b.png").unlink()
    done = command(f"index photos --out indexes/{name} --model checkpoints/{name} --device cpu --json")
    assert [done[count] for count in ("encoded", "unchanged", "removed", "total")] == [1, 4, 1, 5]


@pytest.mark.real
def test_the_default_models_index_answers_with_its_photos_gone():
    model, index = MirageModel.from_pretrained(), Index.open("indexes/default")
    assert len(index) == 3
    assert not any(Path(path).exists() for path in index.paths)
    for words, name in {"a cat": "chelsea.png", "a motorcycle": "motorcycle_left.png", "coffee": "coffee.png"}.items():
        assert model.search(index, words)[0].path.name == name
    cat, horse = (model.answer(index, f"Is there a {thing}?") for thing in ("cat", "horse"))
    assert cat.text.startswith("Yes")
    assert cat.evidence[0].path.name == "chelsea.png"
    assert horse.text.startswith("No")
