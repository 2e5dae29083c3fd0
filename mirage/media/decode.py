"""The one decoder: any supported image becomes the upright sRGB picture that a viewer would show."""

from __future__ import annotations

import io
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, PngImagePlugin, UnidentifiedImageError

from mirage.media.colour import DEEP_MODES, peak_of, shrink_to_srgb, to_8_bit
from mirage.media.part import Part
from mirage.media.sources import source_of
from mirage.media.unreadable import UnreadableImage, check_not_empty, codec, reason_for

ImageInput = str | os.PathLike[str] | bytes | Image.Image | np.ndarray | Part
_Image = str | bytes | Image.Image | np.ndarray

# Part of every index's fingerprint: raise it when the same file would decode to other pixels.
DECODER_VERSION = 1
MAX_PIXELS = 256_000_000
_RENDERED_SIDE = 1024  # of a page that is read plainly
# Listed, because Pillow would otherwise hand a PostScript file named .jpg to Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "TIFF", "GIF", "PPM", "JPEG2000")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ORIENTATION = ExifTags.Base.Orientation
# `ImageOps.exif_transpose` would turn the full-size picture; we turn it after it is reduced.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Decoding runs in threads; images this large take turns, so that only one is in memory at a time.
HUGE_PIXELS = 50_000_000
_huge_image_turn = threading.Lock()


