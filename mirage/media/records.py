"""A developer's records: an image with an id and any fields, given as mappings or as a Hugging Face data set."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import numpy as np
from PIL import Image
from pydantic_core import PydanticSerializationError, to_jsonable_python

from mirage.errors import InputError

MAX_FIELD_BYTES = 2**16  # of one record's fields, as JSON
Id = str | int


@dataclass(frozen=True)
class Record:
    image: str | bytes | Image.Image | np.ndarray
    """A string is an absolute path."""
    id: Id
    fields: str
    """As JSON, with the id."""
    is_numbered: bool
    """Whether it came with no id, and so goes by its place in the input."""

    @classmethod
    def of(cls, given: Mapping[Any, Any], image: Any, position: int) -> Record:
        """``image`` is its own, once that has been checked."""
        if wrong := [name for name in given if not isinstance(name, str)]:
            raise InputError(f"Record {position} has a field named {wrong[0]!r}. A field's name must be text.")
        own = position if given.get("id") is None else checked_id(given["id"], f"Record {position}'s id")
        values = {name: as_json(value, name, position) for name, value in given.items() if name not in ("image", "id")}
        if len(fields := json.dumps({"id": own} | values)) > MAX_FIELD_BYTES:
            largest = max(values, key=lambda name: len(json.dumps(values[name])), default="id")
            raise InputError(f"Record {position} has over {MAX_FIELD_BYTES:,} bytes of fields. Leave out {largest!r}.")
        return cls(image, own, fields, given.get("id") is None)


def checked_id(value: object, what: str) -> Id:
    if isinstance(value, bool) or not isinstance(value, str | int | np.integer | UUID) or value == "":
        raise InputError(f"{what} is {value!r}. An id is text or a whole number.")
    return int(value) if isinstance(value, int | np.integer) else str(value)


def as_json(value: Any, name: str, position: int | None = None) -> Any:
    """A date, a Decimal, a UUID or a path becomes text, and NaN becomes None."""
    try:
        return to_jsonable_python(value, inf_nan_mode="null", fallback=lambda array: array.tolist())
    except (AttributeError, PydanticSerializationError, ValueError):
        whose = "The filter" if position is None else f"Record {position}'s field"
        raise InputError(
            f"{whose} {name!r} holds a {type(value).__name__} that JSON cannot. Give text, numbers, dates or lists of "
            "them, or leave it out."
        ) from None


def is_a_data_set(images: object) -> bool:
    """Without importing ``datasets``, which only its users have."""
    return hasattr(images, "cast_column") and hasattr(images, "features")


def rows_of(data_set: Any) -> Iterator[dict[str, Any]]:
    """With its image column as "image", undecoded, so that a damaged one is skipped like any other."""
    data_set, features = data_set.with_format(None), data_set.features or {}
    pictures = [name for name, feature in features.items() if type(feature).__name__ == "Image"]
    if not pictures:
        yield from data_set
        return
    if len(pictures) > 1 and "image" not in pictures:
        raise InputError(f"The data set has several image columns, {pictures}. Rename the one to index to 'image'.")
    column = "image" if "image" in pictures else pictures[0]
    feature, others = features[column], [name for name in pictures if name != column]
    for row in data_set.cast_column(column, type(feature)(decode=False)).remove_columns(others):
        held = row.pop(column) or {"bytes": b"", "path": None}
        is_remote = held["bytes"] is None and ("://" in held["path"] and not os.path.exists(held["path"]))
        image = (
            type(feature)().decode_example(held)
            if is_remote
            else held["path"]
            if held["bytes"] is None
            else held["bytes"]
        )
        yield row | {"image": image}
