"""The part of a run's checkpoint from which its model can be loaded without the recipe."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any, NamedTuple

import torch

from mirage.config import MirageConfig
from mirage.errors import LoadError

KEY = "mirage_model"


class State(NamedTuple):
    start: str | None
    """The model that the run went on from. None if it was built afresh."""
    config: MirageConfig
    tensors: dict[str, torch.Tensor]
    """Those that were trained, by their names in the backbone."""


def describe(start: str | None, config: MirageConfig) -> dict[str, Any]:
    return {"start": start, "config": config.to_dict()}


def read(file: Path) -> State:
    try:
        stored = torch.load(file, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise LoadError(f"{file} is not a checkpoint of `mirage train`. Give one, or a model's folder.") from error
    if not isinstance(stored, dict) or KEY not in stored:
        raise LoadError(
            f"{file} does not say which model it is of. `mirage train export --config RECIPE --ckpt_path {file}` "
            "writes a folder that loads."
        )
    tensors = {name.removeprefix("model.backbone."): tensor for name, tensor in stored["state_dict"].items()}
    return State(stored[KEY]["start"], MirageConfig.from_dict(stored[KEY]["config"]), tensors)
