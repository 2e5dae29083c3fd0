"""Which parts a config calls for. Both architectures' parts are called in the same way."""

from __future__ import annotations

from typing import Any

from torch import nn

from mirage.config import MirageConfig
from mirage.modules.compressors import FixedCompressor, token_count
from mirage.modules.encoder import VisionTower, load_encoder
from mirage.modules.projector import Projector
from mirage.modules.qformer import QFormer
from mirage.modules.retriever import Retriever
from mirage.paper.encoder import load_patch_encoder
from mirage.paper.projector import MlpProjector
from mirage.paper.qformer import BlipQFormer
from mirage.paper.retriever import TransformerRetriever


def encoder_for(config: MirageConfig) -> VisionTower:
    return load_patch_encoder(config.encoder) if config.is_paper else load_encoder(config.encoder)


def compressor_for(config: MirageConfig, encoder: Any) -> nn.Module:
    if config.compressor != "qformer":
        return FixedCompressor(config.compressor, encoder, None if config.is_paper else encoder.pooling_head())
    return BlipQFormer(encoder.width, config.paper) if config.is_paper else QFormer(encoder, config.grids)


def retriever_for(config: MirageConfig, encoder: Any) -> nn.Module:
    return TransformerRetriever(config.llm_width, config.paper) if config.is_paper else Retriever(encoder.text_width)


def projector_for(config: MirageConfig, encoder: Any) -> nn.Module:
    if not config.is_paper:
        return Projector(encoder.text_width, config.llm_width)
    width = config.paper.qformer_width if config.compressor == "qformer" else encoder.width
    return MlpProjector(width, config.llm_width)


def tokens_per_image(config: MirageConfig, encoder: VisionTower) -> int:
    if config.compressor != "qformer":
        return token_count(config.compressor, encoder.grid)
    return config.paper.queries if config.is_paper else sum(cells**2 for cells in config.grids)
