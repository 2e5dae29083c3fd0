"""A video's distinct frames."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from PIL import Image

from mirage.media import exif
from mirage.media.part import Part
from mirage.media.unreadable import UnreadableImage, check_not_empty, codec, reading

SUFFIXES = frozenset(("mp4", "mov", "m4v", "avi", "mkv", "mts", "m2ts", "mpg", "mpeg", "3gp", "webm", "wmv"))
MAX_HOURS = 12
MAX_PIXELS = 8192 * 4608
# Listed, because FFmpeg would follow a playlist named .mp4 to other files, or onto the network.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,asf"
_STEP = 1.0  # seconds between the frames that are looked at
_GRID, _CHANGED = 48, 16  # cells a side, and the levels by which one must differ from the last kept frame's
_CUT, _MOTION, _DRIFT = 0.4, 0.02, 0.002  # the shares of changed cells that keep a frame after one step, two, and ten
_KEPT_SIDE = 448  # enough for an encoder
_LAST_SECONDS = 10
_SHORTFALL = 3.0  # seconds by which a file may end before its header says


def check(path: str) -> None:
    """Reads the last packets too, or a file that is cut off would be encoded up to there at every update."""
    with _opened(path) as (container, stream):
        length, start = _length(container), _start(stream)
        with suppress(Exception):  # then all of it is read
            container.seek(int((start + max(0, length - _LAST_SECONDS)) / stream.time_base), stream=stream)
        if (end := _end(container, start)) == 0:  # the seek may have led past the end of a file that is cut off
            container.seek(0)
            end = _end(container, start)
        if 0 < end < length - max(start, 0) - min(_SHORTFALL, 0.5 + length / 10):
            raise UnreadableImage(f"a video that is cut off, after {end:.0f} of its {length:.0f} seconds")


def tags(path: str) -> dict[str, str]:
    """Under FFmpeg's keys. Where both have a key, the container's counts, and not the stream's."""
    with _opened(path) as (container, stream):
        return {**stream.metadata, **container.metadata}


def parts(path: str) -> Iterator[Part]:
    check(path)
    with _opened(path) as (container, stream):
        began, kept, kept_at, due = _began(container), None, 0.0, 0.0
        for time, frame in _frames(container, stream):
            if time < due:
                continue
            due = (time // _STEP + 1) * _STEP
            cells = frame.to_ndarray(width=_GRID, height=_GRID, format="rgb24", interpolation="AREA").astype(int)
            steps = round((time - kept_at) / _STEP)
            needed = _CUT if steps < 2 else _MOTION if steps < 10 else _DRIFT
            if kept is None or (abs(cells - kept).max(axis=2) > _CHANGED).mean() > needed:
                kept, kept_at = cells, time
                taken = began and began + timedelta(seconds=int(time))
                yield Part(path, time=round(time, 3), taken=taken, pixels=_picture(frame, stream, _KEPT_SIDE))
        if kept is None:
            raise UnreadableImage("a video with no frames")


def render(part: Part, min_side: int) -> Image.Image:
    wanted = (part.time or 0) - 0.001  # it was rounded
    # A file with no index of its key frames may seek past the time, so the next try starts earlier.
    for early in (0, 15, wanted):
        with _opened(part.path) as (container, stream):
            if sought := wanted > early:
                container.seek(int((wanted - early) / stream.time_base) + (stream.start_time or 0), stream=stream)
            for number, (time, frame) in enumerate(_frames(container, stream)):
                if sought and not number and time > wanted + 0.002:
                    break
                if time >= wanted:
                    return _picture(frame, stream, min_side)
    raise UnreadableImage("a video that lacks this frame")


def _frames(container: Any, stream: Any) -> Iterator[tuple[float, Any]]:
    """Each with its seconds from the start. As in a player, a packet that cannot be decoded is passed over."""
    start, step = _start(stream), 1 / float(stream.guessed_rate or 25)
    time = -step
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except ValueError:  # PyAV's InvalidDataError
            continue
        for frame in frames:
            if (time := time + step if frame.time is None else frame.time - start) > MAX_HOURS * 3600:
                raise _too_long()
            yield max(0.0, time), frame


def _start(stream: Any) -> float:
    return float((stream.start_time or 0) * stream.time_base)


def _end(container: Any, start: float) -> float:
    """Of the packets that are left, in any stream, since the sound may outlast the picture."""
    packets = (packet for packet in container.demux() if packet.size)
    ends = (((one.pts or one.dts or 0) + (one.duration or 0)) * one.time_base - start for one in packets)
    return float(max(ends, default=0))


def _picture(frame: Any, stream: Any, min_side: int) -> Image.Image:
    width, height = frame.width * float(stream.sample_aspect_ratio or 1), frame.height  # pixels need not be square
    scale = min(1.0, min_side / min(width, height))
    image = frame.to_image(
        width=max(1, round(width * scale)), height=max(1, round(height * scale)), interpolation="AREA"
    )
    return image.rotate(frame.rotation, expand=True)  # a phone that was held upright


def _began(container: Any) -> datetime | None:
    """Apple's tag is on the camera's clock. The other is in UTC, or at the epoch if the clock was never set."""
    tags = container.metadata
    date = exif.as_date(tags.get("com.apple.quicktime.creationdate") or tags.get("creation_time"))
    return date if date and date.year > 1970 else None


def _length(container: Any) -> float:
    return (container.duration or 0) / 1e6


def _too_long() -> UnreadableImage:
    return UnreadableImage(f"a video longer than the limit of {MAX_HOURS} hours; split it")


@contextmanager
def _opened(path: str) -> Iterator[tuple[Any, Any]]:
    av = codec("av", "Video", "video")
    with reading("video"):
        check_not_empty(path)
        with (
            open(path, "rb") as file,
            av.open(file, container_options={"format_whitelist": _CONTAINERS}, metadata_errors="replace") as container,
        ):
            if (stream := container.streams.best("video")) is None:
                raise UnreadableImage("a file with no video in it")
            if _length(container) > MAX_HOURS * 3600:
                raise _too_long()
            if stream.width * stream.height > MAX_PIXELS:
                raise UnreadableImage(f"a video of {stream.width} x {stream.height}, and the limit is 8K")
            stream.thread_type = "AUTO"
            yield container, stream
