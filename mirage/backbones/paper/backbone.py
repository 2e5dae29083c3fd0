"""CLIP's patches, BLIP-2's Q-Former, and a retriever that reads projected tokens beside Llama's word embeddings."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import torch

from mirage.backbones.base import BackboneModule
from mirage.backbones.llm.files import load_language_model
from mirage.backbones.llm.language_model import LanguageModel
from mirage.backbones.paper.encoder import PatchEncoder, load_patch_encoder
from mirage.backbones.paper.projector import MlpProjector
from mirage.backbones.paper.prompt import PaperPrompt
from mirage.backbones.paper.qformer import BlipQFormer
from mirage.backbones.paper.retriever import TransformerRetriever
from mirage.backbones.vision.compressors import FixedCompressor
from mirage.config import MirageConfig
from mirage.errors import InputError


class PaperBackbone(BackboneModule):
    has_planner = starts_from_encoder = False
    retriever: TransformerRetriever

    def __init__(self, config: MirageConfig, encoder: PatchEncoder, name: str) -> None:
        super().__init__(config, encoder, name)
        sizes, learned = config.paper, config.compressor == "qformer"
        if config.llm_width % sizes.heads or sizes.qformer_width % sizes.heads:
            raise InputError(f"heads ({sizes.heads}) must divide both qformer_width and Llama's width. Change it.")
        self.qformer = BlipQFormer(encoder.width, sizes) if learned else FixedCompressor(config.compressor, encoder)
        self.retriever = TransformerRetriever(config.llm_width, sizes)
        self.token_width = sizes.qformer_width if learned else encoder.width
        self.projector = MlpProjector(self.token_width, config.llm_width)

    @classmethod
    def load_encoder(cls, name: str) -> PatchEncoder:
        return load_patch_encoder(name)

    def read_llm(self, folder: Path) -> LanguageModel:
        """Never with a bfloat16 copy for speed, which would take 14 GB."""
        llm = load_language_model(folder, self.encoder.dtype, self.device, quantize=self.quantize, layout=PaperPrompt)
        llm.context = min(llm.context, self.config.paper.context)
        return llm

    def prepare_to_restore(self, dtype: torch.dtype) -> None:
        self.retriever.to(dtype)  # too large to stay in float32

    @property
    def queries(self) -> int:
        return self.config.paper.queries

    @property
    def token_dtype(self) -> torch.dtype:
        """In float32 it is held to its authors' numbers, which rounded tokens would miss."""
        return torch.float32 if self.encoder.dtype == torch.float32 else super().token_dtype

    @property
    def llama_reads_tokens(self) -> bool:
        return True

    def embed(self, phrases: Sequence[str]) -> Sequence[torch.Tensor]:
        llm = self.load_llm()
        words = (llm.embed([llm.prompt.start + llm.prompt.words(phrase)])[0] for phrase in phrases)
        return [self.retriever.query(one, self.tokens_per_image) for one in words]

    def score(self, tokens: torch.Tensor, embedded: Sequence[torch.Tensor]) -> torch.Tensor:
        return self.retriever(self.projector(tokens), embedded)

    def base_logits(self, embedded: Sequence[torch.Tensor]) -> None:
        return None
