"""Checkpoints: ``config.json`` and our own parts' tensors. The frozen encoder and Llama are named, or copied beside."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch

from mirage.backbones import published
from mirage.backbones.vision.encoder import OPEN_CLIP
from mirage.config import MODEL_TYPE, MirageConfig
from mirage.errors import InputError, LoadError
from mirage.runtime import hub

DEFAULT_MODEL = "mirage-small"
SHIPPED_MODELS = (DEFAULT_MODEL, "mirage-small-mmred")
PLANNER = "planner"
_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_PACKAGE = Path(__file__).parents[1]
# The wheel carries them inside the package; a checkout keeps them beside it.
_SHIPPED = _PACKAGE / "checkpoints" if (_PACKAGE / "checkpoints").is_dir() else _PACKAGE.parent / "checkpoints"


def locate(name: str, revision: str | None = None) -> tuple[str, Path]:
    """The name that tells this model from others, and its folder."""
    if name in SHIPPED_MODELS and revision is None:
        return name, _SHIPPED / name
    if revision is not None and (name in SHIPPED_MODELS or os.path.isdir(os.path.expanduser(name))):
        raise InputError(f"revision is for a model on the Hub, and {name} is on this machine. Leave it out.")
    folder = hub.fetch(name, option="model", revision=revision)
    return f"{name}@{revision}" if revision else pinned(name, Path.cwd()), folder


def planner_of(folder: Path | None) -> Path:
    """A model that holds no planner of its own reads questions with the default's."""
    own = None if folder is None else folder / PLANNER
    return own if own is not None and own.is_dir() else _SHIPPED / DEFAULT_MODEL / PLANNER


def read_config(folder: Path) -> MirageConfig:
    if published.is_published(folder):
        return published.Published(folder).config()
    try:
        config = MirageConfig.from_dict(hub.read_json(folder / _CONFIG))
    except InputError as error:
        raise LoadError(f"Cannot use {folder / _CONFIG}. {error}") from error
    return replace(config, encoder=pinned(config.encoder, folder), llm=pinned(config.llm, folder))


def default_config() -> MirageConfig:
    return read_config(_SHIPPED / DEFAULT_MODEL)


def pinned(name: str, base: Path) -> str:
    """Make a folder's name absolute, starting from ``base``. A Hub id stays as it is."""
    prefix = OPEN_CLIP if name.startswith(OPEN_CLIP) else ""
    folder = base / os.path.expanduser(name.removeprefix(prefix))
    return prefix + os.path.abspath(folder) if name and folder.is_dir() else name


def read_tensors(folder: Path, expected: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Memory-mapped, in the precision that they were stored in. ``expected`` picks ours out of the authors' shards."""
    if published.is_published(folder):
        return published.Published(folder).own_tensors(expected)
    with hub.naming(folder):
        return hub.map_tensors(folder / _WEIGHTS)


def check_fit(expected: Mapping[str, torch.Tensor], tensors: Mapping[str, torch.Tensor]) -> None:
    wanted, found = ({name: tuple(tensor.shape) for name, tensor in one.items()} for one in (expected, tensors))
    for name in sorted(wanted | found):
        if wanted.get(name) != found.get(name):
            raise LoadError(
                f"The checkpoint does not fit its config: {name} is {found.get(name, 'missing')}, where it should be "
                f"{wanted.get(name, 'absent')}. Use the {_CONFIG} and {_WEIGHTS} that were saved together."
            )


def save(
    folder: Path,
    config: MirageConfig,
    tensors: Mapping[str, torch.Tensor],
    bundle: Mapping[str, Path | Callable[[Path], None]],
) -> None:
    """``bundle`` maps "encoder" and "llm" to a folder to copy in, or to what writes one. The config is written last."""
    if (folder / _CONFIG).exists() and hub.read_json(folder / _CONFIG).get("model_type") != MODEL_TYPE:
        raise InputError(f"{folder} holds another kind of model, which saving would overwrite. Give a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    settings = config.to_dict()
    for part, source in bundle.items():
        if not isinstance(source, Path):
            _write_folder(source, folder / part)
        elif source.resolve() != (folder / part).resolve():
            _copy_files(source, folder / part)
        settings[part] = (OPEN_CLIP if settings[part].startswith(OPEN_CLIP) else "") + part
    content = safetensors.torch.save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()})
    _replace(folder / _WEIGHTS, content)
    _replace(folder / _CONFIG, (json.dumps(settings, indent=2) + "\n").encode())


def _write_folder(write: Callable[[Path], None], target: Path) -> None:
    draft = target.with_name(f"{target.name}.new")
    shutil.rmtree(draft, ignore_errors=True)
    write(draft)
    _drop_weights(target)
    target.mkdir(exist_ok=True)
    for file in draft.iterdir():
        shutil.rmtree(target / file.name, ignore_errors=True)  # if it is a folder
        os.replace(file, target / file.name)
    draft.rmdir()


def _drop_weights(folder: Path, keep: frozenset[str] = frozenset()) -> None:
    """An earlier save may have split its weights otherwise, and transformers would load those in place of the new."""
    for file in folder.glob("model*.safetensors*"):
        if file.name not in keep:
            file.unlink()


def _copy_files(source: Path, target: Path) -> None:
    """Through new files, since a model in use may have the old ones memory-mapped."""
    target.mkdir(exist_ok=True)
    for file in source.iterdir():
        if file.is_file():
            os.replace(shutil.copyfile(file, target / f"{file.name}.new"), target / file.name)
    _drop_weights(target, keep=frozenset(os.listdir(source)))


def _replace(file: Path, content: bytes) -> None:
    draft = file.with_name(f"{file.name}.new")
    draft.write_bytes(content)
    os.replace(draft, file)
