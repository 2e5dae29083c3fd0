"""Fitting a model's rivals and attributes, from a taxonomy and from what people wrote about the training photos."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import torch
from torch import nn

from mirage.backbones import packing
from mirage.backbones.backbone import EVERYDAY, LABELLED
from mirage.backbones.small.backbone import SmallBackbone
from mirage.plans.phrases import Part
from mirage.query.function_words import BETWEEN_THINGS
from mirage.query.phrases import take_apart
from mirage.query.words import split
from mirage.runtime.console import progress
from mirage.training.data.views import Photo
from mirage.training.wordnet import Noun

_EVERYDAY_FROM = 10  # photos in whose captions or questions a word comes up
_ASKS_OF = re.compile(r"what (?:is the )?(?:colou?r|material) (?:is|are|of) (?:the|this|these|that|his|her) (.+?)\??")
_CARRIERS = (
    "bus",
    "shirt",
    "car",
    "bag",
    "hat",
    "dog",
    "chair",
    "man",
    "flower",
    "wall",
    "cat",
    "woman",
    "cup",
    "door",
)
_SCALE, _STEP, _RIDGE, _ITERATIONS = 100.0, 10.0, 0.03, 60


def fit_rivals(
    backbone: SmallBackbone, nouns: Sequence[Noun], photos: Sequence[Photo], labelled: Collection[str]
) -> None:
    """A word is familiar if people often use it of the training photos. The retriever's level for those is right."""
    uses, names = Counter(word for photo in photos for word in _words_about(photo)), [noun.name for noun in nouns]
    common = {word for word, count in uses.items() if count > 2 and " " not in word and word not in BETWEEN_THINGS}
    words = [*names, *sorted(common.union(labelled).difference(names))]

    def familiarity(word: str) -> float:
        count = max(uses[word], uses[word.removesuffix("s")])
        return LABELLED if word in labelled else EVERYDAY * min(1, math.log1p(count) / math.log1p(_EVERYDAY_FROM))

    embedded: list[torch.Tensor] = []
    with progress("Embedding words", len(words), "word") as bar:
        for start in range(0, len(words), 256):
            embedded += backbone.embed(words[start : start + 256])
            bar.update(len(words[start : start + 256]))
    backbone.configure(replace(backbone.config, rivals=len(words)))
    assert backbone.rivals is not None
    ends = torch.tensor([noun.end for noun in nouns] + [0] * (len(words) - len(nouns)))
    centred = torch.stack(embedded) - backbone.retriever.text_centre
    backbone.rivals.fill(centred, ends, torch.tensor([*map(familiarity, words)]))


def fit_attributes(
    backbone: SmallBackbone, stored: torch.Tensor, photos: Sequence[Photo], families: Sequence[Sequence[str]]
) -> None:
    """Each word starts from the direction that it adds to a noun's text, so a few hundred cases are enough."""
    backbone.configure(replace(backbone.config, attributes=tuple(map(tuple, families))))
    head, device = backbone.attributes, backbone.device
    assert head is not None
    cases = [(place, *one) for place, photo in enumerate(photos) for one in described(photo, families)]
    places, things, words = zip(*cases, strict=True)
    tokens = packing.unpack(stored[list(places)].to(device)).float()
    with torch.no_grad():
        inputs = tokens, *backbone.head_inputs(tokens, torch.stack(list(backbone.embed(things))))
        start = torch.cat([_directions(backbone, family) for family in families]) * _SCALE
    wanted = torch.tensor([head.words.index(word) for word in words], device=device)
    look, usual = (torch.zeros_like(start, requires_grad=True) for _ in range(2))
    bias, gain = start.new_zeros(len(start), requires_grad=True), start.new_ones(len(families), requires_grad=True)
    # Other people's photos have more dogs jumping, and fewer white plates.
    evening = (wanted.bincount(minlength=len(start)) + 5.0) ** -0.6
    sizes = torch.tensor([*map(len, families)], device=device)

    def weights() -> dict[str, torch.Tensor]:
        seen = start * gain.repeat_interleave(sizes)[:, None] + look * _STEP
        return {"look.weight": seen, "look.bias": bias, "usual.weight": usual * _STEP}

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        total = nn.functional.nll_loss(torch.func.functional_call(head, weights(), inputs), wanted, evening)
        total = total + _RIDGE * (look.square().sum() + usual.square().sum() + bias.square().mean())
        total.backward()
        return total

    optimizer = torch.optim.LBFGS([look, usual, bias, gain], max_iter=_ITERATIONS, line_search_fn="strong_wolfe")
    optimizer.step(loss)
    head.load_state_dict(weights())


def described(photo: Photo, families: Sequence[Sequence[str]]) -> Iterator[tuple[str, str]]:
    """Each thing to which someone gave one attribute of a family, and that attribute."""
    asked = ((_ASKS_OF.fullmatch(question.lower()), answer) for question, answer in photo.asked)
    texts = [*photo.captions, *(f"{answer} {question[1]}" for question, answer in asked if question)]
    parts: dict[Part, None] = {part: None for text in texts for part in take_apart(text, families).parts}
    return ((part.thing, named[0]) for part in parts for named in part.attributes if len(named) == 1)


def _words_about(photo: Photo) -> set[str]:
    """Runs of up to three words, and the singulars of those."""
    sentences = [split(text) for text in (*photo.captions, *(text for turn in photo.asked for text in turn))]
    runs = (words[at : at + size] for words in sentences for at in range(len(words)) for size in (1, 2, 3))
    found = {" ".join(run) for run in runs if run[0][0].isalpha()}
    return found | {word.removesuffix("s") for word in found}


def _directions(backbone: SmallBackbone, family: Sequence[str]) -> torch.Tensor:
    """[family, width]"""
    texts = [f"{noun} {word}" if word.endswith("ing") else f"{word} {noun}" for noun in _CARRIERS for word in family]
    embedded = torch.stack(list(backbone.embed(texts))).unflatten(0, (len(_CARRIERS), len(family)))
    return (embedded - embedded.mean(dim=1, keepdim=True)).mean(dim=0)
