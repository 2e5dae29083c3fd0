import shutil

import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback, ModelCheckpoint

from mirage.errors import InputError
from mirage.training.alignment import Alignment
from mirage.training.cotraining import CoTraining
from mirage.training.retrieval import RetrieverWarmUp
from tests.training import toy


class Killed(Exception):
    pass


def kill_at(step):
    def check(trainer, *_):
        if trainer.global_step == step:
            raise Killed

    return LambdaCallback(on_before_optimizer_step=check)


def saving(folder):
    return ModelCheckpoint(folder, "{step}", every_n_train_steps=1, save_top_k=-1)


# From within the second epoch, between the two, the very end, and within the first.
@pytest.mark.parametrize(
    ("architecture", "accumulate", "workers", "steps"), [("small", 1, 0, (4, 3, 6)), ("paper", 2, 1, (1,))]
)
def test_a_killed_run_resumes_to_the_same_weights(world, tmp_path, architecture, accumulate, workers, steps):
    """Two epochs of three steps, with dropout, late distractors and validation."""

    def fit(name, *callbacks, resume=None):
        config, lora = toy.config(world, architecture, dropout=0.2), toy.Lora(rank=4, dropout=0.2)
        stage = CoTraining(llama="lora", lora=lora, export=tmp_path / name, config=config, learning_rate=1e-2)
        data = toy.conversations(world, validate=True, batch_size=4 // accumulate, workers=workers)
        settings = {"max_epochs": 2, "accumulate_grad_batches": accumulate, "limit_val_batches": 1}
        trainer = toy.fit(
            stage, data, resume, callbacks=[*callbacks, saving(tmp_path)], enable_checkpointing=True, **settings
        )
        assert trainer.global_step == 6
        return (tmp_path / name / "model.safetensors").read_bytes()

    unbroken = fit("unbroken")
    for step in range(1, steps[0] + 1):  # the killed run must write these itself
        (tmp_path / f"step={step}.ckpt").unlink()
    with pytest.raises(Killed):
        fit("resumed", kill_at(steps[0]))
    for step in steps:
        shutil.rmtree(tmp_path / "resumed")
        assert fit("resumed", resume=tmp_path / f"step={step}.ckpt") == unbroken, step


def test_a_checkpoint_holds_only_what_is_trained_and_fits_no_other_stage(world, tmp_path):
    usual = {"export": tmp_path / "model", "start": str(world / "paper")}
    toy.fit(
        Alignment(**usual), toy.captions(world), max_steps=1, callbacks=[saving(tmp_path)], enable_checkpointing=True
    )
    saved = torch.load(file := tmp_path / "step=1.ckpt", weights_only=True)
    assert {name.split(".")[2] for name in saved["state_dict"]} == {"qformer", "projector"}
    with pytest.raises(InputError, match="another stage"):
        toy.fit(RetrieverWarmUp(**usual), toy.conversations(world), file, max_steps=2)
    torch.save(saved | {"mirage_format_version": 3}, file)
    with pytest.raises(InputError, match="Upgrade"):
        toy.fit(Alignment(**usual), toy.captions(world), file, max_steps=2)
