"""Putting a backbone together from a checkpoint, or afresh around pretrained parts, and saving one."""

from __future__ import annotations

import os
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from mirage.backbones import checkpoint, state
from mirage.backbones.base import BackboneModule
from mirage.backbones.llm import kernels, lora
from mirage.backbones.llm.files import llm_width, save_tuned
from mirage.backbones.paper.backbone import PaperBackbone
from mirage.backbones.small.backbone import SmallBackbone
from mirage.backbones.vision.encoder import VisionTower
from mirage.config import MirageConfig
from mirage.config.model import HEADS
from mirage.errors import InputError, LoadError
from mirage.runtime import hub
from mirage.runtime.console import say
from mirage.runtime.devices import choose_device, choose_dtype, wants_speed

PathLike = str | os.PathLike[str]
Architecture = SmallBackbone | PaperBackbone
ARCHITECTURES: dict[str, Any] = {"small": SmallBackbone, "paper": PaperBackbone}


def load(
    name: str,
    device: str | torch.device | None,
    dtype: str | torch.dtype | None,
    quantize: str | None,
    *,
    revision: str | None = None,
    encoder: PathLike | None = None,
    llm: PathLike | None = None,
) -> tuple[Architecture, Path]:
    """The backbone, and the folder of its checkpoint."""
    if name.endswith(".ckpt") and (file := Path(name).expanduser()).is_file():
        return _from_run(file, device, dtype, quantize, encoder=encoder, llm=llm)
    device = choose_device(device)
    fast, dtype = wants_speed(dtype), choose_dtype(dtype, device)
    kernels.check_quantize(quantize)
    name, folder = checkpoint.locate(name, revision)
    config = checkpoint.read_config(folder)
    architecture = ARCHITECTURES[config.architecture]
    unusable: tuple[str, ...] = ()
    if llm is not None:
        width = llm_width(hub.fetch(pinned(llm), option="llm"))
        if width != config.llm_width and architecture.starts_from_encoder:  # another Llama has only the detail reader
            config = replace(config, compressed_trained=False, lexicon=None, lora=None)
            unusable = ("projector.", "lora.")
        config = replace(config, llm=pinned(llm), llm_width=width)
    if encoder is not None:
        config = replace(config, encoder=pinned(encoder))
    tower = architecture.load_encoder(config.encoder)
    tower.fast = fast
    if config.encoder_fingerprint in (tower.fingerprint, None):  # the paper's checkpoint records none
        with nullcontext() if architecture.starts_from_encoder else torch.device("meta"):
            backbone = architecture(replace(config, encoder_fingerprint=tower.fingerprint), tower, name)
        backbone.prepare_to_restore(dtype)
        stored = checkpoint.read_tensors(folder, backbone.own_tensors())
        backbone.restore({key: tensor for key, tensor in stored.items() if not key.startswith(unusable)}, device)
    elif encoder is not None and architecture.starts_from_encoder:
        say(f"{config.encoder} is not the encoder that {name} was fitted to. Starting afresh from its own head.")
        backbone = _untrained(replace(config, lora=None), tower, f"{name} on {config.encoder}")
    else:
        raise LoadError(f"{config.encoder} no longer has the weights that {name} was fitted to. Fetch it again.")
    backbone.finish_loading(device, dtype, quantize)
    return backbone, folder


def _from_run(file: Path, device: Any, dtype: Any, quantize: str | None, **parts: Any) -> tuple[Architecture, Path]:
    """The model that the run began with, and over it the tensors that it trained."""
    start, config, tensors = state.read(file)
    if start is None:
        backbone, folder = afresh(replace(config, lora=None), device, dtype, quantize), file.parent
    else:
        backbone, folder = load(start, device, dtype, quantize, **parts)
    backbone.configure(replace(config, encoder=backbone.config.encoder, llm=backbone.config.llm))
    if any(name.startswith("llm.") for name in tensors):
        backbone.load_llm()
    if unknown := backbone.load_state_dict(tensors, strict=False).unexpected_keys:
        raise LoadError(
            f"{file} does not fit {start}, which has no {unknown[0]}. Restore the model that it began with."
        )
    backbone.configure(backbone.config)
    backbone.name = pinned(file.absolute().parent) + os.sep + file.name
    return backbone, folder


def afresh(
    config: MirageConfig, device: str | torch.device | None, dtype: str | torch.dtype | None, quantize: str | None
) -> Architecture:
    device = choose_device(device)
    dtype = choose_dtype(dtype, device)
    kernels.check_quantize(quantize)
    encoder, llm, architecture = pinned(config.encoder), pinned(config.llm), ARCHITECTURES[config.architecture]
    config = replace(config, encoder=encoder, llm=llm, llm_width=llm_width(hub.fetch(llm, option="llm")))
    tower = architecture.load_encoder(encoder)
    with nullcontext() if architecture.starts_from_encoder else device:  # a billion weights are drawn far faster there
        backbone = _untrained(config, tower, f"untrained {config.compressor} on {encoder}")
    backbone.finish_loading(device, dtype, quantize)
    return backbone


def for_encoding(
    config: MirageConfig, qformer: dict[str, torch.Tensor], device: str, dtype: str | None
) -> Architecture:
    """One that can only make tokens: its retriever and projector have no weights."""
    architecture, place = ARCHITECTURES[config.architecture], choose_device(device)
    tower = architecture.load_encoder(config.encoder)
    tower.fast = wants_speed(dtype)
    with torch.device("meta"):
        backbone = architecture(config, tower, "")
    backbone.qformer.load_state_dict(qformer, assign=True)
    tower.to(place, choose_dtype(dtype, place))
    backbone.qformer.to(place).eval()
    return backbone


def save(backbone: BackboneModule, folder: Path, *, whole: bool, dtype: torch.dtype | None = None) -> None:
    """Unless ``whole``, frozen models are only named. Our matrices are stored in ``dtype``, if one is given."""
    if backbone.encoder.changed:
        raise InputError(
            "The encoder's weights have changed, and a checkpoint holds only its files. Save the encoder with its own "
            "library, and name that folder as `encoder`; `state_dict()` has every tensor."
        )
    backbone.note_training()
    config = backbone.config
    bundle: dict[str, Any] = {}
    if backbone.llm is not None and backbone.llm.tuned:
        bundle["llm"] = partial(save_tuned, backbone.llm, hub.fetch(config.llm, option="llm"))
    elif whole:
        bundle["llm"] = hub.fetch(config.llm, option="llm")
    if whole and backbone.encoder.folder is not None:
        bundle["encoder"] = backbone.encoder.folder
    tensors = backbone.own_tensors()
    if config.lora is not None:
        tensors |= backbone.stored_lora or lora.parameters(backbone.load_llm().llama)
    if dtype is not None:
        tensors |= {name: one.to(dtype) for name, one in tensors.items() if one.ndim > 1 and one.is_floating_point()}
    checkpoint.save(folder, config, tensors, bundle)


def pinned(name: PathLike) -> str:
    return checkpoint.pinned(os.fspath(name), Path.cwd())


def _untrained(config: MirageConfig, encoder: VisionTower, name: str) -> Architecture:
    config = replace(
        config,
        encoder_fingerprint=encoder.fingerprint,
        calibrated=False,
        compressed_trained=False,
        **HEADS,  # type: ignore[arg-type]
        lexicon=None,
    )
    backbone = ARCHITECTURES[config.architecture](config, encoder, name)
    backbone.start_afresh()
    return backbone
