"""Opening a query's images."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from PIL import Image

from mirage.errors import InputError
from mirage.evaluation.solver import Query
from mirage.readers.chat import open_picture

_DECODING_THREADS = 4


def prepared(images: Sequence[str | Image.Image], processor: Any) -> list[Any]:
    """Each image's pixels, [3, height, width], from a transformers image processor. None is padded to fit another."""

    def pixels(image: str | Image.Image) -> Any:
        return processor(images=open_picture(image), return_tensors="pt")["pixel_values"][0]

    with ThreadPoolExecutor(_DECODING_THREADS) as pool:
        return list(pool.map(pixels, images))


def files_of(query: Query) -> list[str]:
    files = [image for image in query.images if isinstance(image, str)]
    if not files or len(files) < len(query.images):
        raise InputError("This solver needs image files, and the question has none. Choose another.")
    return files
