"""What 5e0637a stored: version 2 of the checkpoint, the planner, the index and the training state."""

import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image, ImageOps

from mirage import Index, MirageModel
from mirage.plans import Any, Count, List, Shows
from mirage.training.alignment import Alignment
from tests.release.recipes import ON_RESUMING, OTHERS, STOPPED_IN_2, written
from tests.release.test_models import FORCED, PHOTOS, PLAIN, QUESTION, SCORE, scores
from tests.release.test_training import assert_same_weights

MODELS = {"small": "2/checkpoint", "paper": "checkpoints/paper"}
ENTRIES = ["clip.mp4", "clip.mp4", "plain.png", "portrait.jpg", "two.pdf", "two.pdf"]


def behaviour(model):
    replies = [
        model.answer(photos, QUESTION, reader="compressed", **FORCED).text for photos in (PHOTOS[:1], PHOTOS[3:])
    ]
    with torch.no_grad():  # nothing public shows a crop's own score
        backbone = model.backbone
        crops = backbone.score_crops(torch.linspace(-2, 2, 1600).view(1, 100, 16), backbone.embed(["dog", "cat"]))
    return {"scores": scores(model, PHOTOS, "a red cat"), "replies": replies, "crops": crops.tolist()}


def test_a_checkpoint_scores_and_replies_as_it_did_and_can_be_saved_again(release):
    model = MirageModel.from_pretrained("2/checkpoint", **PLAIN)
    model.save_pretrained("again")
    release.check("second/checkpoint", behaviour(model), SCORE)
    shutil.move("checkpoints", "gone")
    release.check("second/checkpoint", behaviour(MirageModel.from_pretrained("again", **PLAIN)), SCORE)


@pytest.mark.parametrize(
    ("question", "plan"),
    [
        ("How many photos have no dog?", Count(~Shows("dog"))),
        ("Which photos show a cat?", List(Shows("cat"))),
        ("For all images with a truck, do any of them contain a dog?", Any(Shows("dog"), where=Shows("truck"))),
    ],
)
def test_the_planner_writes_the_same_plans(question, plan):
    model = MirageModel.from_pretrained("2/checkpoint", **PLAIN)
    read, given = (model.answer(PHOTOS, question, abstain=False, **how) for how in ({}, {"plan": plan}))
    assert read.plan
    assert (read.plan, read.text) == (given.plan, given.text)


@pytest.mark.parametrize("name", MODELS)
def test_an_index_opens_whole_and_answers_with_its_photos_gone(release, name):
    shutil.rmtree("2/photos")
    model, index = MirageModel.from_pretrained(MODELS[name], **PLAIN), Index.open(f"2/indexes/{name}")
    assert [path.name for path in index.paths] == ENTRIES
    release.check(f"second/indexes/{name}", scores(model, index, "dog"), SCORE)
    [page] = model.search(index, '"zeppelins"', 1)
    assert (page.path.name, page.page) == ("two.pdf", 2)
    assert sorted(match.time for match in model.search(index.subset("clip.mp4"), "dog")) == [0, 2]


def test_an_index_is_extended_without_encoding_again(command):
    shutil.copy("coco/val2017/0.jpg", "2/photos/new.jpg")
    Path("2/photos/plain.png").unlink()
    done = command("index 2/photos --out 2/indexes/small --model 2/checkpoint --device cpu --no-ocr --json")
    assert [done[count] for count in ("encoded", "unchanged", "removed", "total")] == [1, 3, 1, 6]


def test_an_unfinished_index_says_so_and_goes_on_from_where_it_was(command):
    stored = len(Index.open("2/indexes/unfinished"))
    assert 0 < stored < 5
    answer = command("ask 2/indexes/unfinished --model 2/checkpoint --device cpu --json", "Is there a dog?")
    assert "unfinished" in answer["notes"][0]
    done = command("index photos --out 2/indexes/unfinished --model 2/checkpoint --device cpu --no-ocr --json")
    assert (done["total"], done["notes"]) == (5, [])
    assert done["unchanged"] >= stored


@pytest.mark.real
def test_the_default_models_index_answers_with_its_photos_gone():
    model, index = MirageModel.from_pretrained(), Index.open("2/indexes/default")
    for words, name in {"a cat": "chelsea.png", "a motorcycle": "motorcycle_left.png"}.items():
        assert model.search(index, words)[0].path.name == name
    assert model.answer(index, "What is the total on the receipt from Northwind?").text.startswith("12.75")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", STOPPED_IN_2)
def test_a_stopped_run_resumes_to_the_same_weights(command, name):
    resume = f"--ckpt_path 2/training/{name}/last.ckpt"
    command(f"train --config {written(STOPPED_IN_2[name])} {resume}", *ON_RESUMING.get(name, []))
    assert_same_weights(f"2/training/{name}/export", name)


def test_the_papers_index_encodes_again_only_the_photo_that_it_saw_sideways(command):
    line = (
        f"index 2/photos --out 2/indexes/paper --model {MODELS['paper']} --device cpu --dtype float32 --no-ocr --json"
    )
    assert [command(line)["encoded"] for _ in range(2)] == [1, 0]
    model = MirageModel.from_pretrained(MODELS["paper"], **PLAIN)
    with Image.open("2/photos/portrait.jpg") as stored:
        [upright] = model.search(ImageOps.exif_transpose(stored), "dog")
    assert scores(model, Index.open("2/indexes/paper"), "dog")["portrait.jpg"] == pytest.approx(upright.score, abs=1e-5)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_stage_that_was_built_afresh_loads_from_its_checkpoint(command):
    command(f"train --config {written(OTHERS['alignment'])}")
    stored = torch.load(file := "logs/checkpoints/last.ckpt", weights_only=True)
    stored["hyper_parameters"]["config"]["presence"] = None  # as the release wrote it
    torch.save(stored, file)
    assert Alignment.load_from_checkpoint(file).model.config.architecture == "paper"


@pytest.mark.parametrize("trouble", ["out of reach", "damaged"])
def test_a_sideways_photo_is_neither_lost_nor_missed_if_it_cannot_be_checked_at_once(command, trouble):
    line = (
        f"index 2/photos --out 2/indexes/paper --model {MODELS['paper']} --device cpu --dtype float32 --no-ocr --json"
    )
    if trouble == "damaged":
        Path("2/indexes/paper/mirage-index.sqlite").write_bytes(b"junk" * 999)
    else:
        for name in ("plain.png", "portrait.jpg"):
            Path("2/photos", name).rename(name)
            Path("2/photos", name).symlink_to("nowhere")
        assert "Left out 2" in command(line)["notes"][0]
        for name in ("plain.png", "portrait.jpg"):
            Path(name).replace(f"2/photos/{name}")
    assert [command(line)["encoded"] for _ in range(2)] == [1, 0]
