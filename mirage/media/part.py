"""One picture of a file that may hold many."""

from __future__ import annotations

from dataclasses import dataclass, field

from PIL import Image

# Marks that are stored with a page's text. Both are white space, and neither is otherwise in it.
PARTLY_READ = "\f"
"""Ends a text that may not be all that the page shows, until OCR has read the page."""
LAST_SOUND = "\v"
"""Begins the text of a page after which all are damaged. Other damaged pages show as gaps in the numbers."""


@dataclass(frozen=True)
class Part:
    path: str
    page: int | None = None
    """From 1."""
    time: float | None = None
    """Seconds into a video."""
    text: str | None = None
    """A page's own, if it has any. See the marks above."""
    pixels: Image.Image | None = field(default=None, compare=False)
    """A frame that is decoded already, since seeking to it again is slow."""
