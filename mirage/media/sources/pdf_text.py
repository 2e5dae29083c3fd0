"""The text of a PDF's page, and whether the page shows more than that."""

from __future__ import annotations

import ctypes
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from mirage.media.garbled import is_garbled
from mirage.media.part import PARTLY_READ

Box = tuple[float, float, float, float]  # left, bottom, right, top

_LEAST_WORDS = 10  # fewer may be a stamp or a page number, on a scan
_GRID = 16  # cells a side
_PICTURED, _WRITTEN = 0.1, 0.3  # pictures on this share of a page are read, unless text lies on that share of them
_OUTLINE = 20  # segments, from which a path may be a letter


def text_of(page: Any) -> str | None:
    """With what was typed onto it. It ends in ``PARTLY_READ`` if OCR may find more, and is None if there is none."""
    with closing(page.get_textpage()) as layer:
        lines = _plain(layer.get_text_bounded()).splitlines()
        for (left, bottom, _, top), value in _typed(page):
            label = _plain(layer.get_text_bounded(bottom=bottom, right=left, top=top)).strip()
            # Beside its label, as an amount must be.
            if beside := [at for at, line in enumerate(lines) if label and line.strip().startswith(label)]:
                lines[beside[0]] += f" {value}"
            else:
                lines.append(value)
        if not (text := "\n".join(lines)).strip():
            return None
        is_short = len(re.findall(r"[^\W\d_]{2,8}", text)) < _LEAST_WORDS
        return text + PARTLY_READ * (is_short or is_garbled(text) or _has_bare_pictures(page, layer))


def _plain(text: str) -> str:
    """Ligatures become letters, and PDFium's mark for a hyphen at the end of a line goes."""
    return "\n".join(unicodedata.normalize("NFKC", re.sub("[\x02\ufffe]", "", text)).splitlines())


def _typed(page: Any) -> Iterator[tuple[Box, str]]:
    """The values of a form's fields, and text boxes. Neither is in the text layer."""
    from pypdfium2 import raw

    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation, box = raw.FPDFPage_GetAnnot(page, number), raw.FS_RECTF()
        try:
            is_shown = not raw.FPDFAnnot_GetFlags(annotation) & (
                raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
            )
            if is_shown and (value := _plain(_value(page.formenv, annotation)).strip()):
                raw.FPDFAnnot_GetRect(annotation, box)
                yield (box.left, box.bottom, box.right, box.top), value
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _value(form: Any, annotation: Any) -> str:
    from pypdfium2 import raw

    entry, kind = partial(_string, raw.FPDFAnnot_GetStringValue, annotation), raw.FPDFAnnot_GetSubtype(annotation)
    if kind != raw.FPDF_ANNOT_WIDGET:
        return entry(b"Contents") if kind == raw.FPDF_ANNOT_FREETEXT else ""
    field = raw.FPDFAnnot_GetFormFieldType(form, annotation) if form else -1
    if field < 0:  # merging PDFs often loses the list of fields
        return entry(b"V") if entry(b"FT") in ("Tx", "Ch") else ""
    if field in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):  # the value may be a code for what is shown
        options = range(raw.FPDFAnnot_GetOptionCount(form, annotation))
        if chosen := [option for option in options if raw.FPDFAnnot_IsOptionSelected(form, annotation, option)]:
            return ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, annotation, option) for option in chosen)
    elif field != raw.FPDF_FORMFIELD_TEXTFIELD or (
        raw.FPDFAnnot_GetFormFieldFlags(form, annotation) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
    ):
        return ""
    return _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)


def _string(get: Callable[..., int], *arguments: Any) -> str:
    """PDFium gives a string's size in bytes, and then the string."""
    size = get(*arguments, None, 0)
    get(*arguments, buffer := (ctypes.c_ushort * (size // 2))(), size)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")


def _has_bare_pictures(page: Any, layer: Any) -> bool:
    """As a scan has, under a footer or a stamp. A scan that was made searchable has text all over it."""
    bounds = page.get_bbox()
    pictured = _cells(_pictures(page), bounds)
    if pictured.mean() < _PICTURED:
        return False
    return bool(_cells(map(layer.get_rect, range(layer.count_rects())), bounds)[pictured].mean() < _WRITTEN)


def _pictures(page: Any) -> Iterator[Box]:
    """Images, and letters that were turned into outlines."""
    from pypdfium2 import raw

    for drawn in page.get_objects(filter=(raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH)):
        if drawn.type == raw.FPDF_PAGEOBJ_IMAGE or raw.FPDFPath_CountSegments(drawn) >= _OUTLINE:
            box = drawn.get_bounds()
            while drawn := drawn.container:
                box = drawn.get_matrix().on_rect(*box)
            yield box


def _cells(boxes: Iterable[Box], bounds: Box) -> np.ndarray:
    """[_GRID, _GRID]: whether any of the boxes touches each cell of the page."""
    cells, corners = np.zeros((_GRID, _GRID), bool), np.reshape(list(boxes), (-1, 2, 2))
    shares = np.nan_to_num((corners - bounds[:2]) / np.subtract(bounds[2:], bounds[:2]).clip(min=1)).clip(0, 1)
    for (left, bottom), (right, top) in (shares * _GRID).astype(int).tolist():
        cells[bottom : top + 1, left : right + 1] = True
    return cells
