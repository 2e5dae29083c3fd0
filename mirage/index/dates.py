"""The ends of a date filter."""

import calendar
import re
from datetime import date, datetime, time

from mirage.errors import InputError

When = str | date | datetime


def period(since: When | None, until: When | None) -> tuple[datetime, datetime]:
    first = datetime.min if since is None else _span(since)[0]
    last = datetime.max if until is None else _span(until)[1]
    if first > last:
        raise InputError(f"since ({since}) is later than until ({until}). Swap them.")
    return first, last


def _span(when: When) -> tuple[datetime, datetime]:
    """The first and last instants of a year, a month, a day or a moment, on the camera's clock."""
    if isinstance(when, datetime):
        return when.replace(tzinfo=None), when.replace(tzinfo=None)
    text = str(when).strip()
    try:
        parts = re.fullmatch(r"(\d{4})(?:[-/:.](\d\d?)(?:[-/:.](\d\d?))?|(\d\d)(\d\d))?", text)
        if parts is None:
            return _span(datetime.fromisoformat(text))
        year, month, day = parts[1], parts[2] or parts[4], parts[3] or parts[5]
        first = date(int(year), int(month or 1), int(day or 1))
        last_month = int(month or 12)
        last = date(first.year, last_month, int(day or calendar.monthrange(first.year, last_month)[1]))
    except ValueError:
        raise InputError(f"{when!r} is not a date. Write the year first: 2024, 2024-06 or 2024-06-30.") from None
    return datetime.combine(first, time.min), datetime.combine(last, time.max)
