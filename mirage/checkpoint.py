"""Checkpoints: ``config.json`` and our own parts' tensors. The frozen encoder and Llama are named, or copied beside."""

from __future__ import annotations

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from mirage import hub
from mirage.config import MODEL_TYPE, MirageConfig
from mirage.errors import InputError, LoadError
from mirage.modules.encoder import OPEN_CLIP

DEFAULT_MODEL = "mirage-small"
_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_PACKAGE = Path(__file__).parent
# The wheel carries them inside the package; a checkout keeps them beside it.
_SHIPPED = _PACKAGE / "checkpoints" if (_PACKAGE / "checkpoints").is_dir() else _PACKAGE.parent / "checkpoints"


def locate(name: str) -> Path:
    return _SHIPPED / name if name == DEFAULT_MODEL else hub.fetch(name, option="model")


def read_config(folder: Path) -> MirageConfig:
    try:
        config = MirageConfig.from_dict(hub.read_json(folder / _CONFIG))
    except InputError as error:
        raise LoadError(f"Cannot use {folder / _CONFIG}. {error}") from error
    return replace(config, encoder=pinned(config.encoder, folder), llm=pinned(config.llm, folder))


def pinned(name: str, base: Path) -> str:
    """Make a folder's name absolute, starting from ``base``. A Hub id stays as it is."""
    prefix = OPEN_CLIP if name.startswith(OPEN_CLIP) else ""
    folder = base / os.path.expanduser(name.removeprefix(prefix))
    return prefix + os.path.abspath(folder) if name and folder.is_dir() else name


def read_tensors(folder: Path) -> dict[str, torch.Tensor]:
    with hub.loading(folder):
        return safetensors.torch.load((folder / _WEIGHTS).read_bytes())


def own_tensors(model: nn.Module, config: MirageConfig) -> dict[str, torch.Tensor]:
    """What a checkpoint stores. The Q-Former's head is the encoder's, and is taken from it on loading."""
    parts = ("qformer.", "retriever.", *(["projector."] if config.compressed_trained else []))
    state = model.state_dict()
    return {name: state[name] for name in state if name.startswith(parts) and not name.startswith("qformer.head.")}


def restore(model: nn.Module, config: MirageConfig, tensors: dict[str, torch.Tensor]) -> None:
    expected = {name: tuple(tensor.shape) for name, tensor in own_tensors(model, config).items()}
    found = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
    for name in sorted(expected | found):
        if expected.get(name) != found.get(name):
            raise LoadError(
                f"The checkpoint does not fit its config: {name} is {found.get(name, 'missing')}, where it should be "
                f"{expected.get(name, 'absent')}. Use the {_CONFIG} and {_WEIGHTS} that were saved together."
            )
    model.load_state_dict(tensors, strict=False)  # the rest is frozen, and loaded already


def save(folder: Path, config: MirageConfig, tensors: dict[str, torch.Tensor], bundle: dict[str, Path]) -> None:
    """``bundle`` maps "encoder" and "llm" to the folders to copy in. The config is written last."""
    if (folder / _CONFIG).exists() and hub.read_json(folder / _CONFIG).get("model_type") != MODEL_TYPE:
        raise InputError(f"{folder} holds another kind of model, which saving would overwrite. Give a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    settings = config.to_dict()
    for part, source in bundle.items():
        if source.resolve() != (folder / part).resolve():
            _copy_files(source, folder / part)
        settings[part] = (OPEN_CLIP if settings[part].startswith(OPEN_CLIP) else "") + part
    content = safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})
    _replace(folder / _WEIGHTS, content)
    _replace(folder / _CONFIG, (json.dumps(settings, indent=2) + "\n").encode())


def _copy_files(source: Path, target: Path) -> None:
    """Through new files, since a model in use may have the old ones memory-mapped."""
    target.mkdir(exist_ok=True)
    for file in source.iterdir():
        if file.is_file():
            os.replace(shutil.copyfile(file, target / f"{file.name}.new"), target / file.name)


def _replace(file: Path, content: bytes) -> None:
    draft = file.with_name(f"{file.name}.new")
    draft.write_bytes(content)
    os.replace(draft, file)
