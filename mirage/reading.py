"""Showing kept images to Llama, in either form, and getting the kind of reply that was asked for."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import nn

from mirage.english.numbers import first_number
from mirage.errors import InputError
from mirage.images.decode import UnreadableImage, read_image
from mirage.index.view import Index
from mirage.modules.detail import DetailTower
from mirage.modules.prompt import Piece, length
from mirage.modules.reader import Reader

LOOK_PROMPT = "Can you see any {} in this photo?"
SEEN_PROMPT = "Is there any {}?"  # what the compressed reader is taught above all
_MAX_GUESSED_COUNT = 20


class CompressedViews:
    """Each image as its 32 stored tokens, as in the paper. Needs no original."""

    def __init__(self, index: Index, reader: Reader, projector: nn.Module) -> None:
        self._index, self._reader, self._projector = index, reader, projector

    def show(self, row: int, tiles: int = 1) -> list[Piece] | None:
        return self._reader.prompt.image(self._projector(self._index._tokens(row)[None])[0])


class DetailViews:
    """Each image read again from its original."""

    def __init__(self, index: Index, reader: Reader, tower: DetailTower, unreadable: dict[int, str]) -> None:
        self._index, self._reader, self._tower = index, reader, tower
        self._wholes: dict[int, torch.Tensor] = {}  # the second look and the reply share the costly part
        self._unreadable = unreadable

    def show(self, row: int, tiles: int = 1) -> list[Piece] | None:
        """None if the original cannot be opened; ``unreadable`` then has the reason."""
        try:
            image = read_image(self._index._original(row), min_side=2 * self._tower.preprocessing.side).pixels
        except UnreadableImage as error:
            self._unreadable[row] = str(error)
            return None
        if row not in self._wholes:
            self._wholes[row] = self._tower(image)
        return self._reader.prompt.image(self._wholes[row], self._tower.close_ups(image, tiles))


Views = CompressedViews | DetailViews


def room_for_images(reader: Reader, prompt: str, reply_tokens: int, image_tokens: int) -> int:
    """The positions left once the question and the reply have theirs. The question is never cut."""
    words = length(reader.prompt.turn([[]], prompt))
    room = reader.context - words - reply_tokens
    if room < length(reader.prompt.image(torch.empty(image_tokens, 0))):
        raise InputError(
            f"The question takes {words:,} tokens and the reply up to {reply_tokens:,}, which leaves no room for an "
            f"image within the reader's limit of {reader.context:,}. Shorten the question or lower max_new_tokens."
        )
    return room


def fit(views: Views, rows: Sequence[int], limit: int, room: int, tile_budget: int) -> dict[int, list[Piece]]:
    """Up to ``limit`` readable images among ``rows``, taken in order for as long as they fit."""
    shown: dict[int, list[Piece]] = {}
    for row in rows:
        if len(shown) == limit:
            break
        pieces = views.show(row, tile_budget // min(limit, len(rows)))
        if pieces is not None and length(pieces) > room:
            pieces = views.show(row)  # without its close-ups
        if pieces is None:
            continue
        if length(pieces) > room:
            break
        shown[row] = pieces
        room -= length(pieces)
    return shown


def choose(reader: Reader, pieces: list[Piece], choices: Sequence[str]) -> tuple[str, float]:
    chances = reader.choose(pieces, choices)
    return choices[int(chances.argmax())], math.exp(chances.max())


def write(reader: Reader, pieces: list[Piece], max_new_tokens: int, notes: list[str]) -> str:
    """The reader's own words. If they were cut short, that is added to ``notes``."""
    text, finished = reader.generate(pieces, max_new_tokens)
    if not finished:
        notes.append(f"The reply was cut at max_new_tokens={max_new_tokens}.")
    return text


def count(reader: Reader, pieces: list[Piece], max_new_tokens: int) -> str:
    """Digits, however the reader words its count."""
    reply, _ = reader.generate(pieces, max_new_tokens)
    number = first_number(reply)
    if number is None:
        return choose(reader, pieces, [str(guess) for guess in range(_MAX_GUESSED_COUNT + 1)])[0]
    return str(number)
