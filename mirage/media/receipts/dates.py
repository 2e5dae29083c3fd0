"""The date that is printed on a receipt."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache

from babel.dates import get_month_names

from mirage.media.receipts.wording import folded

_LANGUAGES = ("id", "pt", "nl", "it", "es", "fr", "de", "en")
_YEAR = r"(?P<year>(?:19|20)\d\d|\d\d(?!\d\b|:|[.,]\d))"
_REIWA = 2018  # the year before the first of Japan's era


def dates_of(texts: Sequence[str]) -> list[datetime | None]:
    """The first date on each. Where the day and the month could be swapped, they are in the order of most others."""
    readings = [_readings(folded(text)) for text in texts]
    day_first = sum((first is not None) - (second is not None) for first, second in readings) >= 0
    return [(first or second) if day_first else (second or first) for first, second in readings]


def _readings(text: str) -> tuple[datetime | None, datetime | None]:
    """Of the first date in it: with the day first, and with the month first."""
    text = re.sub(r"令和 ?(\d\d?)", lambda era: str(_REIWA + int(era[1])), text)
    for found in sorted((one for pattern in _patterns() for one in pattern.finditer(text)), key=re.Match.start):
        year, day, either = found["year"], found["day"], found.groupdict().get("either")
        first = _date(year, either or found["month"], day)
        # Those who write dots put the day first.
        second = _date(year, day, either) if either and not (first and found["sign"] == ".") else first
        if first or second:
            return first, second
    return None, None


def _date(year: str, month: str, day: str) -> datetime | None:
    with suppress(ValueError):
        number = int(month) if month.isdecimal() else _months()[month]
        return datetime.strptime(year, "%Y" if len(year) == 4 else "%y").replace(month=number, day=int(day))
    return None


@cache
def _months() -> dict[str, int]:
    names = (get_month_names(width, locale=one) for one in _LANGUAGES for width in ("wide", "abbreviated"))
    months = {folded(name).rstrip("."): number for own in names for number, name in own.items()}
    return months | {"maerz": 3, "mrz": 3, "janner": 1}


@cache
def _patterns() -> list[re.Pattern[str]]:
    month = f"(?P<month>{'|'.join(sorted(_months(), key=len, reverse=True))})(?![a-z])"
    day = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|o|°)?"
    patterns = (
        r"(?<![\d/.-])(?P<year>(?:19|20)\d\d)(?P<sign>[-/.])(?P<month>\d\d?)(?P=sign)(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d) ?[年년] ?(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?)",
        rf"(?<![\d/.-])(?P<day>\d\d?)(?P<sign>[-/.])(?P<either>\d\d?)(?P=sign){_YEAR}",
        rf"(?<!\d){day}[-/. ]*(?:de |of )?{month}[-/., ]*(?:del? )?{_YEAR}",
        rf"\b{month}\.? ?{day}[, ]+{_YEAR}",
    )
    return [re.compile(pattern) for pattern in patterns]
