"""``mirage train``: Lightning's own command line, in which a recipe names the module and the data."""

import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lightning
import torch
from jsonargparse.typing import PositiveInt
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from lightning.pytorch.utilities.exceptions import SIGTERMException

from mirage.errors import InputError, NotFoundError
from mirage.runtime import private
from mirage.runtime.devices import choose_device
from mirage.training.keeping import KeepEarlierRun
from mirage.training.stage import Stage

_TRAINER_DEFAULTS = {"default_root_dir": "runs", "use_distributed_sampler": False, "num_sanity_val_steps": 0}
_TRAINER_DEFAULTS |= {"log_every_n_steps": 1}  # Lightning's 50 would leave a short run with no loss in its logs
_ACTIONS = ("fit", "validate", "export")


class _Last(ModelCheckpoint):
    """Every so many steps, and also when the run ends or is told to."""

    def on_train_end(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        trainer.save_checkpoint(Path(self.dirpath or "", "last.ckpt"), weights_only=False)  # with the optimiser

    def on_exception(self, trainer: lightning.Trainer, module: lightning.LightningModule, error: BaseException) -> None:
        if isinstance(error, SIGTERMException):  # raised between steps, unlike any other
            self.on_train_end(trainer, module)


class _Recipe(LightningCLI):
    def __init__(self, *args: Any, action: str, **settings: Any) -> None:
        self._action = action
        super().__init__(*args, **settings)

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument(
            "--ckpt_path", type=Path | None, help="a checkpoint of this run, to resume, validate or export"
        )
        parser.add_argument("--save_every", type=PositiveInt, default=500, help="steps between checkpoints")

    def before_instantiate_classes(self) -> None:
        trainer = self.config["trainer"]
        if trainer["max_epochs"] is None and trainer["max_steps"] < 0:  # Lightning would run a thousand
            trainer["max_epochs"] = 1
        if self._action == "export":  # a checkpoint holds whole tensors, however the run was spread
            trainer["strategy"], trainer["devices"], trainer["num_nodes"] = "auto", _first(trainer["devices"]), 1
        if trainer["accelerator"] == "auto" and not torch.cuda.is_available():
            choose_device(None)  # which says why, if there is a GPU that Lightning is about to pass over

    def instantiate_trainer(self, **settings: Any) -> lightning.Trainer:
        """Unless a recipe says otherwise, logs and the latest checkpoint go to its ``default_root_dir``."""
        given = self.config_init["trainer"]
        root, callbacks = Path(given["default_root_dir"] or "."), given["callbacks"] or []
        callbacks = list(callbacks) if isinstance(callbacks, list) else [callbacks]
        private.make_folder(root)
        if given["logger"] is None:
            settings["logger"] = [CSVLogger(root, "csv"), TensorBoardLogger(root, "tensorboard")]
        last, resumed = root / "checkpoints" / "last.ckpt", self.config.get("ckpt_path")
        ours = given["enable_checkpointing"] is not False and not any(isinstance(c, ModelCheckpoint) for c in callbacks)
        if ours:
            private.make_folder(last.parent)
            steps = self.config["save_every"]
            callbacks.append(_Last(last.parent, last.stem, every_n_train_steps=steps, enable_version_counter=False))
        if self._action != "validate" and (resumed is None or resumed.resolve() != last.resolve()):
            callbacks.append(KeepEarlierRun(last if ours else None, getattr(self.model, "export", None)))
        return super().instantiate_trainer(**settings, callbacks=callbacks)


def _first(devices: list[int] | str | int) -> list[int] | int:
    """Lightning's ``devices`` is a count, or names them in a list or between commas."""
    if isinstance(devices, str) and "," in devices:
        return [int(devices.partition(",")[0])]
    return devices[:1] if isinstance(devices, list) else 1


def build(arguments: Sequence[str], action: str = "fit") -> LightningCLI:
    return _Recipe(
        lightning.LightningModule,
        lightning.LightningDataModule,
        action=action,
        subclass_mode_model=True,
        subclass_mode_data=True,
        auto_configure_optimizers=False,
        run=False,
        args=list(arguments),
        seed_everything_default=0,
        trainer_defaults=_TRAINER_DEFAULTS,
        save_config_kwargs={"overwrite": True},
        parser_kwargs={"prog": "mirage train [fit | validate | export]"},
    )


def train(arguments: Sequence[str]) -> None:
    action, *arguments = arguments if arguments and arguments[0] in _ACTIONS else ("fit", *arguments)
    recipe = build(arguments, action)
    checkpoint = recipe.config.get("ckpt_path")
    if checkpoint is not None and not checkpoint.exists():
        raise NotFoundError(f"There is no checkpoint {checkpoint}. Leave --ckpt_path out to start afresh.")
    warnings.filterwarnings("ignore", "You're resuming from a checkpoint that ended before")  # our loaders do resume
    warnings.filterwarnings("ignore", r"Found \d+ module\(s\) in eval mode")  # the frozen ones
    warnings.filterwarnings("ignore", "Total length of `list` across ranks is zero")  # a recipe without validation
    torch.set_float32_matmul_precision("high" if torch.cuda.is_available() else "highest")
    trainer, options = recipe.trainer, {"datamodule": recipe.datamodule, "ckpt_path": checkpoint, "weights_only": True}
    if action != "fit" and (not isinstance(recipe.model, Stage) or (action == "export" and checkpoint is None)):
        raise InputError(f"`mirage train {action}` is for a stage of the model, with its recipe and a --ckpt_path.")
    try:
        if action == "fit":
            trainer.fit(recipe.model, **options)
        elif not trainer.validate(recipe.model, **options) and action == "validate":
            raise InputError("The recipe has no validation data. Give its data a `validation`.")
    except SIGTERMException:  # whose own status is 0
        print("Stopped before the end. Resume with --ckpt_path.", file=sys.stderr)
        raise SystemExit(128 + signal.SIGTERM) from None
    if action == "export":
        recipe.model.to(trainer.strategy.root_device).export_model()  # Lightning ends by moving it to the CPU
    if action != "validate" and trainer.is_global_zero and (export := getattr(recipe.model, "export", None)):
        print(f"Wrote the model to {export}")
