"""The fine-tuning recipe, as a user runs it: copied out, trained, stopped, resumed, validated and loaded."""

import csv
import os
import signal
from pathlib import Path

import pytest
import torch
import yaml

from mirage import MirageError, MirageModel
from mirage.cli import main
from mirage.training.cotraining import CoTraining
from mirage.training.data.tables import TableData
from tests.training import toy

LAST = "runs/finetune/checkpoints/last.ckpt"


@pytest.fixture
def train(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())  # Lightning leaves its seed there
    assert main(["recipes", "."]) == 0
    rows = ["My photos", "", "Label;Image;Question;Answer"]
    for number in range(30):
        toy.picture(number).save(f"{number}.png")
        rows.append(f'{toy.phrase(toy.colour(number))};{number}.png;{toy.QUESTION};"{toy.colour(number)}"')
    for name in ("train.csv", "validation.csv"):
        Path(name).write_text("\r\n".join(rows), encoding="utf-8-sig")
    usual = ["--config=train/finetune.yaml", f"--model.start={world / 'small'}", "--trainer.accelerator=cpu"]
    return lambda *flags, action="fit": main(["train", action, *usual, "--trainer.max_steps=3", *flags])


def tensors(name):
    return uncalibrated(toy.load(name))


def uncalibrated(model):
    return {name: tensor for name, tensor in toy.weights(model).items() if ".retriever." not in name}


def test_a_short_run_leaves_its_logs_its_settings_and_a_checkpoint_that_loads_every_way(train, capsys):
    assert train() == 0
    logs = Path("runs/finetune/csv/version_0")
    steps = [row for row in csv.DictReader((logs / "metrics.csv").open()) if row["train/loss"]]
    assert [float(row["train/learning_rate"]) > 0 for row in steps] == [True] * 3
    assert yaml.safe_load((logs / "hparams.yaml").read_text())["lora"]["rank"] == 16

    exported = tensors("runs/finetune/model")
    assert any("lora_B" in name and tensor.any() for name, tensor in exported.items())
    assert train(f"--ckpt_path={LAST}", "--model.export=again", action="export") == 0
    for other in (tensors(LAST), tensors("again"), uncalibrated(CoTraining.load_from_checkpoint(LAST).model)):
        torch.testing.assert_close(other, exported)
    capsys.readouterr()
    assert train(f"--ckpt_path={LAST}", action="validate") == 0
    assert "val/accuracy" in capsys.readouterr().out


def test_the_tuned_reader_answers_by_default(train, planner_folder):
    train()
    for name in ("runs/finetune/model", LAST):
        model = toy.load(name, planner_folder)
        replies = [
            model.answer("0.png", toy.QUESTION, reader=one, max_new_tokens=4).text
            for one in ("auto", "compressed", "detail")
        ]
        assert replies[0] == replies[1] != replies[2]


def test_a_tuned_retriever_is_calibrated_on_the_validation_labels(train):
    train("--model.train_qformer=true", "--model.train_retriever=true")
    model = toy.load("runs/finetune/model")
    with torch.no_grad():
        logits = model.score(model.encode([f"{n}.png" for n in range(30)]), list(map(toy.phrase, toy.COLOURS)))
    assert model.config.calibrated
    assert float(logits.sigmoid().mean()) == pytest.approx(1 / 3, abs=0.03)


def test_a_run_that_is_told_to_stop_fails_and_resumes_to_the_same_weights(train, monkeypatch):
    train("--model.export=unbroken")
    os.remove(LAST)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Ray's tests leave a handler, which Lightning would call too
    with monkeypatch.context() as patch:
        patch.setattr(CoTraining, "on_train_batch_end", lambda *_: signal.raise_signal(signal.SIGTERM))
        with pytest.raises(SystemExit, match="143"):
            train()
    assert torch.load(LAST, weights_only=True)["global_step"] == 1
    train(f"--ckpt_path={LAST}")
    torch.testing.assert_close(tensors("runs/finetune/model"), tensors("unbroken"))


def test_bad_input_names_its_cause(train, capsys):
    assert main(["recipes", "."]) == 1
    assert "left alone" in capsys.readouterr().err
    for rows, cause in {"0.png,Why?,": "Fill them in", "gone.png,Why?,So": "gone.png does not exist"}.items():
        Path("bad.csv").write_text(f"image,question,answer\n{rows}")
        with pytest.raises(MirageError, match=cause):
            TableData(Path("bad.csv")).corpora()
    Path("bad.ckpt").write_text("no checkpoint")
    with pytest.raises(MirageError, match="not a checkpoint"):
        MirageModel.from_pretrained("bad.ckpt")