def read_image(source: ImageInput, *, min_side: int) -> Image.Image:
    """Decode ``source``, reduced by a whole factor as far as keeps its short side at least ``min_side``.

    The picture is upright sRGB with no metadata, and never the caller's own object.
    """

    def decode(image: Image.Image) -> Image.Image:
        image.draft(None, (min_side, min_side))  # a JPEG decodes straight to 1/2, 1/4 or 1/8 size
        image.load()
        return _upright(image, shrink_to_srgb(image, factor=max(1, min(image.size) // min_side)))

    return _decoded(rendered(source, min_side), decode)


def read_plainly(source: ImageInput, *, max_side: int) -> Image.Image:
    """Upright, by Pillow's plain conversion to RGB, which ignores transparency and colour profiles."""

    def decode(image: Image.Image) -> Image.Image:
        image.load()
        factor = -(-max(image.size) // max_side)
        plain = factor == 1 and image.mode not in DEEP_MODES  # which that conversion would turn white
        return _upright(image, image.convert("RGB") if plain else shrink_to_srgb(image, factor))

    return _decoded(rendered(source, _RENDERED_SIDE), decode)


def is_stored_upright(path: str) -> bool:
    with opened(rendered(path, _RENDERED_SIDE)) as image:
        return _turn(image) is None


def detached(source: _Image) -> _Image:
    """The same image, out of its owner's reach. One that cannot be copied is left to fail when it is read."""
    with suppress(Exception):
        if isinstance(source, Image.Image) and (file := _untouched_file(source)):
            return Path(file).read_bytes()
        return source.copy() if isinstance(source, Image.Image | np.ndarray) else source
    return source


def _upright(loaded: Image.Image, pixels: Image.Image) -> Image.Image:
    """The tag is read after loading, since the TIFF and HEIC readers turn the picture themselves and drop it."""
    return pixels if (turn := _turn(loaded)) is None else pixels.transpose(turn)


def _turn(image: Image.Image) -> Image.Transpose | None:
    try:
        return _TURNS.get(image.getexif().get(_ORIENTATION, 1))
    except Exception:  # a viewer still shows the picture
        return None


def rendered(source: ImageInput, min_side: int) -> _Image:
    """A page or a frame is drawn. Given a whole PDF or video, that is its first."""
    part = Part(os.fspath(source)) if isinstance(source, str | os.PathLike) else source
    if not isinstance(part, Part):
        return part
    if part.pixels is not None:
        return part.pixels
    return kind.render(part, min_side) if (kind := source_of(part.path)) else part.path


def _decoded(source: _Image, decode: Callable[[Image.Image], Image.Image]) -> Image.Image:
    with opened(source) as image, _huge_image_turn if image.width * image.height > HUGE_PIXELS else nullcontext():
        file = getattr(image, "fp", None) if image.format == "JPEG" else None
        try:
            return decode(image)
        except OSError:
            if file is None:
                raise
            # It may lack only its end marker. If so, whatever is put in front of that marker changes no pixel.
            file.seek(0)
            content = file.read().removesuffix(b"\xff")
            one, other = (
                decode(Image.open(io.BytesIO(content + fill * 64 + b"\xff\xd9"))) for fill in (b"\0", b"\xaa")
            )
            if one != other:
                raise
            return one


def check_header(path: str) -> None:
    """Raise ``UnreadableImage`` for what can be told without decoding: not an image, too large, no codec."""
    if kind := source_of(path):
        return kind.check(path)
    with opened(path):
        return None


@contextmanager
def opened(source: _Image) -> Iterator[Image.Image]:
    """With its header read. Whatever goes wrong within is raised as ``UnreadableImage``."""
    try:
        with _pillow_settings, ExitStack() as stack:
            if isinstance(source, np.ndarray):
                image = Image.fromarray(source[..., 0] if source.shape[2:] == (1,) else source)
            elif not isinstance(source, Image.Image):
                image = stack.enter_context(_open_file(source))
            elif file := _untouched_file(source):
                image = stack.enter_context(_open_file(file))
            else:
                image = source
                image.load()  # so that `draft` cannot change the caller's image
            _check_size(*image.size)
            yield image
    except UnreadableImage:
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableImage(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except Exception as error:  # codecs raise a dozen types on bad bytes, and none may end a long run
        raise UnreadableImage(reason_for(error)) from error


def _untouched_file(image: Image.Image) -> str | None:
    """The file behind an image that is opened but not yet loaded. Loading it would pin its pixels in memory."""
    if not isinstance(image, ImageFile.ImageFile) or not image.tile or image.tell() != 0:
        return None
    return os.fsdecode(image.filename) if image.filename and os.path.isfile(image.filename) else None


@contextmanager
def _open_file(source: str | bytes) -> Iterator[Image.Image]:
    """From its path or its content."""
    if isinstance(source, str):
        check_not_empty(source)
    image: Image.Image
    with open(source, "rb") if isinstance(source, str) else io.BytesIO(source) as file:
        try:
            image = Image.open(file, formats=_FORMATS)
        except UnidentifiedImageError:
            image = _open_beyond_pillow(file)
        try:
            yield image
        finally:
            image.close()


def _open_beyond_pillow(file: BinaryIO) -> Image.Image:
    file.seek(0)
    head = file.read(12)
    file.seek(0)
    if head[4:8] == b"ftyp" and head[8:12] in _HEIC_BRANDS:
        _register_heic()
        return Image.open(file, formats=["HEIF"])
    if head[:4] in _TIFF_MAGIC:
        return _open_deep_tiff(file)
    raise UnreadableImage("not an image in a supported format")


@cache
def _register_heic() -> None:
    codec("pillow_heif", "HEIC", "heic").register_heif_opener()


def _open_deep_tiff(file: BinaryIO) -> Image.Image:
    """The TIFFs that Pillow has no mode for: colour in floats, and half or double precision."""
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        _check_size(page.imagewidth, page.imagelength)
        if page.axes not in ("YX", "YXS", "SYX") or page.samplesperpixel > 4:
            raise UnreadableImage("a TIFF that is neither grey nor colour")
        with _huge_image_turn:
            values = page.asarray()
            values = np.moveaxis(values, 0, -1) if page.axes == "SYX" else values
            image = Image.fromarray(to_8_bit(values, peak_of(values)))
        image.getexif()[_ORIENTATION] = int(page.tags.valueof(_ORIENTATION, 1))
        return image


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableImage(f"{width} x {height} is larger than the limit of {MAX_PIXELS // 10**6} megapixels")
    if width * height == 0:
        raise UnreadableImage("an image with no pixels")


class _PillowSettings:
    """Holds Pillow's process-wide switches at our values while any thread decodes, then puts them back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._set(Image, "MAX_IMAGE_PIXELS", MAX_PIXELS)
                self._set(ImageFile, "LOAD_TRUNCATED_IMAGES", False)
                self._set(PngImagePlugin, "MAX_TEXT_CHUNK", PngImagePlugin.MAX_TEXT_MEMORY)  # editors write long XMP
                self._undo.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", module=r"PIL\.")

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._undo.close()

    def _set(self, module: object, name: str, value: object) -> None:
        self._undo.callback(setattr, module, name, getattr(module, name))
        setattr(module, name, value)


_pillow_settings = _PillowSettings()
