"""One picture of a file that may hold many."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from PIL import Image


@dataclass(frozen=True)
class Part:
    path: str
    page: int | None = None
    """From 1."""
    time: float | None = None
    """Seconds into a video."""
    taken: datetime | None = None
    text: str | None = None
    """A page's own, if it has any."""
    pixels: Image.Image | None = field(default=None, compare=False)
    """A frame that is decoded already, since seeking to it again is slow."""
