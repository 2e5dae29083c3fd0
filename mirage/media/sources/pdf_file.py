"""Opening a PDF. That takes time in proportion to its pages, so the last few stay parsed."""

from __future__ import annotations

import atexit
import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, BinaryIO

from mirage.media.unreadable import UnreadableImage, check_not_empty, codec, reading

MAX_PAGES = 20_000
_KEPT = 3  # files
_MOST_READ = 2**24  # bytes of pages. PDFium holds all that it has read until the file is closed
_TAIL = 2**16  # bytes, within which a whole file has its end marker
_turn = threading.Lock()  # no two calls to PDFium may overlap, even on different files


class Pdf(io.RawIOBase):
    """pypdfium2's document, and the stream that it reads. The file is open only during a use, so it can be moved."""

    def __init__(self, pdfium: Any, file: BinaryIO) -> None:
        self.file, self.bytes_read = file, 0
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL))
        if b"%%EOF" not in file.read():  # PDFium would make what it can of the rest, and say nothing
            raise UnreadableImage("not a PDF, or one that is cut off")
        try:
            self.document = pdfium.PdfDocument(self)
        except pdfium.PdfiumError as error:
            if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
                raise UnreadableImage("an encrypted PDF; save a copy without its password") from error
            if error.err_code == pdfium.raw.FPDF_ERR_SUCCESS:
                raise UnreadableImage("a PDF with no pages") from error
            raise
        self.document.init_forms()  # or what was typed into a form is neither drawn nor read
        self.bytes_read, self._furthest, self.is_lost = 0, 0, False

    def page(self, number: int) -> Any:
        """From 1. None if it is damaged."""
        from pypdfium2 import PdfiumError

        went_back, self._furthest = number < self._furthest, max(number, self._furthest)
        try:
            return self.document[number - 1]
        except PdfiumError:
            self.is_lost |= went_back  # PDFium has lost its place in the tree of pages, and would give wrong ones
            return None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self.file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        self.bytes_read += len(buffer)
        return self.file.readinto(buffer)  # type: ignore[attr-defined]


_parsed: dict[tuple, Pdf] = {}  # the last used is the last


@contextmanager
def opened(path: str) -> Iterator[Pdf]:
    """No other thread uses it meanwhile."""
    pdfium = codec("pypdfium2", "PDF", "pdf")
    _close_at_exit()
    with _turn, reading("PDF"):
        check_not_empty(path)
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            key = path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            parsed = _parsed[key] = _parsed.pop(key) if key in _parsed else Pdf(pdfium, file)
            parsed.file = file
            try:
                if (pages := len(parsed.document)) > MAX_PAGES:
                    raise UnreadableImage(f"{pages:,} pages, and the limit is {MAX_PAGES:,}; split it")
                yield parsed
            finally:
                if parsed.is_lost or parsed.bytes_read > _MOST_READ:
                    _parsed.pop(key).document.close()
                _keep(_KEPT)


def _keep(files: int) -> None:
    while len(_parsed) > files:
        _parsed.pop(next(iter(_parsed))).document.close()


@cache
def _close_at_exit() -> None:
    """Once pypdfium2 is imported, so as to run before its own handler, which complains of what is still open."""
    atexit.register(_keep, 0)
