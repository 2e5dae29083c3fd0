"""Ranking an index by words or by an example image."""

from __future__ import annotations

import os
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from mirage.backbones import packing
from mirage.backbones.backbone import Backbone, Probe, searchable
from mirage.errors import InputError, check_text
from mirage.index import build
from mirage.index.originals import lost_originals
from mirage.index.view import Index
from mirage.media.folders import has_image_suffix
from mirage.media.inputs import Images, Inputs, absolute, gather
from mirage.media.skipped import say_left_out
from mirage.results import Match
from mirage.retrieval import shortlist
from mirage.retrieval.scoring import probabilities, ranked
from mirage.retrieval.text_ranking import fused

_LIKENESS = 0.8  # an example is a whole image, so its closest token is nearly always the first
_Query = tuple[Callable[[torch.Tensor], torch.Tensor], list[Probe]]  # from stored tokens to logits; and roughly so


def search(backbone: Backbone, given: Inputs | Index, query: Images, k: int, *, cache: bool) -> list[Match]:
    # First, so that a bad query is refused before any image is encoded.
    has_text = given.has_text if isinstance(given, Index) else given.has_pages
    score, probes = _by_words(backbone, query, has_text) if isinstance(query, str) else _by_example(backbone, query)
    index = build.index_to_ask(given, backbone, cache=cache, for_reading=False)
    if index is not given:  # matches have no place for this, and the caller has no index to ask
        say_left_out(index.skipped, index.notes)
    chosen, logits = _scored(index, (score, probes), k + index.repeats, backbone.device)
    if isinstance(query, str) and index.has_text:
        logits = fused(index.rows(chosen), query, logits)
    best = ranked(logits, k + index.repeats)
    scores = dict(zip(chosen[best].tolist(), probabilities(logits, best), strict=True))
    rows = index.distinct(scores)[:k]
    if index is given:
        say_left_out([], [*filter(None, [index.store.unfinished]), *lost_originals(index, rows)])
    positions = None if index is given else index.store.listing.position[index.entries[rows]].tolist()
    return index.matches(rows, [scores[row] for row in rows], positions)


def _scored(index: Index, query: _Query, wanted: int, device: torch.device) -> tuple[np.ndarray, np.ndarray]:
    """The rows that may hold the best ``wanted``, and their logits."""
    score, probes = query
    if len(index) < 8 * wanted or (rough := shortlist.rough_scores(index, probes)) is None:
        return np.arange(len(index)), index.map(score, device).numpy()
    if index.has_text:  # which may match, whatever the picture
        rough[0, index.text_sizes > 0] = np.inf
    return shortlist.widening(rough[0], lambda rows: index.rows(rows).map(score, device).numpy(), wanted)


def _by_words(backbone: Backbone, words: str, has_text: bool) -> _Query:
    if has_image_suffix(words) and os.path.isfile(absolute(words)):
        raise InputError(f"A string is searched for as words. To use {words} as an example, pass a Path (--like).")
    words = check_text(words, "search phrase")
    try:
        embedded = backbone.embed([words])
    except InputError:  # too long for the encoder, though not for a search of text
        if not has_text:
            raise
        embedded = backbone.embed([searchable(words)])
    return lambda tokens: backbone.score(tokens, embedded)[:, 0], backbone.probes(embedded)


def _by_example(backbone: Backbone, image: Images) -> _Query:
    """The logit of the cosine between the example and an image's closest token."""
    example = build.index_to_ask(gather(image), backbone, cache=False, for_reading=False, ocr=False)
    if len(example) > 1:
        raise InputError(f"The example must be one image, not {len(example):,}.")
    vector = nn.functional.normalize(backbone.pool(example.tokens(0).to(backbone.device, torch.float32)), dim=0)

    def score(stored: torch.Tensor) -> torch.Tensor:
        tokens = nn.functional.normalize(packing.unpack(stored.to(vector.device)).float(), dim=-1)
        return (tokens @ vector).amax(dim=1).logit(1e-6)

    return score, [Probe(vector, _LIKENESS)]
