"""A phone saves the moments around a photo as a video of the same name. The two are one photo."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from PIL import Image, ImageOps

from mirage.media.decode import read_image
from mirage.media.part import Part
from mirage.media.sources import suffix_of, video
from mirage.media.unreadable import UnreadableImage, regular_file

_CLIPS = ("mov", "mp4")
_LONGEST = 6.0  # seconds. Most last three
_END = 2**16  # bytes, at either end of a file, that hold its metadata
_ADDED = re.compile(r"(_hevc|\.mp|\.heic|\.jpe?g)$")  # to one of the two names, by a camera or a downloader
_IDENTIFIER = re.compile(rb"quicktime\.content\.identifier.{0,4096}?([0-9A-Fa-f]{8}-[-0-9A-Fa-f]{27})", re.DOTALL)
_MOTION_PHOTO = re.compile(rb'(?:MotionPhoto|MicroVideo)(?:="|>)1|MotionPhoto_Data')
_GRID, _LEAST_CORRELATION, _MOST_DIFFERENCE = 12, 0.8, 32  # cells a side, and for two pictures to be of one scene


def motion_clips(paths: Iterable[str], photos: Iterable[str]) -> set[str]:
    """Those of ``paths`` that are the moving half of one of ``photos``. In doubt, a video is one of its own."""
    if not (clips := [path for path in paths if suffix_of(path) in _CLIPS]):
        return set()
    named = defaultdict(list)
    for photo in photos:
        named[_stem(photo)].append(photo)
    return {clip for clip in clips if any(_is_pair(photo, clip) for photo in named.get(_stem(clip), ()))}


def _stem(path: str) -> tuple[str, str]:
    folder, name = os.path.split(path)
    return folder, _ADDED.sub("", os.path.splitext(name)[0].lower())


def _is_pair(photo: str, clip: str) -> bool:
    try:
        return _belong_together(
            photo, clip, *((one.st_size, one.st_ctime_ns) for one in map(regular_file, (photo, clip)))
        )
    except (OSError, UnreadableImage):
        return False


@lru_cache(2**16)
def _belong_together(photo: str, clip: str, *stamps: tuple[int, int]) -> bool:
    """A folder is listed for every question, so what the phone has written is tried before any decoding."""
    metadata = _ends(photo)
    if identifier := _IDENTIFIER.search(_ends(clip)):
        if identifier[1] in metadata:
            return True
        if b"Apple iOS\0" in metadata:  # its maker's note would have had it
            return False
    if not 0 < (seconds := video.length(clip)) <= _LONGEST:
        return False
    if _MOTION_PHOTO.search(metadata):
        return True
    still = read_image(photo, min_side=4 * _GRID)
    return any(_look_alike(still, video.render(Part(clip, time=at * seconds), 4 * _GRID)) for at in (0.5, 0, 0.8))


def _ends(path: str) -> bytes:
    with open(path, "rb") as file:
        head = file.read(_END)
        file.seek(max(len(head), file.seek(0, os.SEEK_END) - _END))
        return head + file.read()


def _look_alike(still: Image.Image, frame: Image.Image) -> bool:
    """The video may have another shape, by a crop or by a squeeze."""
    for one, other in ((still, frame), (ImageOps.fit(still, frame.size), frame)):
        a, b = (np.asarray(image.resize((_GRID, _GRID), Image.Resampling.BOX), float) for image in (one, other))
        difference = np.abs(a - b).mean()
        a, b = a - a.mean(axis=(0, 1)), b - b.mean(axis=(0, 1))
        correlation = (a * b).sum() / (np.linalg.norm(a) * np.linalg.norm(b) + 1)
        if difference < _MOST_DIFFERENCE and correlation > _LEAST_CORRELATION:
            return True
    return False
