"""Files to measure with, made from the sample photos so that nothing is downloaded."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from mirage.media.samples import sample_photos

COCO_SIZE = (640, 480)
PHONE_SIZE = (4000, 3000)
_GRAIN = 6  # levels of sensor noise, without which an enlarged photo would be far smaller and quicker than a real one


def write_jpegs(folder: Path, count: int, size: tuple[int, int] = COCO_SIZE) -> list[Path]:
    """Ten pictures in turn. A comment makes each file's bytes its own, so an index has to encode every one."""
    folder.mkdir(parents=True, exist_ok=True)
    contents = [_jpeg(photo, size) for photo in sample_photos()[:count]]
    files = [folder / f"{number:06}.jpg" for number in range(count)]
    for number, file in enumerate(files):
        content = contents[number % len(contents)]
        file.write_bytes(content[:2] + b"\xff\xfe\x00\x0a" + b"%08d" % number + content[2:])
    return files


def _jpeg(photo: Path, size: tuple[int, int]) -> bytes:
    with Image.open(photo) as image:
        pixels = np.asarray(image.convert("RGB").resize(size, Image.Resampling.BILINEAR))
    grain = np.random.default_rng(0).integers(-_GRAIN, _GRAIN + 1, (*pixels.shape[:2], 1), dtype=np.int16)
    content = io.BytesIO()
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(content, "JPEG", quality=90)
    return content.getvalue()
