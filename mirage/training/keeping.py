"""Setting aside what an earlier run left where this one writes."""

import filecmp
import glob
import shutil
from itertools import count
from pathlib import Path

import lightning

from mirage.runtime import private
from mirage.runtime.console import say

_WEIGHTS = "model.safetensors"
_MODEL_FILES = (_WEIGHTS, "config.json", "spelling.json", "encoder", "llm", "planner")


class KeepEarlierRun(lightning.Callback):
    """For every run but one that goes on from ``last``, and so replaces only its own work."""

    def __init__(self, last: Path | None, export: Path | None) -> None:
        self._last, self._export = last, export

    def setup(self, trainer: lightning.Trainer, module: lightning.LightningModule, stage: str) -> None:
        if trainer.is_global_zero and self._export and _holds_the_only_copy(self._export.absolute()):
            # Copied, since the folder may hold other things, and this run may have started from it.
            private.make_folder(kept := _unused(self._export.absolute()))
            for path in filter(Path.exists, (self._export / name for name in _MODEL_FILES)):
                (shutil.copytree if path.is_dir() else shutil.copy2)(path, kept / path.name)
            say(f"An earlier run's model is kept in {kept}.")

    def on_fit_start(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        if trainer.is_global_zero and self._last and self._last.is_file():
            kept = self._last.rename(_unused(self._last))
            say(f"An earlier run's checkpoint is now {kept}. To go on from it instead, give it as --ckpt_path.")


def _holds_the_only_copy(export: Path) -> bool:
    """A run that is started again and again must not fill the disk."""
    weights, copies = export / _WEIGHTS, export.parent.glob(f"{glob.escape(export.name)}-[0-9]*/{_WEIGHTS}")
    return weights.is_file() and not any(filecmp.cmp(weights, copy) for copy in copies)


def _unused(path: Path) -> Path:
    stem, suffix = (path.name, "") if path.is_dir() else (path.stem, path.suffix)
    return next(free for number in count(1) if not (free := path.with_name(f"{stem}-{number}{suffix}")).exists())
