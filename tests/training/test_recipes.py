import csv
import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from mirage.cli import main
from mirage.training.cli import build
from mirage.training.sharding import ShardedLlama
from tests.training import toy

TRAIN = Path(__file__).parents[2] / "train"
PAPER = TRAIN / "paper"
RECIPES = [
    file for file in sorted(TRAIN.rglob("*.yaml")) if "class_path" in str(yaml.safe_load(file.read_text()).get("model"))
]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["mirage"])
    monkeypatch.setattr(os, "environ", os.environ.copy())  # Lightning leaves its seed there


def parse(*files):
    return build([*(f"--config={file}" for file in files), "--trainer.accelerator=cpu"])


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_every_recipe_parses(recipe):
    assert parse(recipe).trainer.loggers


def test_overlays_change_only_their_own_settings():
    qlora = parse(PAPER / "4-cotrain.yaml", PAPER / "qlora.yaml")
    assert qlora.datamodule.batch_size * qlora.trainer.accumulate_grad_batches == 32
    assert (qlora.config.model.init_args.quantize, qlora.config.model.init_args.llama) == ("4bit", "lora")
    full = parse(PAPER / "4-cotrain.yaml", PAPER / "full.yaml", TRAIN / "fsdp.yaml")
    assert isinstance(full.trainer.strategy, ShardedLlama)
    assert (full.config.model.init_args.llama, full.trainer.precision) == ("full", "bf16-mixed")


def test_the_papers_four_stages_run_as_a_chain(world, tmp_path):
    """The ablation's script gives the command lines, which are then run on the toy world."""
    (stub := tmp_path / "mirage").write_text('#!/bin/sh\nprintf "%s\\t" "$@"\necho\n')
    stub.chmod(0o755)
    script = [PAPER / "ablation.sh", "none", "--trainer.accelerator=cpu", "--trainer.log_every_n_steps=1"]
    printed = subprocess.check_output(script, env={"PATH": f"{tmp_path}:{os.defpath}"}, text=True)
    source = {"path": str(world / "coco.json"), "images": str(world)}
    sizes = [f"--model.config.paper.{name}={value}" for name, value in toy.SIZES.items()]
    models = [f"--model.config.encoder={world}/clip", f"--model.config.llm={world}/llama", *sizes]
    captions = [f"--data.sources={json.dumps([source])}"]
    talks = [f"--data.{name}={world}/colours.json" for name in ("train", "validation")] + [f"--data.images={world}"]
    stages = [[*models, *captions, "--data.samples=12"], captions, talks, talks]
    for line, flags in zip(printed.splitlines(), stages, strict=True):
        usual = ["--data.batch_size=4", "--data.workers=0", "--trainer.max_steps=2", "--trainer.val_check_interval=2"]
        assert main([*line.strip().split("\t"), *flags, *usual, "--save_every=2"]) == 0

    run = tmp_path / "runs/paper-none/4-cotrain"
    model = toy.load(run / "model")
    assert (model.config.compressor, model.config.lora.rank, model.config.paper.context) == ("none", 128, 8192)
    assert model.answer([toy.picture(0)], toy.QUESTION, abstain=False, max_new_tokens=1).evidence
    with (run / "csv/version_0/metrics.csv").open() as file:
        assert {"train/language", "train/relevance", "val/accuracy", "val/needle_recall"} < set(next(csv.reader(file)))
    assert list((run / "tensorboard/version_0").glob("events.*"))
    assert (run / "checkpoints/last.ckpt").is_file()


def test_a_missing_checkpoint_is_not_taken_for_a_fresh_start(capsys):
    assert main(["train", f"--config={PAPER}/3-retrieve.yaml", "--ckpt_path=gone.ckpt"]) == 1
    assert "no checkpoint gone.ckpt" in capsys.readouterr().err
