"""Opening a query's images."""

from PIL import Image

from mirage.errors import InputError
from mirage.images.decode import UnreadableImage, read_image

_FULL_SIZE = 2048  # a short side beyond what any model reads, so that nothing it would see is lost


def open_picture(image: str | Image.Image) -> Image.Image:
    try:
        return read_image(image, min_side=_FULL_SIZE).pixels
    except UnreadableImage as error:
        raise InputError(f"Cannot read {image}: {error}. Check the image folder.") from error
