"""Which reader a request gets, what it is shown, and how its words become the kind of reply that was asked for."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from mirage.answering.request import Request
from mirage.backbones.backbone import Backbone
from mirage.errors import InputError, ReaderError
from mirage.index.view import Index
from mirage.media.decode import read_image
from mirage.query.numbers import first_number
from mirage.query.query import Kind
from mirage.readers.llama import CompressedReader, DetailReader, no_reader
from mirage.readers.reader import Reader, Truncated

YES_NO = ("yes", "no")
MAX_GUESSED_COUNT = 20
_READ_SIDE = 1024  # a photo is shrunk by a whole factor, as far as keeps its short side this long
_KEPT_OPEN = 16


class Guessed(str):
    """A count that was chosen for a reader whose own words held none."""


class Readers:
    """The readers of one call. A ``vlm`` takes the detail reader's place."""

    def __init__(self, backbone: Backbone, vlm: Reader[Image.Image] | None) -> None:
        self.backbone, self._vlm = backbone, vlm
        detail = DetailReader(backbone, backbone.config.detail_tiles)
        self.compressed = CompressedReader(backbone)
        self.pixels = detail if vlm is None else vlm
        self.checker = detail.without_close_ups() if vlm is None else vlm
        """The reader of pixels that reranks."""

    def reads_tokens(self, request: Request) -> bool:
        backbone = self.backbone
        if request.reader == "compressed" and not backbone.llama_reads_tokens:
            if self._vlm is None and backbone.load_llm().detail is None:
                raise no_reader(backbone)
            raise InputError("The compressed reader of this model is untrained. Use reader='detail' or 'auto'.")
        if request.reader != "auto" or self._vlm is not None or not backbone.llama_reads_tokens:
            return request.reader == "compressed"
        return backbone.config.always_compressed or request.is_about_things or backbone.load_llm().detail is None

    @property
    def can_read_pixels(self) -> bool:
        own = not self.backbone.config.always_compressed and self.backbone.load_llm().detail is not None
        return self._vlm is not None or own

    def leaves_it_to_the_retriever(self, request: Request) -> bool:
        """Whether Llama has no say, and so need not be loaded."""
        if not request.is_about_things or request.strategy == "all" or request.query.needs_every_image:
            return False
        return self.reads_tokens(request) and not self.backbone.config.verdict.glance.reader

    def prompt(self, request: Request) -> str:
        compressed = self.reads_tokens(request)
        return request.prompt(compressed=compressed, brief=not compressed and self._vlm is None)

    def capacity(self, request: Request, prompt: str | None = None) -> int:
        """The most images that the request's reader can take."""
        reader = self.compressed if self.reads_tokens(request) else self.pixels
        return reader.capacity(prompt or self.prompt(request), request.max_new_tokens)


class Originals:
    """An index's images, decoded. A reranker and a reader that want the same one get the same object."""

    def __init__(self, index: Index) -> None:
        self.open = lru_cache(_KEPT_OPEN)(lambda row: read_image(index.original(row), min_side=_READ_SIDE).pixels)


def respond(
    reader: Reader[Any], images: Sequence[Any], prompt: str, kind: Kind, request: Request
) -> tuple[str, float | None]:
    """The reply and, where the reader weighed it against others, its probability."""
    choices = request.replies or (YES_NO if kind is Kind.YES_NO else None)
    if choices and (probs := weigh(reader, images, prompt, choices)) is not None:
        return _spelt(choices[int(probs.argmax())], request), float(probs.max())
    words = generate(reader, images, prompt, request.max_new_tokens)
    if choices and (choice := named_choice(words, choices)) is not None:
        return _spelt(choice, request), None
    if request.choices:
        raise ReaderError(
            f"The reader replied {words[:200]!r}, which is none of the choices {list(request.choices)}. "
            "Reword them, or leave them out."
        )
    if kind is Kind.COUNT:
        if (number := first_number(words)) is not None:
            return str(number), None
        guesses = [str(guess) for guess in range(MAX_GUESSED_COUNT + 1)]
        if (probs := weigh(reader, images, prompt, guesses)) is not None:
            return Guessed(guesses[int(probs.argmax())]), None
    return words, None


def generate(reader: Reader[Any], images: Sequence[Any], prompt: str, max_new_tokens: int) -> str:
    words = reader.generate(images, prompt, max_new_tokens)
    if not isinstance(words, str):
        raise ReaderError(f"{type(reader).__name__}.generate must return text, not {type(words).__name__}.")
    return words if isinstance(words, Truncated) else words.strip()


def weigh(reader: Reader[Any], images: Sequence[Any], prompt: str, choices: Sequence[str]) -> np.ndarray | None:
    """[choices], summing to 1. None from a reader that gives only words."""
    if (given := reader.choose(images, prompt, choices)) is None:
        return None
    probs = np.array([float(one) for one in given])
    if len(probs) != len(choices) or not (probs >= 0).all() or not 0 < probs.sum() < np.inf:
        raise ReaderError(
            f"{type(reader).__name__}.choose must return a probability for each of {len(choices)} choices, not {given}."
        )
    return probs / probs.sum()


def named_choice(words: str, choices: Sequence[str]) -> str | None:
    """The choice that the words name first. Of two that begin alike, the longer."""
    found = [
        (match.start(), -len(choice), choice)
        for choice in choices
        if (match := re.search(rf"(?<!\w){re.escape(choice.strip())}(?!\w)", words, re.IGNORECASE))
    ]
    return min(found)[2] if found else None


def _spelt(choice: str, request: Request) -> str:
    return choice if request.choices else request.say(choice[0].upper() + choice[1:])
