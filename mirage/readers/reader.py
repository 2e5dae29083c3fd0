"""The seam between retrieval and whatever puts the kept images into words."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Protocol, TypeVar, runtime_checkable

Image_contra = TypeVar("Image_contra", contravariant=True)

_MAX_IMAGES = 64  # they are all decoded at once


@runtime_checkable
class Reader(Protocol[Image_contra]):
    """Answers a prompt about a few images. Subclass it, write ``generate``, and pass an instance as ``vlm``.

    Such a reader is given upright RGB PIL images. It may raise ``ContextOverflow``, and is then given fewer.
    """

    @abstractmethod
    def generate(self, images: Sequence[Image_contra], prompt: str, max_new_tokens: int) -> str:
        """The reply, in the reader's own words."""

    def choose(self, images: Sequence[Image_contra], prompt: str, choices: Sequence[str]) -> Sequence[float] | None:
        """The probability of each choice as the reply. If None, the choice is read from ``generate``'s words."""
        return None

    def capacity(self, prompt: str, max_new_tokens: int) -> int:
        """The most images that it may be given with this prompt."""
        return _MAX_IMAGES


class Truncated(str):
    """A reply that ``max_new_tokens`` cut short."""
