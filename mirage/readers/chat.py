"""Readers that are chat models of others' making. The benchmarks ask them more than ``answer`` does."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from mirage.errors import InputError
from mirage.media.decode import read_image
from mirage.media.unreadable import UnreadableImage
from mirage.readers.reader import Reader, Truncated

_FULL_SIZE = 2048  # a short side beyond what any model reads, so that nothing it would see is lost


@dataclass(frozen=True)
class Chat:
    """One turn of a user, and how to reply to it."""

    prompt: str
    images: Sequence[str | Image.Image] = ()
    system: str | None = None
    choices: Sequence[str | int] | None = None
    json_key: str | None = None
    """With ``choices``: the reply is a JSON object that holds one under this key."""
    max_new_tokens: int = 128
    temperature: float = 0.0
    seed: int = 0


@dataclass(frozen=True)
class Completion:
    text: str
    details: Mapping[str, Any] = field(default_factory=dict)
    """``truncated`` if it was cut short, and whatever else the model told."""


class ChatReader(Reader[Image.Image]):
    @abstractmethod
    def complete(self, chat: Chat) -> Completion: ...

    @abstractmethod
    def complete_all(self, chats: Sequence[Chat]) -> Sequence[Completion | Exception]:
        """Together, where that is quicker. One chat's failure may be returned in its place, or raised."""

    def generate(self, images: Sequence[Image.Image], prompt: str, max_new_tokens: int) -> str:
        completion = self.complete(Chat(prompt, images, max_new_tokens=max_new_tokens))
        return Truncated(completion.text) if completion.details.get("truncated") else completion.text


def spell(choice: str | int, json_key: str | None) -> str:
    """The reply that gives ``choice``."""
    return json.dumps({json_key: choice}, ensure_ascii=False) if json_key else str(choice)


def open_picture(image: str | Image.Image) -> Image.Image:
    try:
        return read_image(image, min_side=_FULL_SIZE)
    except UnreadableImage as error:
        raise InputError(f"Cannot read {image}: {error}. Check the image folder.") from error
