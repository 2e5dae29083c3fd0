"""A video's clock, as a player runs it: from 0, and straight through the joins of a file that is several clips."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

_JOINABLE = ("mpegts", "mpeg")  # these can be put end to end, and have no header that says how long they are
_BACK, _AHEAD = 0.1, 10.0  # seconds by which the clock must jump at a join, as for FFmpeg's own programs


class KeyFrame(NamedTuple):
    time: float
    position: int
    """In bytes."""
    shift: int
    """What is added to the timestamps of its clip."""


def may_be_joined(container: Any) -> bool:
    return container.format.name in _JOINABLE


def start_of(stream: Any) -> float:
    return float((stream.start_time or 0) * stream.time_base)


def stated_length(container: Any, stream: Any) -> float:
    """In seconds, and never too long. For a file that starts late, some writers state when it ends."""
    stated, start = (container.duration or 0) / 1e6, max(0, start_of(stream))
    return stated - start if stated > start else stated


def frames(container: Any, stream: Any, shift: int = 0) -> Iterator[tuple[float, Any]]:
    """Each with its seconds from the start. As in a player, a packet that cannot be decoded is passed over."""
    start, step = start_of(stream), 1 / float(stream.guessed_rate or 25)
    time = -step
    for packet, _ in _packets(container, stream, shift):
        try:
            decoded = packet.decode()
        except ValueError:  # PyAV's InvalidDataError
            continue
        for frame in decoded:
            time = time + step if frame.time is None else frame.time - start
            yield max(0.0, time), frame


def key_frames(container: Any, stream: Any) -> list[KeyFrame]:
    """Reads the whole file, and decodes none of it."""
    return [
        KeyFrame(float(packet.pts * stream.time_base) - start_of(stream), packet.pos, shift)
        for packet, shift in _packets(container, stream, 0)
        if packet.is_keyframe and packet.pts is not None and packet.pos is not None
    ]


def _packets(container: Any, stream: Any, shift: int) -> Iterator[tuple[Any, int]]:
    joinable, due = may_be_joined(container), None
    for packet in container.demux(stream):
        if joinable and packet.dts is not None:
            if due is not None and not -_BACK <= (packet.dts + shift - due) * stream.time_base <= _AHEAD:
                shift = due - packet.dts
            packet.dts += shift
            due = packet.dts + (packet.duration or 0)
            if packet.pts is not None:  # FFmpeg may have guessed it from the next packet, which is of another clip
                is_sound = 0 <= (packet.pts + shift - packet.dts) * stream.time_base <= _AHEAD
                packet.pts = packet.pts + shift if is_sound else due
        yield packet, shift
