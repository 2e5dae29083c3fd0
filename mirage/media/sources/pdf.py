"""A PDF's pages."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from typing import Any

from PIL import Image

from mirage.media.part import LAST_SOUND, PARTLY_READ, Part
from mirage.media.sources.pdf_file import Pdf, opened
from mirage.media.sources.pdf_text import text_of
from mirage.media.unreadable import UnreadableImage

SUFFIXES = frozenset({"pdf"})
MAX_SIDE = 4096  # pixels. A page of any size is drawn within this
_ALL_DAMAGED = "a PDF whose pages are all damaged"


def check(path: str) -> None:
    with opened(path) as pdf:
        _first_sound(pdf).close()


def tags(path: str) -> dict[str, str]:
    with opened(path) as pdf:
        found = {key.lower(): _tag(pdf.document, key) for key in ("Title", "Subject", "Keywords")}
        found["created"] = _iso_date(_tag(pdf.document, "CreationDate"))
    return {key: value for key, value in found.items() if value}


def parts(path: str) -> Iterator[Part]:
    """Without the pages that are damaged. The others keep their numbers."""
    with opened(path) as pdf:
        count = len(pdf.document)
    last = None
    for number in range(1, count + 1):
        with opened(path) as pdf:
            if (page := pdf.page(number)) is None:
                continue
            with closing(page):
                text = text_of(page)
        if last:
            yield last
        last = Part(path, page=number, text=text)
    if last is None:
        raise UnreadableImage(_ALL_DAMAGED)
    yield last if last.page == count else replace(last, text=LAST_SOUND + (last.text or PARTLY_READ))


def render(part: Part, min_side: int) -> Image.Image:
    with opened(part.path) as pdf, closing(_first_sound(pdf, part.page)) as page:
        size = page.get_size()
        with closing(page.render(scale=min(min_side / min(size), MAX_SIDE / max(size)))) as bitmap:
            return bitmap.to_pil().convert("RGB")


def _first_sound(pdf: Pdf, only: int | None = None) -> Any:
    for number in [only] if only else range(1, len(pdf.document) + 1):
        if (page := pdf.page(number)) is not None:
            return page
    raise UnreadableImage(f"a PDF whose page {only} is damaged" if only else _ALL_DAMAGED)


def _tag(document: Any, key: str) -> str:
    try:
        return str(document.get_metadata_value(key)).strip("\0 ")
    except UnicodeError:  # half of a surrogate pair
        return ""


def _iso_date(written: str) -> str:
    """On the author's clock. The standard's form is "D:20240630180500+02'00'", of which only the year is required."""
    fields = re.match(r"(?:D:)?\s*(\d{4})" + r"(?:[-:/ T]?(\d\d))?" * 5, written)
    if fields is None:
        return ""
    year, month, day, hour, minute, second = (int(field or 0) for field in fields.groups())
    try:
        return datetime(year, month or 1, day or 1, hour, minute, second).isoformat()
    except ValueError:
        return ""
