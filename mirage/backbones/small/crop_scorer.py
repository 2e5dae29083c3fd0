"""The trained reranker, which scores crops. Nothing of it is stored in an index, so it can change by itself."""

import copy
import math

import torch
from torch import nn

from mirage.backbones.small.qformer import QFormer
from mirage.backbones.small.retriever import Retriever
from mirage.backbones.vision.encoder import Encoder


class CropScorer(nn.Module):
    """A second Q-Former and retriever, of which only a grid's cells count.

    Taught by image labels, a retriever learns that a plate of cake means a fork. This one goes on to learn from boxes,
    so a cell must hold the thing itself.
    """

    def __init__(self, encoder: Encoder, cells: int, qformer: QFormer, retriever: Retriever) -> None:
        """It starts as a copy of ``retriever``, and of the last grid of ``qformer``."""
        super().__init__()
        self.qformer, self.retriever = QFormer(encoder, (1, cells)), copy.deepcopy(retriever)
        start = qformer.state_dict()  # with its head, since the encoder's own may by now be in half precision
        start |= {name: start[name][-(cells**2) :] for name in ("region_bias", "query_offsets")}
        self.qformer.to(qformer.region_bias).load_state_dict(start)
        self.eval().requires_grad_(False)

    def forward(self, features: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        """features [crops, positions, width], text [phrases, text width] -> logits [crops, phrases]"""
        logits = self.cell_logits(self.qformer(features), text)
        return logits.logsumexp(dim=1) - math.log(logits.shape[1]) / 2  # about level with a crop's logit without it

    def cell_logits(self, tokens: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        """[crops, cells², phrases]. Each cell is scored as an image of one token."""
        cells = tokens[:, 1:]
        return self.retriever(cells.flatten(0, 1)[:, None], text).unflatten(0, cells.shape[:2])
