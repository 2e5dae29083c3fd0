"""Which reader a request gets, what it is shown, and how its words become the type of value that was asked for."""

from __future__ import annotations

import uuid
import weakref
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from mirage.answering.request import Request
from mirage.backbones.backbone import Backbone
from mirage.errors import InputError, ReaderError
from mirage.index.view import Index
from mirage.media.decode import read_image
from mirage.plans.language import Read
from mirage.query.numbers import first_number
from mirage.readers.llama import BRIEF_HINT, NUMBER_HINT, YES_NO_HINT, CompressedReader, DetailReader, no_reader
from mirage.readers.reader import Reader, Truncated
from mirage.readers.replies import named_choice

YES_NO = ("yes", "no")
MAX_GUESSED_COUNT = 20
MOST_READ = 60  # images for one question, unless the caller gives k
_READ_SIDE = 1024  # a photo is shrunk by a whole factor, as far as keeps its short side this long
_KEPT_OPEN = 16
_NAMELESS: dict[int, str] = {}  # by id, since a reader need not be hashable


class Response(NamedTuple):
    value: bool | int | str
    probability: float | None = None
    """Where the reader weighed it against others."""
    choice: str | None = None
    """The caller's, in their spelling."""
    guessed: bool = False
    """Whether a count was chosen for a reader whose own words held none."""


class Readers:
    """The readers of one call. A ``vlm`` takes the detail reader's place."""

    def __init__(self, backbone: Backbone, vlm: Reader[Image.Image] | None, most_read: int = MOST_READ) -> None:
        self.backbone, self.vlm, self.most_read = backbone, vlm, most_read
        detail = DetailReader(backbone, backbone.config.detail_tiles)
        self.compressed = CompressedReader(backbone)
        self.pixels = detail if vlm is None else vlm
        self.checker = detail.without_close_ups() if vlm is None else vlm
        """The reader of pixels that reranks."""

    def identity(self, reader: Reader[Any]) -> str:
        """Under which its replies are kept. Nothing tells a caller's reader from the next, unless it has a key."""
        if isinstance(key := getattr(reader, "cache_key", None), str):
            return key
        if id(reader) not in _NAMELESS:
            _NAMELESS[id(reader)] = uuid.uuid4().hex
            weakref.finalize(reader, _NAMELESS.pop, id(reader))
        return _NAMELESS[id(reader)]

    def reads_tokens(self, request: Request) -> bool:
        backbone = self.backbone
        if request.reader == "compressed" and not backbone.llama_reads_tokens:
            if self.vlm is None and backbone.load_llm().detail is None:
                raise no_reader(backbone)
            raise InputError("The compressed reader of this model is untrained. Use reader='detail' or 'auto'.")
        if request.reader != "auto" or self.vlm is not None or not backbone.llama_reads_tokens:
            return request.reader == "compressed"
        return backbone.config.always_compressed or request.asks_if_seen or backbone.load_llm().detail is None

    @property
    def can_read_pixels(self) -> bool:
        own = not self.backbone.config.always_compressed and self.backbone.load_llm().detail is not None
        return self.vlm is not None or own

    def leaves_it_to_the_retriever(self, request: Request) -> bool:
        """Whether Llama has no say in a request that ``asks_if_seen``, and so need not be loaded."""
        return not request.wants_llama and self.reads_tokens(request) and not self.backbone.config.verdict.glance.reader

    def prompt(self, request: Request, read: Read) -> str:
        compressed = self.reads_tokens(request)
        hint = {"yes/no": YES_NO_HINT, "number": NUMBER_HINT}.get(read.reply)
        if not compressed and self.vlm is None and read.reply not in ("text", "number"):
            hint = BRIEF_HINT
        if request.choices and not request.allows_yes_no:  # the compressed reader was not trained on lists of choices
            hint = None if compressed else f"Answer with one of: {', '.join(request.choices)}."
        return f"{read.question}\n{hint}" if hint else read.question

    def capacity(self, request: Request, read: Read) -> int:
        """The most images that the request's reader can take."""
        reader = self.compressed if self.reads_tokens(request) else self.pixels
        return reader.capacity(self.prompt(request, read), request.max_new_tokens)


class Originals:
    """An index's images, decoded. A reranker and a reader that want the same one get the same object."""

    def __init__(self, index: Index) -> None:
        self.open = lru_cache(_KEPT_OPEN)(lambda row: read_image(index.original(row), min_side=_READ_SIDE))


def respond(reader: Reader[Any], images: Sequence[Any], prompt: str, read: Read, request: Request) -> Response:
    choices = request.choices or read.choices or (YES_NO if read.reply == "yes/no" else None)
    if choices and (probs := weigh(reader, images, prompt, choices)) is not None:
        return _chosen(choices[int(probs.argmax())], request)._replace(probability=float(probs.max()))
    words = generate(reader, images, prompt, request.max_new_tokens)
    if choices and (choice := named_choice(words, choices)) is not None:
        return _chosen(choice, request)
    if request.choices:
        raise ReaderError(
            f"The reader replied {words[:200]!r}, which is none of the choices {list(request.choices)}. "
            "Reword them, or leave them out."
        )
    if read.reply == "number":
        if (number := first_number(words)) is not None:
            return Response(number)
        guesses = [str(guess) for guess in range(MAX_GUESSED_COUNT + 1)]
        if (probs := weigh(reader, images, prompt, guesses)) is not None:
            return Response(int(probs.argmax()), guessed=True)
    return Response(words)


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


def _chosen(choice: str, request: Request) -> Response:
    value = {"yes": True, "no": False}.get(choice.lower(), choice)
    return Response(value, choice=choice if request.choices else None)
