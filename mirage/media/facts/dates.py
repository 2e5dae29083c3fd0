"""Which of a file's dates is the day that it was taken, and what the local clock showed."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from mirage.media.places import Position

_FIRST_PHOTO = 1826
_NEVER_SET = {date(1904, 1, 1), date(1969, 12, 31), date(1970, 1, 1), date(1980, 1, 1)}  # where clocks start
_ZONES = timedelta(hours=15)  # by which a local clock may differ from UTC, with an hour for a video's length
_WRITTEN = re.compile(r"\s*(\d{4})(?:\D(\d\d?)(?:\D(\d\d?)(?:\D(\d\d?)\D(\d\d)(?::(\d\d))?)?)?)?(?!\d)")
_IN_A_NAME = re.compile(
    r"(?<![0-9])(?P<day>(?:19|20)\d\d(?P<sign>[-_.]?)\d\d(?P=sign)\d\d)"
    r"(?:(?:[-_ T]| at )?(?P<time>\d\d?[-_.:]\d\d[-_.:]\d\d|\d{6})(?:\d{3})?(?:\s?(?P<half>[AP]M))?)?(?![0-9])"
)
_UUID = re.compile(r"(?i)[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-|[0-9a-f]{24}")


def as_date(value: object) -> datetime | None:
    """The standard says "2024:06:30 18:05:00". Software also writes dashes, a "T", a zone, or only a year."""
    text = value.decode("ascii", "ignore") if isinstance(value, bytes) else str(value)
    if (parts := _WRITTEN.match(text)) is None:
        return None
    year, month, day, hour, minute, second = (int(part or at in (1, 2)) for at, part in enumerate(parts.groups()))
    try:
        taken = datetime(year, month, day, hour, minute, second)
    except ValueError:  # cameras whose clock was never set write zeros
        return None
    return taken if _FIRST_PHOTO <= year <= date.today().year + 1 and taken.date() not in _NEVER_SET else None


def taken_of(dates: Mapping[str, Sequence[datetime]], name: str, position: Position | None) -> datetime | None:
    """Of the ``dates``, "taken", "digitised" and "edited" are on a local clock, and the others in UTC.

    "chosen" is a photo service's, which its user may have corrected, and "uploaded" the day that it got the file.
    "recorded" is a phone's or a satellite's. "unsure" should be in UTC, but many cameras write their own clock there.
    """
    first = {kind: each[0] for kind, each in dates.items() if each}
    if "digitised" in first:
        first.setdefault("taken", first["digitised"])
    named, is_utc = _in_name(name), name.startswith("PXL_")  # a Pixel's names are
    if named and is_utc:
        first, named = {"recorded": named} | first, None
    if chosen := first.get("chosen"):
        near = (one for one in (first.get("taken"), named) if one and abs(one - chosen) < _ZONES + _span(one))
        return next(near, None) or _local(chosen, position)
    if "taken" in first:
        return first["taken"]
    if utc := first.get("recorded") or first.get("unsure"):
        local = _local(utc, position) if position or "recorded" in first else utc
        # A name with no time says only that the day is another: the file was sent on, or encoded again.
        return named if named and (not _span(named) or named.date() != local.date()) else local
    return named or first.get("edited") or (first.get("uploaded") and _local(first["uploaded"], position))


def _span(moment: datetime) -> timedelta:
    """A day, if it has no time."""
    return timedelta(days=moment.time() == time.min)


def _local(utc: datetime, position: Position | None) -> datetime:
    """With no position, this machine's zone is the best guess."""
    with suppress(KeyError, OSError, ValueError):  # a zone newer than the system's, or a date before Windows' first
        return utc.replace(tzinfo=UTC).astimezone(position and ZoneInfo(position.zone)).replace(tzinfo=None)
    return utc


def _in_name(name: str) -> datetime | None:
    for found in () if _UUID.search(name) else _IN_A_NAME.finditer(name):
        day, clock = re.sub(r"\D", "", found["day"]), re.sub(r"\D", "", found["time"] or "").zfill(6)
        hour = int(clock[:2]) % 12 + 12 * (found["half"] == "PM") if found["half"] else int(clock[:2])
        written = f"{day[:4]}:{day[4:6]}:{day[6:]}"
        if taken := as_date(f"{written} {hour}:{clock[2:4]}:{clock[4:]}") or as_date(written):
            return taken
    return None
