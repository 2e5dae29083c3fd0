"""Turning whatever a caller passes as ``images`` into one stream."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np
from PIL import Image

from mirage.errors import InputError, NotFoundError
from mirage.media.decode import ImageInput, read_image
from mirage.media.folders import list_images
from mirage.media.part import Part
from mirage.media.records import Id, Record, is_a_data_set, rows_of
from mirage.media.skipped import Skipped, left_out_lines
from mirage.media.sources import pdf, suffix_of
from mirage.media.unreadable import UnreadableImage
from mirage.runtime.console import plural


class Tensor(Protocol):
    """One of torch's, which is not imported here."""

    def detach(self) -> Any: ...


_BYTES = bytes | bytearray | memoryview
_CHANNELS = (1, 3, 4)
_OVERSHOOT = 0.25  # bicubic resizing leaves values a little outside 0 to 1
MAX_BYTES = 2**30  # of one image that is read from a file object
_One = ImageInput | Tensor | BinaryIO | Mapping[str, Any]
Images = _One | Iterable[_One | Record]
Input = str | bytes | Image.Image | np.ndarray | Part  # a string is an absolute path


@dataclass
class Inputs:
    sources: Iterable[Input | Record]
    """A list, unless the caller gave a generator."""
    folder: str | None = None
    """Set when the caller gave one folder."""
    unsupported: list[int] = field(default_factory=list)
    """How many files of other kinds each folder holds. It grows as a generator is read."""
    length: int | None = None
    """Of a data set that knows its own."""

    def __iter__(self) -> Iterator[Input | Record]:
        return iter(self.sources)

    @property
    def total(self) -> int | None:
        return len(self.sources) if isinstance(self.sources, list) else self.length

    @property
    def are_records(self) -> bool:
        """The first decides, and the others must agree."""
        first = list(islice(rest := iter(self.sources), 1))
        self.sources = self.sources if isinstance(self.sources, list) else chain(first, rest) if first else []
        return any(isinstance(one, Record) for one in first)

    @property
    def has_pages(self) -> bool:
        """As far as can be told without using up a generator."""
        files = map(image_of, self.sources if isinstance(self.sources, list) else [])
        return any(isinstance(file, str) and suffix_of(file) in pdf.SUFFIXES for file in files)

    @property
    def notes(self) -> list[str]:
        count = sum(self.unsupported)
        return [f"Left out as unsupported: {plural(count, 'other file')}."] if count else []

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
                read_image(image_of(source), min_side=256)
            except UnreadableImage as error:
                skipped.append(skipped_source(source, len(skipped), str(error)))
            else:
                return
        raise self.nothing_readable(skipped)


def gather(images: Images) -> Inputs:
    """Accept a folder, a file, one image, or an iterable of any of those; or records, or a data set of them."""
    if isinstance(images, Inputs):
        return images
    if isinstance(images, str | os.PathLike):
        path = _path(images)
        if not os.fspath(images) or not os.path.exists(path):
            raise NotFoundError(f"{images} does not exist. Check the path, and that its drive is connected.")
        if not os.path.isdir(path):
            return Inputs([path])
        listing = list_images(path)
        return Inputs(listing.paths, path, [listing.unsupported])
    if is_a_data_set(images):
        return Inputs(_flatten(rows_of(images), []), length=len(images) if isinstance(images, Sized) else None)
    if isinstance(images, Mapping) and any(map(is_a_data_set, images.values())):
        raise InputError(f"This data set has splits. Give one of them, such as data[{next(iter(images))!r}].")
    is_one = isinstance(images, Image.Image | Part | _BYTES) or hasattr(images, "read")
    if is_one or (isinstance(images, Mapping) and "image" in images) or (_is_array(images) and _is_one_image(images)):
        return Inputs(list(_flatten([images], [])))
    if not isinstance(images, Iterable) or isinstance(images, Mapping):
        raise InputError(f"images must be a folder, a file, an image or a list of them, not {type(images).__name__}.")
    unsupported: list[int] = []
    sources = _flatten(images, unsupported)
    listed = isinstance(images, list | tuple | set) or _is_array(images)
    return Inputs(list(sources) if listed else sources, None, unsupported)


def absolute(path: str | os.PathLike[str]) -> str:
    return os.path.abspath(os.path.expanduser(path))


def image_of(source: Input | Record) -> Input:
    return source.image if isinstance(source, Record) else source


