"""A PDF's pages, and their text."""

from __future__ import annotations

import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from typing import Any

from PIL import Image

from mirage.media import exif
from mirage.media.part import Part
from mirage.media.unreadable import UnreadableImage, check_not_empty, codec, reading

SUFFIXES = frozenset({"pdf"})
MAX_PAGES = 20_000
MAX_SIDE = 4096  # pixels. A page of any size is drawn within this
_LEAST_WORDS = 10  # fewer are a stamp or a page number, on a scan that OCR has to read
_PAGES_PER_OPENING = 32  # PDFium keeps what it has parsed until the file is closed
_TAIL = 2**16  # bytes, within which a whole file has its end marker
_pdfium_turn = threading.Lock()  # no two calls may overlap, even on different files


def check(path: str) -> None:
    with _opened(path):
        pass


def tags(path: str) -> dict[str, str]:
    with _opened(path) as document:
        found = {key.lower(): _tag(document, key) for key in ("Title", "Subject", "Keywords")}
        found["created"] = _iso_date(_tag(document, "CreationDate"))
    return {key: value for key, value in found.items() if value}


def parts(path: str) -> Iterator[Part]:
    with _opened(path) as document:
        count = len(document)
    taken = exif.as_date(tags(path).get("created"))
    for start in range(0, count, _PAGES_PER_OPENING):
        with _opened(path) as document:
            texts = [_text(document, number) for number in range(start, min(start + _PAGES_PER_OPENING, count))]
        for page, text in enumerate(texts, start + 1):
            yield Part(path, page=page, taken=taken, text=text)


def render(part: Part, min_side: int) -> Image.Image:
    with _opened(part.path) as document:
        document.init_forms()  # or what was typed into a form is not drawn
        with closing(document[(part.page or 1) - 1]) as page:
            size = page.get_size()
            with closing(page.render(scale=min(min_side / min(size), MAX_SIDE / max(size)))) as bitmap:
                return bitmap.to_pil().convert("RGB")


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


def _text(document: Any, number: int) -> str | None:
    with closing(document[number]) as page, closing(page.get_textpage()) as layer:
        text = layer.get_text_bounded()
    # Ligatures become letters, and PDFium's mark for a hyphen at the end of a line goes.
    text = "\n".join(unicodedata.normalize("NFKC", re.sub("[\x02\ufffe]", "", text)).splitlines())
    return text if len(re.findall(r"[^\W\d_]{2,8}", text)) >= _LEAST_WORDS else None


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    pdfium = codec("pypdfium2", "PDF", "pdf")
    with _pdfium_turn, reading("PDF"):
        check_not_empty(path)
        with open(path, "rb") as file:
            file.seek(max(0, file.seek(0, 2) - _TAIL))
            if b"%%EOF" not in file.read():  # PDFium would make what it can of the rest, and say nothing
                raise UnreadableImage("not a PDF, or one that is cut off")
            try:
                document = pdfium.PdfDocument(file)
            except pdfium.PdfiumError as error:
                if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
                    raise UnreadableImage("an encrypted PDF; save a copy without its password") from error
                if error.err_code == pdfium.raw.FPDF_ERR_SUCCESS:
                    raise UnreadableImage("a PDF with no pages") from error
                raise
            with closing(document):
                if len(document) > MAX_PAGES:
                    raise UnreadableImage(f"{len(document):,} pages, and the limit is {MAX_PAGES:,}; split it")
                yield document
