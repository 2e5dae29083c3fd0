"""The members of the categories that a summary can cover, such as "sports"."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Category(NamedTuple):
    names: tuple[str, ...]
    members: tuple[str, ...]


@cache
def categories() -> tuple[Category, ...]:
    """The first is of everything."""
    text = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8")
    entries = re.findall(r"(?m)^(\w.*?):(.*(?:\n +.*)*)", text)
    return tuple(Category(*(tuple(re.split(r",\s+", part.strip())) for part in entry)) for entry in entries)
