"""A video's distinct frames."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image

from mirage.media import tone
from mirage.media.part import Part
from mirage.media.sources import timeline
from mirage.media.unreadable import UnreadableImage, check_not_empty, codec, reading

SUFFIXES = frozenset(("mp4", "mov", "m4v", "avi", "mkv", "mts", "m2ts", "mpg", "mpeg", "3gp", "webm", "wmv"))
MAX_HOURS = 12
MAX_PIXELS = 8192 * 4608
# Listed, because FFmpeg would follow a playlist named .mp4 to other files, or onto the network.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,asf"
_STILLS = ("mjpeg", "png", "bmp", "gif", "webp")
_BT709 = 1  # FFmpeg's number for these primaries
_OPTIONS = {"format_whitelist": _CONTAINERS, "export_xmp": "1"}
_STEP = 1.0  # seconds between the frames that are looked at
_GRID, _CHANGED = 48, 16  # cells a side, and the levels by which one must differ from the last kept frame's
_CUT, _MOTION, _DRIFT = 0.4, 0.02, 0.002  # the shares of changed cells that keep a frame after one step, two, and ten
_KEPT_SIDE = 448  # enough for an encoder
_LAST_SECONDS = 10
_SHORTFALL = 3.0  # seconds by which a file may end before its header says


def check(path: str) -> None:
    """Reads the last packets too, or a file that is cut off would be encoded up to there at every update."""
    if (seconds := length(path)) > MAX_HOURS * 3600:
        raise _too_long()
    with _opened(path) as (container, stream):
        if container.streams.audio and stream.codec_context.name in _STILLS:
            packets = (packet for packet in container.demux(stream) if packet.size)
            if len(list(islice(packets, 2))) < 2:  # a cover that is not marked as one
                raise _no_video()
        if timeline.may_be_joined(container):
            return
        start = timeline.start_of(stream)
        with suppress(Exception):  # then all of it is read
            container.seek(int((start + max(0, seconds - _LAST_SECONDS)) / stream.time_base), stream=stream)
        if (end := _end(container, start)) == 0:  # the seek may have led past the end of a file that is cut off
            container.seek(0)
            end = _end(container, start)
        if 0 < end < seconds - min(_SHORTFALL, 0.5 + seconds / 10):
            raise UnreadableImage(f"a video that is cut off, after {end:.0f} of its {seconds:.0f} seconds")


def length(path: str) -> float:
    """In seconds, as the file states it, or 0. Joined clips may seem to last a day, and are then measured."""
    with _opened(path) as (container, stream):
        stated = timeline.stated_length(container, stream)
        if stated <= MAX_HOURS * 3600 or not timeline.may_be_joined(container):
            return stated
        return max((key.time for key in timeline.key_frames(container, stream)), default=0)


def tags(path: str) -> dict[str, str]:
    """Under FFmpeg's keys. Where both have a key, the container's counts, and not the stream's."""
    with _opened(path) as (container, stream):
        return {**stream.metadata, **container.metadata}


def parts(path: str) -> Iterator[Part]:
    check(path)
    with _opened(path) as (container, stream):
        kept, kept_at, due = None, 0.0, 0.0
        for time, frame in timeline.frames(container, stream):
            if time > MAX_HOURS * 3600:
                raise _too_long()
            if time < due:
                continue
            due = (time // _STEP + 1) * _STEP
            cells = _scaled(frame, _GRID, _GRID).to_ndarray().astype(int)
            steps = round((time - kept_at) / _STEP)
            needed = _CUT if steps < 2 else _MOTION if steps < 10 else _DRIFT
            if kept is None or (abs(cells - kept).max(axis=2) > _CHANGED).mean() > needed:
                kept, kept_at = cells, time
                yield Part(path, time=round(time, 3), pixels=_picture(frame, stream, _KEPT_SIDE))
        if kept is None:
            raise UnreadableImage("a video with no frames")


def render(part: Part, min_side: int) -> Image.Image:
    wanted = (part.time or 0) - 0.001  # it was rounded
    # A file with no index of its key frames may seek past the time, so the next try starts earlier.
    for early in (0, 15, wanted):
        with _opened(part.path) as (container, stream):
            shift = _seek(part.path, container, stream, wanted - early) if (sought := wanted > early) else 0
            for number, (time, frame) in enumerate(timeline.frames(container, stream, shift)):
                if sought and not number and time > wanted + 0.002:
                    break
                if time >= wanted:
                    return _picture(frame, stream, min_side)
    raise UnreadableImage("a video that lacks this frame")


def _seek(path: str, container: Any, stream: Any, time: float) -> int:
    """To the key frame before ``time``. Returns the shift of its clip."""
    if not timeline.may_be_joined(container):
        container.seek(int(time / stream.time_base) + (stream.start_time or 0), stream=stream)
        return 0
    status = os.stat(path)
    if not (earlier := [key for key in _key_frames(path, status.st_size, status.st_mtime_ns) if key.time <= time]):
        return 0
    container.seek(earlier[-1].position, unsupported_byte_offset=True)
    return earlier[-1].shift


@lru_cache(64)
def _key_frames(path: str, *stamp: int) -> list[timeline.KeyFrame]:
    with _opened(path) as (container, stream):
        return timeline.key_frames(container, stream)


def _end(container: Any, start: float) -> float:
    """Of the packets that are left, in any stream, since the sound may outlast the picture."""
    packets = (packet for packet in container.demux() if packet.size)
    ends = (((one.pts or one.dts or 0) + (one.duration or 0)) * one.time_base - start for one in packets)
    return float(max(ends, default=0))


def _picture(frame: Any, stream: Any, min_side: int) -> Image.Image:
    width, height = frame.width * float(stream.sample_aspect_ratio or 1), frame.height  # pixels need not be square
    scale = min(1.0, min_side / min(width, height))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    if (transfer := stream.codec_context.color_trc) in (tone.PQ, tone.HLG):
        signal = _scaled(frame, *size, "rgb48le").to_ndarray() / np.float32(65535)
        image = Image.fromarray(tone.tone_mapped(signal, transfer, wide=stream.codec_context.color_primaries != _BT709))
    else:
        image = _scaled(frame, *size).to_image()
    return image.rotate(frame.rotation, expand=True)  # a phone that was held upright


def _scaled(frame: Any, width: int, height: int, format: str = "rgb24") -> Any:
    """By a scaler of its own. The one that PyAV keeps for each thread hangs a forked process, such as a loader's."""
    from av.video.reformatter import VideoReformatter

    return VideoReformatter().reformat(frame, width, height, format, interpolation="AREA")


def _no_video() -> UnreadableImage:
    return UnreadableImage("a file with no video in it")


def _too_long() -> UnreadableImage:
    return UnreadableImage(f"a video longer than the limit of {MAX_HOURS} hours; split it")


@contextmanager
def _opened(path: str) -> Iterator[tuple[Any, Any]]:
    av = codec("av", "Video", "video")
    with reading("video"):
        check_not_empty(path)
        with (
            open(path, "rb") as file,
            av.open(file, container_options=_OPTIONS, metadata_errors="replace") as container,
        ):
            streams = [container.streams.best("video"), *container.streams.video]
            moving = (one for one in streams if one and not one.disposition & av.stream.Disposition.attached_pic)
            if (stream := next(moving, None)) is None:
                raise _no_video()
            if stream.width * stream.height > MAX_PIXELS:
                raise UnreadableImage(f"a video of {stream.width} x {stream.height}, and the limit is 8K")
            stream.thread_type = "AUTO"
            yield container, stream
