"""Run as a program, this file trains every case on two processes: starting them costs more than the training."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

from mirage.training.cotraining import CoTraining
from mirage.training.sharding import ShardedLlama
from tests.training import toy

CASES = [("small", "lora", "ddp"), ("paper", "lora", "ddp"), ("small", "lora", "fsdp"), ("paper", "full", "fsdp")]


class Plain(CoTraining):
    def on_train_start(self):
        for module in self.modules():  # which draws by the shape of each process's share
            if isinstance(module, torch.nn.Dropout):
                module.p = 0

    def configure_optimizers(self):
        """Adam would hide a gradient of the wrong size, and blow up the rounding in one that should be zero."""
        setup = super().configure_optimizers()
        for group in setup["optimizer"].param_groups:
            group["eps"] = 1.0
        return setup


def fit(world, folder, architecture, llama, resume=None, **trainer):
    lora = toy.LORA if llama == "lora" else None
    stage = Plain(llama=llama, lora=lora, export=folder, start=str(world / architecture), learning_rate=0.1)
    data = toy.conversations(world, "uneven", validate=True, batch_size=2)
    saving = ModelCheckpoint(folder, "{step}", every_n_train_steps=3)
    settings = {"max_epochs": 1, "gradient_clip_val": 3.0, "callbacks": [saving], "enable_checkpointing": True}
    metrics = toy.fit(stage, data, resume, **settings, **trainer).callback_metrics
    return {name: metrics[name] for name in ("val/accuracy", "val/needle_recall")}


def main(world, out):
    for architecture, llama, name in CASES:
        folder = out / f"{architecture}-{name}"
        strategy = ShardedLlama() if name == "fsdp" else name
        metrics = fit(world, folder, architecture, llama, devices=2, strategy=strategy)
        torch.save(metrics, folder / f"metrics-{torch.distributed.get_rank()}.pt")
    fit(world, out / "resumed", architecture, llama, folder / "step=3.ckpt", devices=2, strategy=ShardedLlama())


@pytest.fixture(scope="module")
def shared_out(world, tmp_path_factory):
    out = tmp_path_factory.mktemp("processes")
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(Path(__file__).parents[2])}
    if sys.platform == "linux":
        environment["GLOO_SOCKET_IFNAME"] = "lo"
    subprocess.run([sys.executable, __file__, world, out], env=environment, check=True, timeout=300)
    return out


@pytest.mark.parametrize(("architecture", "llama", "strategy"), CASES)
def test_two_processes_agree_with_one(world, shared_out, tmp_path, architecture, llama, strategy):
    folder = shared_out / f"{architecture}-{strategy}"
    torch.testing.assert_close(torch.load(folder / "metrics-0.pt"), fit(world, tmp_path, architecture, llama))
    start, one, two = (toy.weights(toy.load(each)) for each in (world / architecture, tmp_path, folder))
    torch.testing.assert_close(two, one, rtol=1e-4, atol=1e-5)
    assert max((one[name] - start[name]).abs().max() for name in start) > 1e-2


def test_a_sharded_run_resumes_on_two_processes_or_on_one(world, shared_out, tmp_path):
    fit(world, tmp_path, "paper", "full", shared_out / "paper-fsdp/step=3.ckpt")
    unbroken, two, one = (
        toy.weights(toy.load(f)) for f in (shared_out / "paper-fsdp", shared_out / "resumed", tmp_path)
    )
    torch.testing.assert_close(two, unbroken, rtol=0, atol=0)
    torch.testing.assert_close(one, unbroken, rtol=1e-4, atol=1e-5)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
