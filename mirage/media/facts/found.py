"""What each reader of metadata yields, and the values that several formats spell alike."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

Found = Iterator[tuple[str, Any]]
"""Names and values, the best first. A name is a tag's, "position", or a kind of date that ``taken_of`` weighs."""


def rating(value: Any) -> int | None:
    """Stars. 0 is none given, and -1 a rejected photo."""
    stars = re.fullmatch(r"\s*(-1|[0-5])(\.\d*)?\s*", str(value))
    return int(stars[1]) if stars else None


def camera(make: str, model: str) -> str:
    """Most makers repeat their name in the model's."""
    brand = make.split()[:1]
    return model if not brand or brand[0].casefold() in model.casefold() else f"{brand[0]} {model}"


def keywords(text: str) -> Found:
    return (("keyword", one) for one in re.split("[;,]", text))
