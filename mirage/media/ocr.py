"""The text in a picture, by RapidOCR, whose models come with it."""

from __future__ import annotations

import math
import os
import unicodedata
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import regex
from PIL import Image

READ_SIDE = 1200  # of the picture's short side, which suits a page of small print
_DETECTED_SIDE = 1280  # lines are looked for in a copy that is no longer than this
_WHOLE, _TILE = 3, 2  # a picture over so many times as long as it is wide is read in tiles, of so many
_OVERLAP = 0.2  # of a tile
_MOST_TILES = 100  # past that they grow, and small print is lost
_LEAST_SIDE = 6  # pixels, under which no letter fits
_SETTINGS = {
    "Global.log_level": "critical",
    "Global.max_side_len": 4000,
    "Det.limit_type": "max",  # by default a small picture is enlarged, which finds no more
    "Det.limit_side_len": _DETECTED_SIDE,
    # Lines are read one by one at their own width. Padding them takes twice as long.
    "Rec.rec_img_shape": [3, 48, 48],
    "Rec.rec_batch_num": 1,
}
_UNKNOWN_LETTER = regex.compile(r"(?V1)[\p{L}--[\p{Latin}\p{Greek}\p{Han}\p{Hiragana}\p{Katakana}\p{Common}]]")


def installed() -> bool:
    return bool(find_spec("rapidocr") and find_spec("onnxruntime"))


def unreadable_scripts(text: str) -> list[str]:
    """The names of the scripts in ``text`` whose letters the recogniser lacks, such as "Cyrillic"."""
    names = (unicodedata.name(letter, "other").split()[0].title() for letter in _UNKNOWN_LETTER.findall(text))
    return list(dict.fromkeys("Korean" if name == "Hangul" else name for name in names))


def read_text(image: Image.Image, threads: int) -> str:
    """What stands side by side shares a line, so that a label stays with its amount."""
    found = list(_read_in_tiles(image, threads)) if min(image.size) >= _LEAST_SIDE else []
    if not found:
        return ""
    texts, boxes, tiles = zip(*found, strict=True)
    return "\n".join(_joined([(texts[at], boxes[at], tiles[at]) for at in line]) for line in _lines(np.array(boxes)))


def _read_in_tiles(image: Image.Image, threads: int) -> Iterator[tuple[str, np.ndarray, int]]:
    """Each text, with its box and the number of its tile. Where two tiles overlap, each answers for its own half."""
    short, long, axis = min(image.size), max(image.size), int(image.height > image.width)
    length = max(_TILE * short, _DETECTED_SIDE, long // _MOST_TILES)
    length = long if long <= max(_WHOLE * short, length) else length
    count = 1 + math.ceil((long - length) / (length * (1 - _OVERLAP)))
    starts = np.linspace(0, long - length, count).round().astype(int)
    borders = [-np.inf, *(starts[1:] + starts[:-1] + length) / 2, np.inf]
    for number, start in enumerate(starts.tolist()):
        tile = image.crop((0, start, short, start + length) if axis else (start, 0, start + length, short))
        tile, margin = _widened(tile)
        result = _engine(threads)(tile)
        if getattr(result, "txts", None) and getattr(result, "boxes", None) is not None:
            for text, box in zip(result.txts, result.boxes - margin + np.eye(2)[axis] * start, strict=True):
                if borders[number] <= box[:, axis].mean() < borders[number + 1]:
                    yield text, box, number


def _widened(tile: Image.Image) -> tuple[Image.Image, tuple[int, int]]:
    """A strip on more of its own background, and where it lies there. RapidOCR would round its width to nothing."""
    least = max(32, max(tile.size) // 8)
    if min(tile.size) >= least:
        return tile, (0, 0)
    size, tile = (max(tile.width, least), max(tile.height, least)), tile.convert("RGB")
    canvas = Image.new("RGB", size, tuple(np.median(np.asarray(tile), axis=(0, 1)).astype(int)))
    canvas.paste(tile, margin := ((size[0] - tile.width) // 2, (size[1] - tile.height) // 2))
    return canvas, margin


def _lines(boxes: np.ndarray) -> list[list[int]]:
    """The boxes of each line, from the left. ``boxes`` is [texts, 4 corners clockwise from the top left, x and y]."""
    along, centres = (boxes[:, 1] - boxes[:, 0]).sum(axis=0), boxes.mean(axis=1)
    levels = centres[:, 1] - centres[:, 0] * along[1] / max(along[0], 1)  # as if the scan were straight
    heights = np.linalg.norm(boxes[:, 3] - boxes[:, 0], axis=1)
    lines: list[list[int]] = []
    for box in np.argsort(levels).tolist():
        if not lines or levels[box] - levels[lines[-1]].mean() > min(heights[box], heights[lines[-1]].mean()) / 2:
            lines.append([])
        lines[-1].append(box)
    return [sorted(line, key=lambda box: centres[box, 0]) for line in lines]


def _joined(pieces: list[tuple[str, np.ndarray, int]]) -> str:
    """A line that runs from one tile into the next is spliced, at what both have read."""
    line, end, last_tile = "", -np.inf, -1
    for text, box, tile in pieces:
        left, right = box[:, 0].min(), box[:, 0].max()
        shared = round(1.2 * len(text) * (end - left) / max(right - left, 1)) if tile != last_tile and end > left else 0
        tail, head = max(0, len(line) - shared), min(shared, len(text))
        both = SequenceMatcher(None, line, text, autojunk=False).find_longest_match(tail, len(line), 0, head)
        line = line[: both.a] + text[both.b :] if both.size >= 3 else f"{line} {text}"
        end, last_tile = right, tile
    return line.strip()


@cache
def _engine(threads: int) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reports to Microsoft, from its import on
    from rapidocr import RapidOCR

    return RapidOCR(params=_SETTINGS | {"EngineConfig.onnxruntime.intra_op_num_threads": threads})
