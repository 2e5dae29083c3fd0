"""Putting a model together from a checkpoint, or afresh around pretrained parts, and saving one."""

from __future__ import annotations

import os
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from mirage import architectures, checkpoint, hub
from mirage.config import MirageConfig
from mirage.console import say
from mirage.devices import choose_device, choose_dtype, wants_speed
from mirage.errors import LoadError
from mirage.modules import kernels, lora
from mirage.modules.encoder import VisionTower
from mirage.modules.reader_files import llm_width, save_tuned
from mirage.planner.config import MODEL_TYPE as PLANNER_TYPE

if TYPE_CHECKING:
    from mirage.model import MirageModel, PathLike


def load(
    cls: type[MirageModel],
    name: str,
    device: str | torch.device | None,
    dtype: str | torch.dtype | None,
    quantize: str | None,
    *,
    encoder: PathLike | None,
    llm: PathLike | None,
    planner: PathLike | None,
) -> MirageModel:
    device = choose_device(device)
    fast, dtype = wants_speed(dtype), choose_dtype(dtype, device)
    kernels.check_quantize(quantize)
    folder = checkpoint.locate(name)
    config = checkpoint.read_config(folder)
    if name not in checkpoint.SHIPPED_MODELS:
        name = _pinned(name)
    unusable: tuple[str, ...] = ()
    if llm is not None:
        llm = _pinned(llm)
        width = llm_width(hub.fetch(llm, option="llm"))
        if width != config.llm_width and not config.is_paper:  # another Llama has only the detail reader
            config, unusable = replace(config, compressed_trained=False, lora=None), ("projector.", "lora.")
        config = replace(config, llm=llm, llm_width=width)
    if encoder is not None:
        config = replace(config, encoder=_pinned(encoder))
    tower = architectures.encoder_for(config)
    tower.fast = fast
    if config.encoder_fingerprint in (tower.fingerprint, None):  # the paper's checkpoint records none
        with torch.device("meta") if config.is_paper else nullcontext():
            model = cls(replace(config, encoder_fingerprint=tower.fingerprint), tower, name)
        _restore(model, folder, device, dtype, unusable)
    elif encoder is not None and not config.is_paper:
        say(f"{config.encoder} is not the encoder that {name} was fitted to. Starting afresh from its own head.")
        model = _untrained(cls, replace(config, lora=None), tower, f"{name} on {config.encoder}")
    else:
        raise LoadError(f"{config.encoder} no longer has the weights that {name} was fitted to. Fetch it again.")
    model.retriever.fast = fast
    model._planner_folder = checkpoint.planner_of(folder)
    if planner is not None:
        given = hub.fetch(os.fspath(planner), option="planner")
        if hub.read_json(given / "config.json").get("model_type") == PLANNER_TYPE:
            model._planner_folder = given
        else:
            model._planner_encoder = str(given)
    return _placed(model, device, dtype, quantize)


def afresh(
    cls: type[MirageModel],
    config: MirageConfig,
    device: str | torch.device | None,
    dtype: str | torch.dtype | None,
    quantize: str | None,
) -> MirageModel:
    device = choose_device(device)
    dtype = choose_dtype(dtype, device)
    kernels.check_quantize(quantize)
    encoder, llm = _pinned(config.encoder), _pinned(config.llm)
    config = replace(config, encoder=encoder, llm=llm, llm_width=llm_width(hub.fetch(llm, option="llm")))
    tower = architectures.encoder_for(config)
    with device if config.is_paper else nullcontext():  # a billion weights are drawn far faster there
        model = _untrained(cls, config, tower, f"untrained on {encoder}")
    return _placed(model, device, dtype, quantize)


def save(model: MirageModel, folder: Path, *, whole: bool, dtype: torch.dtype | None) -> None:
    config = model.config
    bundle: dict[str, Any] = {}
    if model.reader is not None and model.reader.tuned:
        bundle["llm"] = partial(save_tuned, model.reader, hub.fetch(config.llm, option="llm"))
    elif whole:
        bundle["llm"] = hub.fetch(config.llm, option="llm")
    if whole and model.encoder.folder is not None:
        bundle["encoder"] = model.encoder.folder
    tensors = checkpoint.own_tensors(model, config)
    if config.lora is not None:
        tensors |= model._stored_lora or lora.parameters(model._load_reader().llama)
    if dtype is not None:
        tensors = {name: tensor.to(dtype) if tensor.ndim > 1 else tensor for name, tensor in tensors.items()}
    # Loaded before anything is written: it may need a download, and a folder without it would pass for whole.
    holds_planner = not config.is_paper and (whole or model._planner_folder != checkpoint.planner_of(None))
    planner = model._load_planner() if holds_planner else None
    checkpoint.save(folder, config, tensors, bundle)
    if planner is not None:
        planner.save(folder / checkpoint.PLANNER, with_encoder=whole)


def _pinned(name: PathLike) -> str:
    return checkpoint.pinned(os.fspath(name), Path.cwd())


def _untrained(cls: type[MirageModel], config: MirageConfig, encoder: VisionTower, name: str) -> MirageModel:
    config = replace(config, encoder_fingerprint=encoder.fingerprint, calibrated=False, compressed_trained=False)
    model = cls(config, encoder, name)
    if not config.is_paper:
        model.retriever.centre_on(encoder)
    return model


def _restore(
    model: MirageModel, folder: Path, device: torch.device, dtype: torch.dtype, unusable: tuple[str, ...]
) -> None:
    config = model.config
    if config.is_paper:
        model.retriever.to(dtype)  # the one part of ours too large to stay in float32
    stored = checkpoint.read_tensors(folder, checkpoint.own_tensors(model, config))
    tensors = {key: tensor for key, tensor in stored.items() if not key.startswith(unusable)}
    if config.lora is not None:
        model._stored_lora = {key: tensors.pop(key).clone() for key in list(tensors) if key.startswith("lora.")}
    checkpoint.restore(model, config, tensors, device)


def _placed(model: MirageModel, device: torch.device, dtype: torch.dtype, quantize: str | None) -> MirageModel:
    model._quantize = quantize
    model.encoder.to(dtype)  # our own parts stay in float32
    return model.to(device).eval()
