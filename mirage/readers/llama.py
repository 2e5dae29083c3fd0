"""The model's own Llama as a reader: of the stored tokens, as in the paper, or of the originals' pixels."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from typing import TypeVar

import torch
from PIL import Image

from mirage.backbones.backbone import Backbone
from mirage.backbones.llm.prompt import Piece, length
from mirage.backbones.vision.detail import DetailTower
from mirage.backbones.weights import fingerprint
from mirage.errors import InputError
from mirage.readers.reader import Reader, Truncated

LOOK_PROMPT = "Can you see any {} in this photo?"
SEEN_PROMPT = "Is there any {}?"  # what the compressed reader is taught above all
YES_NO_HINT, NUMBER_HINT = "Answer yes or no.", "Answer with a number."
BRIEF_HINT = "Give a very brief answer."  # as SmolVLM was asked in training. It is then right more often
_REMEMBERED_VIEWS = 16

_Image = TypeVar("_Image")


def no_reader(backbone: Backbone) -> InputError:
    return InputError(
        f"The language model {backbone.config.llm} cannot read images: it has no vision tower, and has not been "
        "trained on their tokens. Give `llm` (--llm) a SmolVLM, pass a `vlm` (--vlm), or train it."
    )


class _LlamaReader(Reader[_Image]):
    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone

    def generate(self, images: Sequence[_Image], prompt: str, max_new_tokens: int) -> str:
        with self._weights():
            pieces = self._turn(images, prompt, max_new_tokens)
            text, finished = self._backbone.load_llm().generate(pieces, max_new_tokens)
        return text if finished else Truncated(text)

    def choose(self, images: Sequence[_Image], prompt: str, choices: Sequence[str]) -> list[float]:
        with self._weights():
            return self._backbone.load_llm().choose(self._turn(images, prompt, 0), choices).exp().tolist()

    def capacity(self, prompt: str, max_new_tokens: int) -> int:
        """The question is never cut."""
        llm = self._backbone.load_llm()
        words = length(llm.prompt.turn([[]], prompt))
        each = length(llm.prompt.image(torch.empty(self._tokens_per_image, 0)))
        if (count := (llm.context - words - max_new_tokens) // each) < 1:
            raise InputError(
                f"The question takes {words:,} tokens and the reply up to {max_new_tokens:,}, which leaves no room for "
                f"an image within the reader's limit of {llm.context:,}. Shorten the question or lower max_new_tokens."
            )
        return count

    @property
    def cache_key(self) -> str:
        backbone, llm = self._backbone, self._backbone.load_llm()
        settings = type(self).__name__, backbone.config.detail_tiles, backbone.fingerprint
        return fingerprint([*llm.parameters(), *backbone.projector.parameters()], *settings)

    def _weights(self) -> AbstractContextManager[None]:
        return nullcontext()

    @property
    @abstractmethod
    def _tokens_per_image(self) -> int: ...

    @abstractmethod
    def _turn(self, images: Sequence[_Image], prompt: str, reply_tokens: int) -> list[Piece]: ...


class CompressedReader(_LlamaReader[torch.Tensor]):
    """Takes each image as its stored tokens, [tokens, width]. Needs no original."""

    @property
    def _tokens_per_image(self) -> int:
        return self._backbone.tokens_per_image

    def _turn(self, images: Sequence[torch.Tensor], prompt: str, reply_tokens: int) -> list[Piece]:
        layout = self._backbone.load_llm().prompt
        return layout.turn([layout.image(self._backbone.project(tokens[None])[0]) for tokens in images], prompt)


class DetailReader(_LlamaReader[Image.Image]):
    """SmolVLM as published. Each image is seen whole, and large ones share ``tiles`` close-ups."""

    def __init__(self, backbone: Backbone, tiles: int) -> None:
        super().__init__(backbone)
        self.tiles = tiles
        self._wholes: dict[int, tuple[Image.Image, torch.Tensor]] = {}  # each image is held, so that its id is its own

    def without_close_ups(self) -> DetailReader:
        """It shares this one's encoded images."""
        other = copy(self)
        other.tiles = 1
        return other

    def _weights(self) -> AbstractContextManager[None]:
        return self._backbone.load_llm().without_lora()

    @property
    def _tower(self) -> DetailTower:
        if (tower := self._backbone.load_llm().detail) is None:
            if not self._backbone.llama_reads_tokens:
                raise no_reader(self._backbone)
            raise InputError(
                "This model has no detail reader, since its language model has no vision tower. "
                "Pass a `vlm` (--vlm) to read the originals, or use reader='compressed'."
            )
        return tower

    @property
    def _tokens_per_image(self) -> int:
        return self._tower.tokens_per_view

    def _turn(self, images: Sequence[Image.Image], prompt: str, reply_tokens: int) -> list[Piece]:
        llm, wholes = self._backbone.load_llm(), [self._whole(image) for image in images]
        close_ups = [self._tower.close_ups(image, self.tiles // len(images)) for image in images]
        pieces = llm.prompt.turn(list(map(llm.prompt.image, wholes, close_ups)), prompt)
        if length(pieces) + reply_tokens > llm.context:
            return llm.prompt.turn(list(map(llm.prompt.image, wholes)), prompt)
        return pieces

    def _whole(self, image: Image.Image) -> torch.Tensor:
        if id(image) not in self._wholes:
            if len(self._wholes) == _REMEMBERED_VIEWS:
                del self._wholes[next(iter(self._wholes))]
            self._wholes[id(image)] = image, self._tower(image)
        return self._wholes[id(image)][1]
