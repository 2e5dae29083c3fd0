"""Turning whatever a caller passes as ``images`` into one stream."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from mirage.console import left_out_lines, plural
from mirage.errors import InputError, NotFoundError
from mirage.images.decode import ImageInput, UnreadableImage, read_image
from mirage.images.folders import list_images
from mirage.results import Skipped

Images = ImageInput | Iterable[ImageInput]
Source = str | Image.Image | np.ndarray  # a string is an absolute path


@dataclass
class Inputs:
    sources: Iterable[Source]
    """A list, unless the caller gave a generator."""
    folder: str | None = None
    """Set when the caller gave one folder."""
    unsupported: Counter[str] = field(default_factory=Counter)

    def __iter__(self) -> Iterator[Source]:
        return iter(self.sources)

    @property
    def total(self) -> int | None:
        return len(self.sources) if isinstance(self.sources, list) else None

    @property
    def notes(self) -> list[str]:
        kinds = ", ".join(plural(count, f"{kind} file") for kind, count in sorted(self.unsupported.items()))
        return [f"Left out as unsupported: {kinds}."] if kinds else []

    def nothing_readable(self, skipped: Sequence[Skipped]) -> InputError:
        cause = f"No readable image in {self.folder or 'the input'}. Give JPEG, PNG, WebP or similar files."
        return InputError("\n".join([cause, *left_out_lines(skipped, self.notes)]))

    def check_readable(self) -> None:
        """Fail now, before a model loads, if not one image can be read. A generator cannot be checked."""
        if not isinstance(self.sources, list):
            return
        skipped: list[Skipped] = []
        for source in self.sources:
            try:
                read_image(source, min_side=256)
            except UnreadableImage as error:
                skipped.append(skipped_source(source, len(skipped), str(error)))
            else:
                return
        raise self.nothing_readable(skipped)


def gather(images: Images) -> Inputs:
    """Accept a folder, a file, one image, or an iterable of any of those."""
    if isinstance(images, Inputs):
        return images
    if isinstance(images, str | os.PathLike):
        path = absolute(images)
        if not os.fspath(images) or not os.path.exists(path):
            raise NotFoundError(f"{images} does not exist. Check the path, and that its drive is connected.")
        if not os.path.isdir(path):
            return Inputs([path])
        listing = list_images(path)
        return Inputs(listing.paths, path, listing.unsupported)
    if isinstance(images, Image.Image) or (isinstance(images, np.ndarray) and _is_one_array(images)):
        return Inputs([_checked(images, 0)])
    if not isinstance(images, Iterable) or isinstance(images, bytes | Mapping):
        raise InputError(f"images must be a folder, a file, an image or a list of them, not {type(images).__name__}.")
    unsupported: Counter[str] = Counter()
    sources = _flatten(images, unsupported)
    return Inputs(list(sources) if isinstance(images, list | tuple | set | np.ndarray) else sources, None, unsupported)


def absolute(path: str | os.PathLike[str]) -> str:
    return os.path.abspath(os.path.expanduser(path))


def skipped_source(source: Source | None, position: int, reason: str) -> Skipped:
    if isinstance(source, str):
        return Skipped(Path(source), reason)
    return Skipped(None, f"image {position}: {reason}")


def _is_one_array(array: np.ndarray) -> bool:
    return array.ndim in (2, 3)


def _flatten(images: Iterable[ImageInput], unsupported: Counter[str]) -> Iterator[Source]:
    # `Path.rglob("*")` gives a folder and its files too. A file that the caller repeats outright is kept.
    named: set[str] = set()
    listed: set[str] = set()
    for position, image in enumerate(images):
        source = _checked(image, position)
        if not isinstance(source, str):
            yield source
        elif os.path.isdir(source):
            listing = list_images(source)
            unsupported.update(listing.unsupported)
            yield from (path for path in listing.paths if path not in named and path not in listed)
            listed.update(listing.paths)
        elif source not in listed:
            named.add(source)
            yield source


def _checked(image: object, position: int) -> Source:
    if isinstance(image, str | os.PathLike):
        return absolute(image)
    if isinstance(image, Image.Image):
        return image
    if not isinstance(image, np.ndarray):
        raise InputError(f"Image {position} is a {type(image).__name__}. Give a path, a PIL image or a uint8 array.")
    if image.dtype != np.uint8 or not _is_one_array(image) or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(
            f"Image {position} is a {image.dtype} array of shape {image.shape}. "
            "Give uint8 values from 0 to 255, as (height, width) or (height, width, 1, 3 or 4)."
        )
    return image
