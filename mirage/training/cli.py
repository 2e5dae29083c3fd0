"""``mirage train``: Lightning's own command line, in which a recipe names the module and the data."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import lightning
import torch
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from mirage.errors import NotFoundError

_TRAINER_DEFAULTS = {"use_distributed_sampler": False, "num_sanity_val_steps": 0}


class _Recipe(LightningCLI):
    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--ckpt_path", type=Path | None, help="a checkpoint of this run, to resume from")

    def before_instantiate_classes(self) -> None:
        trainer = self.config["trainer"]
        if trainer["max_epochs"] is None and trainer["max_steps"] < 0:  # Lightning would run a thousand
            trainer["max_epochs"] = 1


def build(arguments: Sequence[str]) -> LightningCLI:
    return _Recipe(
        lightning.LightningModule,
        lightning.LightningDataModule,
        subclass_mode_model=True,
        subclass_mode_data=True,
        auto_configure_optimizers=False,
        run=False,
        args=list(arguments),
        seed_everything_default=0,
        trainer_defaults=_TRAINER_DEFAULTS,
        save_config_kwargs={"overwrite": True},
        parser_kwargs={"prog": "mirage train"},
    )


def train(arguments: Sequence[str]) -> None:
    recipe = build(arguments)
    checkpoint = recipe.config.get("ckpt_path")
    if checkpoint is not None and not checkpoint.exists():
        raise NotFoundError(f"There is no checkpoint {checkpoint}. Leave --ckpt_path out to start afresh.")
    warnings.filterwarnings("ignore", "You're resuming from a checkpoint that ended before")  # our loaders do resume
    warnings.filterwarnings("ignore", r"Found \d+ module\(s\) in eval mode")  # the frozen ones
    torch.set_float32_matmul_precision("high" if torch.cuda.is_available() else "highest")
    recipe.trainer.fit(recipe.model, datamodule=recipe.datamodule, ckpt_path=checkpoint, weights_only=True)
