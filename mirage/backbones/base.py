"""What the architectures share: four parts, and a language model that is loaded when it is first needed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import ClassVar

import torch
from torch import nn

from mirage.backbones import checkpoint
from mirage.backbones.backbone import Judge, Probe, Subject
from mirage.backbones.llm import lora
from mirage.backbones.llm.language_model import LanguageModel
from mirage.backbones.vision.compressors import token_count
from mirage.backbones.vision.encoder import VisionTower
from mirage.backbones.weights import Snapshot, fingerprint
from mirage.config import MirageConfig
from mirage.config.model import HEADS
from mirage.media.decode import DECODER_VERSION
from mirage.plans.phrases import Phrase
from mirage.runtime import hub
from mirage.runtime.console import warn_once

_HEAD = "qformer.head."  # a copy of the encoder's
_TUNED = " (tuned)"
_DROPPED = (
    "Training has changed the model's scores, so the heads that were fitted to the old ones are switched off: {}. "
    "It now judges colours and rare words, counts and draws boxes less well. "
    "To fit them again, run `mirage recipes` and see train/small/heads.py."
)


class BackboneModule(nn.Module, ABC):
    """The base of each ``Backbone``. A subclass builds ``qformer``, ``retriever`` and ``projector``, in that order."""

    has_planner: ClassVar[bool]
    """Whether its retriever scores phrases, with base rates, and so needs a planner to take them from a question."""
    starts_from_encoder: ClassVar[bool]
    """Whether it can retrieve with any encoder, untrained. If not, its parts are too large to initialise in vain."""

    token_width: int
    qformer: nn.Module
    retriever: nn.Module
    projector: nn.Module

    def __init__(self, config: MirageConfig, encoder: VisionTower, name: str) -> None:
        super().__init__()
        self.config, self.name, self.encoder = config, name, encoder
        self.crop_scorer: nn.Module | None = None
        self.llm: LanguageModel | None = None
        self.quantize: str | None = None
        self.stored_lora: dict[str, torch.Tensor] | None = None  # waits here until Llama is loaded
        self._head = self._tokens = self._scores = self._projection = Snapshot(())

    @classmethod
    @abstractmethod
    def load_encoder(cls, name: str) -> VisionTower:
        """In float32 on the CPU."""

    @abstractmethod
    def read_llm(self, folder: Path) -> LanguageModel: ...

    @property
    @abstractmethod
    def queries(self) -> int:
        """Of the Q-Former."""

    def start_afresh(self) -> None:
        """Whatever an untrained model needs beyond its constructor."""

    def note_labels(self, classes: Sequence[str]) -> None:
        """Its scores for these words have been fitted to labels, and are to stand."""

    def prepare_to_restore(self, dtype: torch.dtype) -> None:
        """Called before a checkpoint's tensors are copied in."""

    @property
    def device(self) -> torch.device:
        return self.encoder.device

    @property
    def fingerprint(self) -> str:
        settings = () if self.config.compressor == "qformer" else (self.config.compressor,)
        return fingerprint(self.qformer.parameters(), self.encoder.fingerprint, DECODER_VERSION, *settings)

    @property
    def tokens_per_image(self) -> int:
        compressor = self.config.compressor
        return self.queries if compressor == "qformer" else token_count(compressor, self.encoder.grid)

    @property
    def token_dtype(self) -> torch.dtype:
        return torch.float16

    @property
    def packs_tokens(self) -> bool:
        return False

    @property
    def has_grid(self) -> bool:
        """Whether its tokens say where a thing lies, so that it can be cropped."""
        return False

    @property
    def llama_reads_tokens(self) -> bool:
        return self.config.compressed_trained

    @torch.no_grad()
    def features(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.encoder(pixels)

    def compress(self, features: torch.Tensor) -> torch.Tensor:
        return self.qformer(features)

    def pool(self, tokens: torch.Tensor) -> torch.Tensor:
        return tokens.mean(dim=0)

    def score_crops(self, features: torch.Tensor, embedded: Sequence[torch.Tensor]) -> torch.Tensor:
        raise NotImplementedError("A backbone that locates nothing is given no crops.")

    def probes(self, embedded: Sequence[torch.Tensor]) -> list[Probe]:
        return []

    def is_a_noun(self, words: str) -> bool:
        return False

    def judge(self, phrase: Phrase) -> Judge | None:
        return None

    def has_a_place(self, embedded: torch.Tensor) -> bool:
        return False

    def locate(self, tokens: torch.Tensor, subject: Subject) -> torch.Tensor:
        raise NotImplementedError("A backbone that knows no places is asked for none.")

    def count(self, tokens: torch.Tensor, embedded: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError("A backbone with no counter is not asked to count.")

    def relevance_loss(self, logits: torch.Tensor, labels: torch.Tensor, positive_weight: float) -> torch.Tensor:
        weight = logits.new_tensor(positive_weight)
        return nn.functional.binary_cross_entropy_with_logits(logits, labels, pos_weight=weight, reduction="none")

    def project(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.projector(tokens)

    def load_llm(self) -> LanguageModel:
        with torch.inference_mode(False), torch.no_grad():  # weights made in inference mode could never be trained
            if self.llm is None:
                self.llm = self.read_llm(hub.fetch(self.config.llm, option="llm")).train(self.training)
            if self.config.lora is not None and not self.llm.has_lora:
                lora.attach(self.llm.llama, self.config.lora)
            if self.stored_lora is not None:
                parameters = lora.parameters(self.llm.llama)
                checkpoint.check_fit(parameters, self.stored_lora)
                for name, parameter in parameters.items():
                    parameter.copy_(self.stored_lora[name])
                self.stored_lora = None
        return self.llm

    def configure(self, config: MirageConfig) -> None:
        """Declare that ``config`` describes the weights as they now are."""
        if config.lora != self.config.lora:
            self.stored_lora = None
        self.config = config
        self._tokens, self._scores, self._projection = (
            Snapshot(part.named_parameters()) for part in (self.qformer, self.retriever, self.projector)
        )

    def note_training(self) -> None:
        """Bring the config up to date with any change to the weights, whoever made it."""
        tokens = self._tokens.differs(self.qformer.named_parameters())
        scores = tokens or self._scores.differs(self.retriever.named_parameters())
        projection = self._projection.differs(self.projector.named_parameters())
        if encoder := self.encoder.changed:
            self.encoder.forget_phrases()
        if tokens or encoder:  # or its first question would replace the untuned model's automatic index
            self.name = self.name.removesuffix(_TUNED) + _TUNED
        if scores or projection:
            calibrated, trained = self.config.calibrated and not scores, self.config.compressed_trained or projection
            heads = HEADS if scores else {}  # they would overrule whatever the retriever has learnt
            if dropped := [head for head in heads if getattr(self.config, head)]:
                warn_once(_DROPPED.format(", ".join(dropped)))
            self.configure(replace(self.config, calibrated=calibrated, compressed_trained=trained, **heads))  # type: ignore[arg-type]

    def finish_loading(self, device: torch.device, dtype: torch.dtype, quantize: str | None) -> None:
        self.quantize = quantize
        self.encoder.to(dtype)  # our own parts stay in float32
        self.to(device).eval()
        self.configure(self.config)

    def own_tensors(self, *, with_head: bool = False) -> dict[str, torch.Tensor]:
        """What a checkpoint stores, LoRA apart. The Q-Former's head is left out while it is still the encoder's."""
        parts = ["qformer", "retriever", *["projector"] * self.llama_reads_tokens]
        parts += [head for head in HEADS if getattr(self.config, head)]
        state = chain.from_iterable(self.get_submodule(part).state_dict(prefix=f"{part}.").items() for part in parts)
        with_head = with_head or self._head.differs(self.named_parameters())
        return {name: tensor for name, tensor in state if _HEAD not in name or (with_head and name.startswith(_HEAD))}

    def remember_head(self) -> None:
        self._head = Snapshot(pair for pair in self.named_parameters() if pair[0].startswith(_HEAD))

    def restore(self, tensors: Mapping[str, torch.Tensor], device: torch.device) -> None:
        """Parts built on the meta device get their tensors one at a time, straight on ``device``."""
        tensors = dict(tensors)
        if self.config.lora is not None:
            self.stored_lora = {name: tensors.pop(name).clone() for name in list(tensors) if name.startswith("lora.")}
        expected = self.own_tensors(with_head=any(name.startswith(_HEAD) for name in tensors))
        checkpoint.check_fit(expected, tensors)
        if empty := any(tensor.is_meta for tensor in expected.values()):
            tensors = {name: tensor.to(device, expected[name].dtype, copy=True) for name, tensor in tensors.items()}
        self.load_state_dict(tensors, strict=False, assign=empty)  # the rest is frozen, and loaded already
