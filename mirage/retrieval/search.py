"""Ranking an index by words or by an example image."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from mirage.backbones import packing
from mirage.backbones.backbone import Backbone, Probe
from mirage.errors import InputError
from mirage.index import build
from mirage.index.view import Index
from mirage.media.inputs import Images, gather
from mirage.retrieval import shortlist
from mirage.retrieval.judging import Judges
from mirage.retrieval.scoring import probabilities, ranked

_LIKENESS = 0.8  # an example is a whole image, so its closest token is nearly always the first
Scorer = tuple[Callable[[torch.Tensor], torch.Tensor], list[Probe]]  # from stored tokens to logits; and roughly so


def best_rows(index: Index, query: Scorer, k: int, device: torch.device) -> dict[int, float]:
    """The scores of enough of the best rows to hold ``k`` distinct ones, best first."""
    chosen, logits = _scored(index, query, k + index.repeats, device)
    best = ranked(logits, k + index.repeats)
    return dict(zip(chosen[best].tolist(), probabilities(logits, best), strict=True))


def _scored(index: Index, query: Scorer, wanted: int, device: torch.device) -> tuple[np.ndarray, np.ndarray]:
    """The rows that may hold the best ``wanted``, and their logits."""
    score, probes = query
    if len(index) < 8 * wanted or (rough := shortlist.rough_scores(index, probes)) is None:
        return np.arange(len(index)), index.map(score, device).numpy()
    return shortlist.widening(rough[0], lambda rows: index.rows(rows).map(score, device).numpy(), wanted)


def by_words(judges: Judges, words: str) -> Scorer:
    score = judges.scorer([words])
    return lambda tokens: score(tokens)[:, 0], judges.probes([words])


def by_example(backbone: Backbone, image: Images) -> Scorer:
    """The logit of the cosine between the example and an image's closest token."""
    example = build.index_to_ask(gather(image), backbone, cache=False, for_reading=False, ocr=False)
    if len(example) > 1:
        raise InputError(f"The example must be one image, not {len(example):,}.")
    vector = nn.functional.normalize(backbone.pool(example.tokens(0).to(backbone.device, torch.float32)), dim=0)

    def score(stored: torch.Tensor) -> torch.Tensor:
        tokens = nn.functional.normalize(packing.unpack(stored.to(vector.device)).float(), dim=-1)
        return (tokens @ vector).amax(dim=1).logit(1e-6)

    return score, [Probe(vector, _LIKENESS)]
