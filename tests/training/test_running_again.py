"""A second run in the same folders loses nothing of the first."""

import re
from pathlib import Path

import pytest
import torch

from mirage.cli import main
from mirage.losses.batch import Batch
from tests.release.recipes import recipe, written
from tests.training import toy

LAST, WEIGHTS = Path("logs/checkpoints/last.ckpt"), Path("export/model.safetensors")


@pytest.fixture
def train(world, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    photos = {"annotations": str(world / "coco.json"), "images": str(world)}
    data = {"train": photos, "validation": photos | {"limit": 8}, "batch_size": 4, "cache": "features"}
    stage = {"start": str(world / "small"), "export": "export"}
    file = written(recipe("retrieval.RetrieverWarmUp", stage, "data.objects.ObjectData", data))

    def train(*arguments):
        assert main(["train", "--config", file, *arguments]) == 0
        return capsys.readouterr()

    return train


def test_the_earlier_checkpoint_and_model_are_kept(train):
    assert "Wrote the model to export" in train().out
    first = LAST.read_bytes(), WEIGHTS.read_bytes()
    notices = train("--model.learning_rate=0.1").err
    kept = LAST.with_name("last-1.ckpt"), Path("export-1/model.safetensors")
    assert tuple(map(Path.read_bytes, kept)) == first
    assert WEIGHTS.read_bytes() != first[1]
    assert "last-1.ckpt" in notices
    assert "export-1" in notices
    toy.load("export-1")

    train(f"--ckpt_path={LAST}", "--trainer.max_steps=2")  # a run that goes on replaces only its own
    assert [len(list(Path().glob(names))) for names in ("logs/checkpoints/*", "export*")] == [2, 2]
    train(f"--ckpt_path={kept[0]}", "--trainer.max_steps=2")
    assert [len(list(Path().glob(names))) for names in ("logs/checkpoints/*", "export*")] == [3, 3]
    newest = WEIGHTS.read_bytes()
    assert main(["train", "export", "--config", "recipe.yaml", "--ckpt_path", str(kept[0])]) == 0
    assert Path("export-3/model.safetensors").read_bytes() == newest
    assert not [path for path in Path().iterdir() if path.is_dir() and path.stat().st_mode & 0o077]


def test_too_few_labels_to_calibrate_are_said(train, world):
    assert re.search("not calibrated.*no validation images with labels", train().err)
    rows = [f"{world / f'{n}.png'},{toy.QUESTION},{toy.colour(n)},{toy.colour(n)}\n" for n in range(8)]
    Path("table.csv").write_text("".join(["image,question,answer,label\n", *rows]))
    stage, data = {"start": str(world / "small"), "export": "export"}, {"train": "table.csv", "validation": "table.csv"}
    written(recipe("cotraining.CoTraining", stage, "data.tables.TableData", data | {"batch_size": 4}))
    assert re.search("not calibrated.*needs 20 cases.*have 8 and 16", train().err)


@pytest.mark.parametrize(("kind", "waits"), [("cuda", False), ("mps", True)])
def test_only_cuda_is_sent_a_batch_without_waiting(kind, waits):
    class Images:
        def to(self, _, non_blocking):
            return non_blocking

    assert Batch(Images(), []).to(torch.device(kind)).images is not waits
