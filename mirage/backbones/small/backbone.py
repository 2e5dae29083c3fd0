"""SigLIP or CLIP, a Q-Former made of its pooling head, and a retriever that matches tokens with its text tower."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from mirage.backbones import packing
from mirage.backbones.backbone import LABELLED, Probe, Subject
from mirage.backbones.base import BackboneModule
from mirage.backbones.llm.files import load_language_model
from mirage.backbones.llm.language_model import LanguageModel
from mirage.backbones.small.attributes import Attributes
from mirage.backbones.small.counter import Counter
from mirage.backbones.small.crop_scorer import CropScorer
from mirage.backbones.small.judge import PhraseJudge, Thing
from mirage.backbones.small.locator import Locator
from mirage.backbones.small.projector import Projector
from mirage.backbones.small.qformer import QFormer
from mirage.backbones.small.retriever import Retriever
from mirage.backbones.small.rivals import Rivals
from mirage.backbones.vision.compressors import FixedCompressor
from mirage.backbones.vision.encoder import OPEN_CLIP, Encoder
from mirage.config import MirageConfig
from mirage.plans.phrases import Phrase

_DESCRIPTION = 0.5  # the wholeness from which a phrase is about a scene, and no one place in it
_FOCUS = 0.7
_WHOLE_SHARE = 0.35  # a thing should fill its crop, so the encoder's own vector has a say beside the best token


class SmallBackbone(BackboneModule):
    has_planner = starts_from_encoder = True
    encoder: Encoder
    retriever: Retriever
    projector: Projector

    def __init__(self, config: MirageConfig, encoder: Encoder, name: str) -> None:
        super().__init__(config, encoder, name)
        if config.compressor == "qformer":
            self.qformer = QFormer(encoder, config.grids)
        else:
            self.qformer = FixedCompressor(config.compressor, encoder, encoder.pooling_head())
        self.token_width = encoder.text_width
        self.retriever = Retriever(self.token_width)
        self.projector = Projector(config, self.tokens_per_image, self.token_width)
        self.counter: Counter | None = None
        self.locator: Locator | None = None
        self.rivals: Rivals | None = None
        self.attributes: Attributes | None = None
        self.remember_head()
        self._add_heads(config)

    @classmethod
    def load_encoder(cls, name: str) -> Encoder:
        if name.startswith(OPEN_CLIP) or Path(name).expanduser().joinpath("open_clip_config.json").is_file():
            from mirage.backbones.vision.encoder_open_clip import load
        else:
            from mirage.backbones.vision.encoder_hub import load
        return load(name.removeprefix(OPEN_CLIP)).frozen()

    def read_llm(self, folder: Path) -> LanguageModel:
        llm = load_language_model(folder, self.encoder.dtype, self.device, quantize=self.quantize)
        llm.fast = self.encoder.fast
        if llm.detail is not None:
            llm.detail.fast = self.encoder.fast
        return llm

    def start_afresh(self) -> None:
        self.retriever.centre_on(self.encoder)

    def note_labels(self, classes: Sequence[str]) -> None:
        if self.config.rivals and self.rivals is not None:
            self.rivals.add(self.encoder.embed_text(classes) - self.retriever.text_centre, LABELLED)
            self.config = replace(self.config, rivals=len(self.rivals.ends))

    def configure(self, config: MirageConfig) -> None:
        if config.lexicon is None:
            self.projector.lexicon = None
        self._add_heads(config)
        super().configure(config)

    def _add_heads(self, config: MirageConfig) -> None:
        """One that is switched off stays in place, so that the model's state dict keeps its keys."""
        if config.crop_scorer and self.crop_scorer is None and isinstance(self.qformer, QFormer):
            self.crop_scorer = CropScorer(self.encoder, config.grids[-1], self.qformer, self.retriever)
        width, device = self.token_width, self.retriever.scale.device
        if config.counter and self.counter is None:
            self.counter = Counter(self.tokens_per_image, width).to(device).eval()
        if config.locator and self.locator is None:
            self.locator = Locator(config.grids[-1], width).to(device).eval()
        if config.rivals and self.rivals is None:
            self.rivals = Rivals(config.rivals, width).to(device)
        if config.attributes and (self.attributes is None or self.attributes.families != config.attributes):
            self.attributes = Attributes(config.attributes, width).to(device)

    @property
    def has_grid(self) -> bool:
        return self.config.compressor == "qformer" and self.config.grids[-1] > 1

    @property
    def queries(self) -> int:
        return sum(cells**2 for cells in self.config.grids)

    @property
    def packs_tokens(self) -> bool:
        return packing.suits(self.token_width)

    def pool(self, tokens: torch.Tensor) -> torch.Tensor:
        return tokens[0] if self.config.compressor == "qformer" else super().pool(tokens)

    def embed(self, phrases: Sequence[str]) -> Sequence[torch.Tensor]:
        return self.encoder.embed_text(phrases).unbind() if phrases else ()

    def score(self, tokens: torch.Tensor, embedded: Sequence[torch.Tensor]) -> torch.Tensor:
        text = torch.stack(list(embedded))
        return self.retriever(tokens, text) - self._penalty(text)

    def _logits(self, matches: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        return self.retriever.logits(matches, text) - self._penalty(text)

    def score_crops(self, features: torch.Tensor, embedded: Sequence[torch.Tensor]) -> torch.Tensor:
        text = torch.stack(list(embedded))
        if self.config.crop_scorer and self.crop_scorer is not None:
            return self.crop_scorer(features, text) - self._penalty(text)
        tokens = self.compress(features)
        return self.score(tokens, embedded).lerp(self.score(tokens[:, :1], embedded), _WHOLE_SHARE)

    def probes(self, embedded: Sequence[torch.Tensor]) -> list[Probe]:
        text = torch.stack(list(embedded))
        return list(map(Probe, self.retriever.directions(text), self.retriever.wholeness(text).tolist()))

    def base_logits(self, embedded: Sequence[torch.Tensor]) -> torch.Tensor:
        text = torch.stack(list(embedded))
        return self.retriever.base_rate(text) - self._penalty(text)

    def _penalty(self, text: torch.Tensor) -> torch.Tensor:
        return self.config.description_penalty * self.retriever.wholeness(text).detach().relu().square()

    def is_a_noun(self, words: str) -> bool:
        if not self.config.rivals or self.rivals is None:
            return False
        return self.rivals.standing(self.embed([words])[0] - self.retriever.text_centre).is_a_word

    def judge(self, phrase: Phrase) -> PhraseJudge | None:
        config = self.config
        if not phrase.parts or not (config.rivals or config.attributes):
            return None
        parts, heads = phrase.parts, (self.rivals if config.rivals else None, self.attributes)
        texts = self.embed([part.thing for part in parts])
        things = [Thing(*each, self.retriever, *heads, config.judging) for each in zip(parts, texts, strict=True)]
        return PhraseJudge(things, self._logits, config.judging)

    def has_a_place(self, embedded: torch.Tensor) -> bool:
        return self.has_grid and bool(self.retriever.wholeness(embedded[None]) <= _DESCRIPTION)

    def locate(self, tokens: torch.Tensor, subject: Subject) -> torch.Tensor:
        """Without a locator, a box is a cell of the last grid: the best, drawn toward neighbours that match too."""
        tokens, cells = packing.unpack(tokens.to(subject.embedded.device)).float(), self.config.grids[-1]
        text, matches = self.head_inputs(tokens, subject.embedded.expand(len(tokens), -1))
        favoured = matches.new_zeros(len(tokens), cells**2)
        if subject.attributes and (head := self.attributes) is not None:
            shares = head.shares(head.of_tokens(tokens[:, -(cells**2) :], text), subject.attributes)
            favoured = shares.clamp(min=1e-6).log().sum(dim=-1)  # of several buses, the red one
        if self.config.locator and self.locator is not None:
            heat, boxes = self.locator(tokens, text, matches)
            return self.locator.best(heat, boxes, favoured)
        along, logits = torch.arange(cells, device=tokens.device), matches[:, -(cells**2) :] + favoured
        places = torch.cartesian_prod(along, along).flip(1)  # [cells², across and down]
        far = (places - places[logits.argmax(dim=1), None]).abs().amax(dim=-1) > 1
        corners = (logits * _FOCUS).masked_fill(far, -math.inf).softmax(dim=1) @ places.float()
        return torch.cat([corners, corners + 1], dim=1) / cells

    def count(self, tokens: torch.Tensor, embedded: torch.Tensor) -> torch.Tensor:
        assert self.counter is not None
        tokens = packing.unpack(tokens.to(embedded.device)).float()
        return self.counter(tokens, *self.head_inputs(tokens, embedded.expand(len(tokens), -1)))[0]

    def head_inputs(self, tokens: torch.Tensor, text: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """With one phrase for each image: its direction, and its logit in each token."""
        directions, retriever = self.retriever.directions(text), self.retriever
        return directions, (tokens @ directions[..., None])[..., 0] * retriever.scale + retriever.bias

    def project(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.projector(tokens, self.load_llm().llama.get_input_embeddings())

    def relevance_loss(self, logits: torch.Tensor, labels: torch.Tensor, positive_weight: float) -> torch.Tensor:
        """Weighting positives raises each logit by the weight's logarithm. Supplying that keeps scores calibrated."""
        return super().relevance_loss(logits + math.log(positive_weight), labels, positive_weight)
