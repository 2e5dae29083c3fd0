"""Every stage through ``mirage train``, on the stand-in for a GPU, and on CUDA where there is one."""

from pathlib import Path

import pytest
import torch
import yaml

from mirage.cli import main
from mirage.training import stage
from mirage.training.lexicon import add_lexicon
from tests.release.recipes import recipe, written
from tests.training import toy


def recipes(world):
    photos = {"annotations": str(world / "coco.json"), "images": str(world)}
    objects = {"train": photos, "validation": photos, "batch_size": 4, "words": str(world / "words.txt")}
    talks = {"train": str(world / "uneven.json"), "validation": str(world / "colours.json"), "images": str(world)}
    captions = {"sources": [{"path": photos["annotations"], "images": str(world)}]}
    small, paper = ({"start": str(world / name), "export": "export"} for name in ("small", "paper"))
    grounded = small | {"grounding": {"words": [objects["words"]]}}
    return {
        "align": ("alignment.Alignment", paper, "data.captions.CaptionData", captions | {"batch_size": 4}),
        "words": ("alignment.WordAlignment", small | {"words": objects["words"]}, "data.objects.ObjectData", objects),
        "retrieve": ("retrieval.RetrieverWarmUp", grounded, "data.objects.ObjectData", objects | {"cache": "cache"}),
        "crops": ("reranking.CropScoring", grounded, "data.crops.CropData", {"train": photos, "batch_size": 4}),
        "read": (
            "cotraining.CoTraining",
            small | {"llama": "lora"},
            "data.objects.ObjectData",
            objects | {"questions": 2},
        ),
        "distil": (
            "distillation.Distillation",
            small | {"llama": "lora"},
            "data.objects.ObjectData",
            objects | {"questions": 2, "unanswered": 3, "scenes": 0},
        ),
        "cotrain": ("cotraining.CoTraining", paper, "data.conversations.ConversationData", talks | {"batch_size": 4}),
    }


@pytest.fixture
def train(device, world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def train(name, *arguments, action="fit"):
        file = written(recipe(*recipes(world)[name], accelerator="auto", devices=1, max_steps=2))
        assert main(["train", action, "--config", file, *arguments]) == 0

    return train


@pytest.mark.parametrize("name", ["align", "words", "retrieve", "crops", "read", "distil", "cotrain"])
def test_a_stage_trains_in_half_precision_and_its_export_loads_on_a_cpu(train, world, name):
    train(name)
    start, export = (toy.weights(toy.load(one)) for one in (recipes(world)[name][1]["start"], "export"))
    assert all(tensor.isfinite().all() for tensor in export.values())
    assert any(key not in start or not torch.equal(tensor, start[key]) for key, tensor in export.items())


def test_an_export_after_the_run_is_calibrated_there_on_one_device(train, device, monkeypatch):
    places = []
    train("retrieve")
    monkeypatch.setattr(stage, "calibrate_on", lambda model, _: places.append(model.backbone.device.type))
    fsdp = Path(__file__).parents[2] / "train/fsdp.yaml"
    train(
        "retrieve", f"--config={fsdp}", "--trainer.devices=8", "--ckpt_path=logs/checkpoints/last.ckpt", action="export"
    )
    assert places == [device.type]


def test_a_lexicon_is_added_there(device, world):
    model = toy.MirageModel.from_pretrained(world / "small", device=device)
    with torch.no_grad():
        tokens = model.encode([toy.picture(number) for number in range(4)])
    add_lexicon(model.backbone, list(toy.COLOURS), {"cat": 3}, tokens)
    assert model.backbone.project(tokens).device.type == device.type


def test_the_larger_run_needs_one_gpu():
    folder = Path(__file__).parents[2] / "train/small"
    for file in folder.glob("[0-9]-*.yaml"):
        files = [one for one in (file, folder / "gpu" / file.name) if one.exists()]
        trainer = {key: value for one in files for key, value in yaml.safe_load(one.read_text())["trainer"].items()}
        assert (trainer["devices"], trainer.get("accelerator", "auto")) == (1, "auto"), file.name
