"""The caller's examples: checking them, finding their tokens, and offering the images most worth marking next."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
import torch

from mirage.answering.inference.logits import sigmoid
from mirage.backbones.backbone import Backbone
from mirage.errors import InputError, check_text
from mirage.index import build
from mirage.index.view import Index, places
from mirage.media.inputs import Inputs, absolute, gather
from mirage.results import Match
from mirage.retrieval.lessons import MARKED, Marked
from mirage.retrieval.ranking import top

Example = str | os.PathLike[str] | int | Match
Examples = Mapping[str, Mapping[Any, bool]]
"""Each key is an ``Example``."""

MAX_PHRASES, MAX_EXAMPLES = 20, 200
_OFFERED, _CANDIDATES, _USUAL, _SAMPLE = 10, 2000, 32, 512
_FORM = "such as {'Biscuit': {'a.jpg': True, 'b.jpg': False}}"


def checked(examples: object, given: Inputs | Index) -> Examples:
    """Without the phrases that have none. A wrong path is refused before ``given`` is encoded."""
    if examples is None:
        return {}
    if not isinstance(examples, Mapping) or not all(isinstance(own, Mapping) for own in examples.values()):
        raise InputError(f"examples must give each phrase a dict of images, {_FORM}.")
    if len(examples) > MAX_PHRASES:
        raise InputError(f"examples has {len(examples)} phrases, and takes {MAX_PHRASES}. Leave some out.")
    for phrase, own in examples.items():
        check_text(phrase, "phrase in examples")
        if len(own) > MAX_EXAMPLES:
            raise InputError(f"{phrase!r} has {len(own):,} examples, and takes {MAX_EXAMPLES}. With more, fine-tune.")
        for image, fits in own.items():
            if not isinstance(image, str | os.PathLike | Integral | Match) or isinstance(image, bool):
                raise InputError(f"An example is a path, a position or a Match, not {image!r}.")
            if isinstance(image, str | os.PathLike) and isinstance(given, Inputs):
                _check_file(image, places(image, given.folder))
            if not isinstance(fits, bool | np.bool_):
                raise InputError(f"Mark {image} as True or False for {phrase!r}, not as {fits!r}.")
    if len({" ".join(phrase.casefold().split()) for phrase in examples}) < len(examples):
        raise InputError("examples has one phrase in two spellings. Join them.")
    return {" ".join(phrase.split()): own for phrase, own in examples.items() if own}


def marked(examples: Examples, index: Index, positions: np.ndarray, backbone: Backbone) -> dict[str, Marked]:
    """``positions`` holds the number by which the caller knows each row."""
    if not examples:
        return {}
    stored = Index(index.store)  # an example may lie outside the view that is asked
    usual = torch.stack([stored.tokens(row).float() for row in range(0, len(stored), max(1, len(stored) // _USUAL))])
    drawn = np.sort(np.random.default_rng(0).choice(len(index), min(len(index), _SAMPLE), replace=False))
    sample = torch.stack([index.tokens(row).float() for row in drawn.tolist()]) if len(index) else usual[:0]

    def tokens_of(image: Example) -> torch.Tensor:
        place = (image.page, image.time) if isinstance(image, Match) else None
        image = (image.path or image.position) if isinstance(image, Match) else image
        if isinstance(image, str | os.PathLike):
            view = _view_of(image, stored, backbone)
        elif not len(view := index.rows(np.flatnonzero(positions == image))):
            raise InputError(f"There is no image at position {image}. Give one from a match, or a path.")
        rows = [row for row in range(len(view)) if place in (None, view.store.listing.place(view.entries[row]))]
        if len(rows) != 1:
            raise InputError(
                f"{image} holds {len(view):,} pictures. Give the Match for the page or moment that you mean."
            )
        return view.tokens(rows[0]).float()

    found = {}
    for phrase, own in examples.items():
        tokens, fits = torch.stack([*map(tokens_of, own)]), torch.tensor([bool(one) for one in own.values()])
        _, same = tokens.flatten(1).unique(dim=0, return_inverse=True)
        if both := set(same[fits].tolist()) & set(same[~fits].tolist()):
            twice = " and ".join(str(image) for image, one in zip(own, same.tolist(), strict=True) if one == min(both))
            raise InputError(f"{twice} are one picture, marked both yes and no for {phrase!r}. Keep one mark.")
        found[phrase] = Marked(tokens, fits, usual, sample)
    return found


def worth_marking(logits: np.ndarray) -> list[int]:
    """Rows spread down the ranking, and most densely where the doubt is. Near twins would each teach the same."""
    order = top(logits, min(len(logits), _CANDIDATES + int((logits > 0).sum())))
    order = order[np.abs(logits[order]) != MARKED]
    doubts = np.cumsum((sigmoid(logits[order]) * sigmoid(-logits[order])) ** 0.75)
    if len(order) <= _OFFERED:
        return order.tolist()
    places = np.searchsorted(doubts, doubts[-1] * (np.arange(_OFFERED) + 0.5) / _OFFERED)
    steps = np.arange(_OFFERED)  # where the doubt lies in a few, the next best make up the number
    return order[np.minimum(np.maximum.accumulate(places - steps), len(order) - _OFFERED) + steps].tolist()


def _check_file(path: str | os.PathLike[str], meanings: list[str]) -> None:
    if not any(map(os.path.isfile, meanings)):
        raise InputError(f"The example {path} is neither in the collection nor a file. Check its path.")


def _view_of(path: str | os.PathLike[str], stored: Index, backbone: Backbone) -> Index:
    with suppress(InputError):
        return stored.subset([path])
    _check_file(path, [absolute(path)])
    return build.index_to_ask(gather(path), backbone, cache=False, for_reading=False, ocr=False)
