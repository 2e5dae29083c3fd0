"""Files that Pillow does not read. Each kind is a module that yields a file's pictures, and is known by its suffix."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Protocol, TypeVar

from PIL import Image

from mirage.media.part import Part
from mirage.media.sources import pdf, raw, video


class Source(Protocol):
    """Each of these raises ``UnreadableImage``."""

    SUFFIXES: frozenset[str]

    def check(self, path: str) -> None:
        """Refuse what can be refused without decoding."""

    def tags(self, path: str) -> dict[str, str]:
        """The file's own metadata, without decoding. What it lacks is left out. ``created`` is in ISO form."""

    def parts(self, path: str) -> Iterator[Part]:
        """At least one, and the same ones each time."""

    def render(self, part: Part, min_side: int) -> Image.Image:
        """Upright. A part that names no page or time is the first."""


_Image = TypeVar("_Image")
_SOURCES: tuple[Source, ...] = (pdf, raw, video)
_BY_SUFFIX = {suffix: source for source in _SOURCES for suffix in source.SUFFIXES}


def suffix_of(path: str | os.PathLike[str]) -> str:
    return os.path.splitext(path)[1][1:].lower()


def source_of(path: str | os.PathLike[str]) -> Source | None:
    """None for an ordinary image."""
    return _BY_SUFFIX.get(suffix_of(path))


def pictures_of(image: _Image) -> Iterator[Part | _Image]:
    return source.parts(image) if isinstance(image, str) and (source := source_of(image)) else iter([image])
