"""Ranking an index by words or by an example image."""

from __future__ import annotations

import os
from collections.abc import Callable

import torch
from torch import nn

from mirage.backbones.backbone import Backbone
from mirage.errors import InputError, check_text
from mirage.index import build
from mirage.index.originals import lost_originals
from mirage.index.view import Index
from mirage.media.folders import has_image_suffix
from mirage.media.inputs import Images, Inputs, absolute, gather
from mirage.media.skipped import say_left_out
from mirage.results import Match
from mirage.retrieval.scoring import probabilities, ranked, score_all


def search(backbone: Backbone, given: Inputs | Index, query: Images, k: int, *, cache: bool) -> list[Match]:
    # First, so that a bad query is refused before any image is encoded.
    score = _by_words(backbone, query) if isinstance(query, str) else _by_example(backbone, query)
    index = build.index_to_ask(given, backbone, cache=cache, for_reading=False)
    if index is not given:  # matches have no place for this, and the caller has no index to ask
        say_left_out(index.skipped, index.notes)
    logits = score_all(index, score, backbone.device).numpy()
    rows = ranked(logits, k)
    if index is given:
        say_left_out([], lost_originals(index, rows))
    return index.matches(rows, probabilities(logits, rows), by_input_position=index is not given)


def _by_words(backbone: Backbone, words: str) -> Callable[[torch.Tensor], torch.Tensor]:
    if has_image_suffix(words) and os.path.isfile(absolute(words)):
        raise InputError(f"A string is searched for as words. To use {words} as an example, pass a Path (--like).")
    embedded = backbone.embed([check_text(words, "search phrase")])
    return lambda tokens: backbone.score(tokens, embedded)[:, 0]


def _by_example(backbone: Backbone, image: Images) -> Callable[[torch.Tensor], torch.Tensor]:
    """The logit of the cosine between the example and an image's closest token."""
    example = build.index_to_ask(gather(image), backbone, cache=False, for_reading=False)
    if len(example) > 1:
        raise InputError(f"The example must be one image, not {len(example):,}.")
    vector = nn.functional.normalize(backbone.pool(example.tokens(0).to(backbone.device, torch.float32)), dim=0)
    return lambda tokens: (nn.functional.normalize(tokens.to(vector), dim=-1) @ vector).amax(dim=1).logit(1e-6)