def skipped_source(source: Input | Record | None, position: int, reason: str) -> Skipped:
    if isinstance(source, Record):
        return Skipped(None, f"record {json.dumps(source.id)}: {reason}")
    if isinstance(source, str):
        return Skipped(Path(source), reason)
    return Skipped(None, f"image {position}: {reason}")


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "detach")


def _is_one_image(array: Any) -> bool:
    """Rather than a batch of images, or an array of paths."""
    return array.ndim != 4 and (array.ndim != 1 or getattr(array.dtype, "kind", "f") not in "OU")


def _flatten(images: Iterable[object], unsupported: list[int]) -> Iterator[Input | Record]:
    # `Path.rglob("*")` gives a folder and its files too. A file that the caller repeats outright is kept.
    named: set[str] = set()
    listed: set[str] = set()
    ids: dict[Id, int] = {}
    for position, image in enumerate(images):
        if position and isinstance(image, Mapping) != bool(ids):
            raise InputError(f"Images 0 and {position} are not both records. Give every image as one, or none.")
        if isinstance(image, Mapping):
            record = _record(image, position)
            if (first := ids.setdefault(record.id, position)) != position:
                raise InputError(f"Records {first} and {position} both have the id {record.id!r}. Give each its own.")
            yield record
        elif not isinstance(source := _checked(image, position), str):
            yield source
        elif os.path.isdir(source):
            listing = list_images(source)
            unsupported.append(listing.unsupported)
            yield from (path for path in listing.paths if path not in named and path not in listed)
            listed.update(listing.paths)
        elif source not in listed:
            named.add(source)
            yield source


def _record(given: Mapping[Any, Any], position: int) -> Record:
    if given.get("image") is None:
        raise InputError(f"Record {position} has no 'image'. Its fields are {list(given)[:20]}.")
    return Record.of(given, _checked(given["image"], position), position)


def _path(path: str | os.PathLike[str]) -> str:
    if re.match(r"[A-Za-z][\w+.-]+://?[^/]|data:\w+/|file://", name := os.fspath(path)) and not os.path.exists(path):
        raise InputError(f"{name[:100]} is a URL, and those are not fetched. Give the file's path, or its bytes.")
    return absolute(path)


def _content(file: Any, position: int) -> bytes:
    """All of it, wherever it was left, as Pillow would read it."""
    try:
        if getattr(file, "seekable", bool)():
            file.seek(0)
        content = bytearray()
        while len(content) <= MAX_BYTES and (more := file.read(2**20)):
            content += more
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"Image {position} cannot be read: {error}. Give a file that is open in 'rb' mode.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"Image {position} has over {MAX_BYTES:,} bytes. Save it, and give its path.")
    return bytes(content)


def _checked(image: object, position: int) -> Input:
    if isinstance(image, str | os.PathLike):
        return _path(image)
    if isinstance(image, Image.Image | Part):
        return image
    if isinstance(image, _BYTES) or hasattr(image, "read"):
        return bytes(image) if isinstance(image, _BYTES) else _content(image, position)
    if not _is_array(image):
        raise InputError(
            f"Image {position} is a {type(image).__name__}. "
            "Give a path, bytes, a file object, a PIL image, an array or a tensor."
        )
    return _as_bytes(image, position)


def _as_bytes(image: Any, position: int) -> np.ndarray:
    """[height, width] or [height, width, channels]. Where both ends could be channels, a tensor's come first."""
    if is_tensor := not isinstance(image, np.ndarray):
        image = (image.detach().float() if image.is_floating_point() else image.detach()).cpu().numpy()
    if image.ndim == 3 and image.shape[0] in _CHANNELS and (is_tensor or image.shape[2] not in _CHANNELS):
        image = image.transpose(1, 2, 0)
    if not image.size or not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in _CHANNELS)):
        raise InputError(
            f"Image {position} has shape {image.shape}. Give (height, width), or 1, 3 or 4 channels in front or behind."
        )
    if image.dtype == np.uint8:
        return image
    floats = image.dtype.kind == "f"
    if floats and image.min() > -_OVERSHOOT and image.max() < 1 + _OVERSHOOT:
        return (image.clip(0, 1) * 255).round().astype(np.uint8)
    values = f" from {image.min():.3g} to {image.max():.3g}" if floats else ""
    raise InputError(
        f"Image {position} holds {image.dtype} values{values}. Give uint8 from 0 to 255, or floats from 0 to 1 that "
        "have not been normalised."
    )
