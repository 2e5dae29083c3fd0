"""The text in a picture, by RapidOCR, whose models come with it."""

from __future__ import annotations

import os
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from PIL import Image

READ_SIDE = 1200  # of the picture's short side, which suits a page of small print
_MAX_SIDE = 4000  # so that a long receipt or screenshot keeps its width
_SETTINGS = {
    "Global.log_level": "critical",
    "Global.max_side_len": _MAX_SIDE,
    "Det.limit_type": "max",  # by default a small picture is enlarged, which finds no more
    "Det.limit_side_len": 1280,
    # Lines are read one by one at their own width. Padding them takes twice as long.
    "Rec.rec_img_shape": [3, 48, 48],
    "Rec.rec_batch_num": 1,
}


def installed() -> bool:
    return bool(find_spec("rapidocr") and find_spec("onnxruntime"))


def read_text(image: Image.Image, threads: int) -> str:
    """What stands side by side shares a line, so that a label stays with its amount."""
    result = _engine(threads)(image)
    texts, boxes = getattr(result, "txts", None), getattr(result, "boxes", None)
    return "" if not texts or boxes is None else "\n".join(_lines(texts, np.asarray(boxes)))


def _lines(texts: tuple[str, ...], boxes: np.ndarray) -> list[str]:
    """``boxes`` is [texts, 4 corners clockwise from the top left, x and y]."""
    along, centres = (boxes[:, 1] - boxes[:, 0]).sum(axis=0), boxes.mean(axis=1)
    levels = centres[:, 1] - centres[:, 0] * along[1] / max(along[0], 1)  # as if the scan were straight
    heights = np.linalg.norm(boxes[:, 3] - boxes[:, 0], axis=1)
    lines: list[list[int]] = []
    for box in np.argsort(levels).tolist():
        if not lines or levels[box] - levels[lines[-1]].mean() > min(heights[box], heights[lines[-1]].mean()) / 2:
            lines.append([])
        lines[-1].append(box)
    return [" ".join(texts[box] for box in sorted(line, key=lambda box: centres[box, 0])) for line in lines]


@cache
def _engine(threads: int) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reports to Microsoft, from its import on
    from rapidocr import RapidOCR

    return RapidOCR(params=_SETTINGS | {"EngineConfig.onnxruntime.intra_op_num_threads": threads})
