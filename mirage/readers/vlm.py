"""From what a user passes as ``vlm`` to a reader."""

from __future__ import annotations

import os
from typing import Any

from PIL import Image

from mirage.errors import InputError
from mirage.readers.reader import Reader


def load_vlm(
    vlm: Any, *, device: Any = None, dtype: Any = None, key_variable: str | None = None
) -> Reader[Image.Image]:
    """``vlm`` is a ``Reader``, ``"URL#MODEL"``, or a transformers model, loaded or by its folder or Hub id."""
    if isinstance(vlm, Reader) and not isinstance(vlm, type):
        return vlm
    if isinstance(vlm, str) and is_endpoint(vlm):
        from mirage.readers.endpoint import EndpointReader

        url, _, model = vlm.partition("#")
        if not model:
            raise InputError("An endpoint needs its model's name after a #, as in http://localhost:8000/v1#NAME.")
        return EndpointReader(url, model, key_variable=key_variable, retries=2)
    if isinstance(vlm, str | os.PathLike) or hasattr(vlm, "name_or_path"):
        from mirage.readers.transformers_vlm import TransformersReader

        return TransformersReader.for_images(vlm, device=device, dtype=dtype)
    raise InputError(
        "vlm must be a transformers model or its name, an endpoint such as 'http://localhost:8000/v1#NAME', "
        f"or an instance of a subclass of mirage.Reader, not {vlm if isinstance(vlm, type) else type(vlm).__name__}."
    )


def is_endpoint(name: str) -> bool:
    return "://" in name
