"""The days that some words mean, such as "from last summer". dateparser reads each date among them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from dateutil.relativedelta import relativedelta
from rapidfuzz.distance import OSA

from mirage.errors import InputError
from mirage.plans.filters import Span, Taken
from mirage.query.numbers import first_number, is_number

ALWAYS = date.min, date.max
_DAY = timedelta(days=1)
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # first months, north of the equator

_YEAR = r"(?:19|20)\d\d"
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_SEASON = f"(?:{'|'.join(_SEASONS)})"
_NTH = r"[0-3]?\d(?:st|nd|rd|th)?"
_NUMBER = r"(?:\d{1,3}|an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)"
_UNIT = "(?:day|week|month|year)s?"
_DAY_OF_MONTH = rf"(?:(?:the )?{_NTH} (?:of )?{_MONTH}|{_MONTH}\.? {_NTH})"
_PLAINLY_A_DATE = "|".join([
    rf"{_YEAR}-[01]\d(?:-[0-3]\d)?",
    rf"(?:\d\d?[/.])?\d\d?/{_YEAR}|\d\d?\.\d\d?\.{_YEAR}",
    rf"(?:{_DAY_OF_MONTH}|{_MONTH}\.?|(?:the )?{_SEASON}),? (?:of )?{_YEAR}",
    rf"(?:{_MONTH}|{_SEASON}),? (?:of )?(?:last|this) year",
    rf"(?:the )?(?:last|past) {_NUMBER} {_UNIT}|the (?:last|past) {_UNIT}",
    rf"(?<!the )(?:last|this) (?:year|month|weekend|week|{_SEASON}|{_WEEKDAY})|last {_MONTH}",
    rf"{_NUMBER} (?:{_UNIT}|{_SEASON}s?) ago|(?:the )?(?:year|month|week|{_SEASON}) before last|yesterday",
])  # fmt: skip
_DATE = rf"(?:{_PLAINLY_A_DATE}|the (?:19|20|')?\d0'?s|{_DAY_OF_MONTH}|{_MONTH}|{_YEAR}|{_WEEKDAY}|today)\b"
_BEFORE, _AFTER, _UNTIL = ("before", "prior to", "older than"), ("after", "newer than"), ("until", "up to")
_HOW = "|".join([*_BEFORE, *_AFTER, *_UNTIL, "since", "from", "in", "during", "on", "within", "over"])
_LEAD = r"(?:, ?)?(?:\b(?:and|but) )?(?P<negated>\b(?:not|except|excluding|other than) )?(?:\b(?:taken|shot|dated) )?"
_RANGE = (
    rf"(?:(?P<between>between) |from |in |during |^)(?P<start>{_DATE})"
    rf"(?: (?:to|until|till|through|(?(between)and|to)) | ?[-\u2013] ?)(?P<end>{_DATE})"
)
_CUE = (
    rf"(?:from )?(?P<how>{_HOW}) (?:(?:the )?year |the month of )?"
    rf"|(?=(?:{_PLAINLY_A_DATE})\b)"
)
_DATES = rf"(?P<dates>{_DATE}(?:(?:,|,? or|,? and) (?:in |from )?{_DATE})*)"
_OPEN_END = r"(?P<onward> onwards?| (?:or|and) (?:later|newer))?(?P<back> (?:or|and) (?:earlier|older))?"
_PERIOD = re.compile(rf"{_LEAD}\b(?:{_RANGE}|(?:{_CUE}){_DATES})(?:'s)?{_OPEN_END}", re.IGNORECASE)
# Words that the planner has marked as a date need no preposition.
_BARE = re.compile(rf"^(?P<negated>(?:not|except|excluding|other than) )?(?:the year |of |for )?(?={_DATE})", re.I)
_ANY_TIME = re.compile(r"(?:(?:at|of|from|for|in) )?(?:(?:any|all) ?(?:time|year|date|day)s?|ever)", re.IGNORECASE)
_SEASON_ALONE = re.compile(rf"^(?:(?:in|from|during|for|over) )?(?:the )?({_SEASON})$", re.IGNORECASE)
_STEP = re.compile(
    rf"(?:(?:in|from|for|on) )?(?:the|a|one)? ?(?P<lead>(?:previous|prior|following|next) )?"
    rf"(?P<unit>year|month|week|day|{_SEASON})(?(lead)| (?:before|after|earlier|later)(?: that)?)",
    re.IGNORECASE,
)
_DAY_IN_WORDS = re.compile(rf"\b(?:(?:twenty|thirty)[- ])?[a-z]+(?:st|nd|rd|th)(?= of {_MONTH})", re.IGNORECASE)
_NUMERIC = re.compile(rf"\b(\d\d?)([/.])(\d\d?)\2({_YEAR})\b")


def find(text: str) -> Iterator[tuple[int, int]]:
    """Where each period starts and ends."""
    return (match.span() for match in _PERIOD.finditer(text))


def read(words: str, today: date | None = None, before: Taken | None = None) -> Taken | None:
    """The days that meet every period in the words. None unless all of the words were understood.

    ``before`` is the period of the question that these words follow up.
    """
    today, text = today or date.today(), " ".join(map(mended, words.split()))
    text = _DAY_IN_WORDS.sub(_in_digits, text)
    if _ANY_TIME.fullmatch(text):
        return Taken((ALWAYS,), words)
    text = _SEASON_ALONE.sub(r"this \1", text)
    if before is not None and (step := _STEP.fullmatch(text)):
        with suppress(ValueError, OverflowError):  # off the calendar's end
            return Taken(tuple(_stepped(span, step) for span in before.spans), words)
    # After "in 2019", "in March" is of that year.
    years = [last.year for _, last in (before.spans if before else ())]
    latest = min(today, date(max(years, default=today.year), 12, 31))
    text = _BARE.sub(r"\g<negated>in ", text, count=1) if not _PERIOD.fullmatch(text) else text
    if not _PERIOD.search(text) or re.search(r"\w", _PERIOD.sub("", text)):
        return None
    spans: list[Span] = []
    for reading in _day_orders(text):
        within = [(date.min, date.max)]
        for match in _PERIOD.finditer(reading):
            pairs = ((max(a[0], b[0]), min(a[1], b[1])) for a in within for b in _spans(match, today, latest))
            within = [(first, last) for first, last in pairs if first <= last]
        spans += within
    return Taken(tuple(dict.fromkeys(spans)), words, bool(re.fullmatch(r"from the \S+0'?s", text, re.IGNORECASE)))


def mended(word: str) -> str:
    """With a slip in it, "befor 2010" would mean that year."""
    is_near = (one for one in ("before", "after", "since", "until") if OSA.distance(word.lower(), one) <= 1)
    return next(is_near, word)


def _in_digits(day: re.Match[str]) -> str:
    return str(first_number(day[0], ordinals=True)) if is_number(day[0].lower()) else day[0]


def _stepped(span: Span, step: re.Match[str]) -> Span:
    unit, back = step["unit"].lower(), re.search("before|earlier|prior|previous", step[0], re.IGNORECASE)
    months = {"year": 12, "month": 1, "week": 0, "day": 0}.get(unit, 12)  # a season comes once a year
    by = relativedelta(months=months, days={"week": 7, "day": 1}.get(unit, 0)) * (-1 if back else 1)
    first, last = span
    return first if first == date.min else first + by, last if last == date.max else last + _DAY + by - _DAY


def _day_orders(text: str) -> list[str]:
    """With its numeric dates in ISO's form. 1.6.2024 is in June, but 01/02/2024 has two readings, and gets both."""
    found = list(_NUMERIC.finditer(text))
    readings: list[str] = []
    for day, month in ((1, 3), (3, 1)):
        if all(int(one[month]) <= 12 for one in found) and not (readings and all(one[2] == "." for one in found)):
            readings.append(_NUMERIC.sub(lambda one: f"{one[4]}-{one[month]:0>2}-{one[day]:0>2}", text))  # noqa: B023
    return readings or [text]


def _spans(match: re.Match[str], today: date, latest: date) -> list[Span]:
    how = (match["how"] or "").lower()
    if match["dates"]:
        spans = [_span(one, today, latest) for one in re.findall(_DATE, match["dates"], re.IGNORECASE)]
    else:  # in "from March to May 2020", the year serves both
        end = _span(match["end"], today, latest)
        start = _span(match["start"], today, latest=end[1])
        spans = [(min(start[0], end[0]), max(start[1], end[1]))]
    first, last = min(spans)[0], max(spans)[1]
    earlier, later = (date.min, first - _DAY), (last + _DAY, date.max)
    if how in _BEFORE + _AFTER:
        return [earlier if (how in _AFTER) == bool(match["negated"]) else later]
    if how in _UNTIL or match["back"]:
        return [later if match["negated"] else (date.min, last)]
    if how == "since" or match["onward"]:
        return [earlier if match["negated"] else (first, date.max)]
    if not match["negated"]:
        return spans
    edges = [date.min, *(day for one, other in sorted(spans) for day in (one - _DAY, other + _DAY)), date.max]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _span(written: str, today: date, latest: date | None = None) -> Span:
    if stretch := re.fullmatch(rf"(?:the )?(?:last|past) ({_NUMBER} {_UNIT})|the \w+ ({_UNIT})", written.lower()):
        return _parse(f"{stretch[1] or f'1 {stretch[2]}'} ago", today)[0], today
    words, latest = re.sub(r"^the |\bof |[,']", "", written.lower()), latest or today
    words = re.sub(r"(\w+) before last", r"two \1s ago", words)
    if ago := re.fullmatch(rf"({_NUMBER}) ({_SEASON})s? ago", words):
        last = _span(f"last {ago[2]}", today)[0]
        return _months(last.year + 1 - (first_number(ago[1]) or 1), last.month, 3)
    if relative := re.search("(last|this) year$", words):
        words = words[: relative.start()] + str(today.year - (relative[1] == "last"))
    if decade := re.fullmatch(r"(\d+)s", words):
        year = int(decade[1]) if len(decade[1]) == 4 else today.year - (today.year - int(decade[1])) % 100
        return _months(year, 1, 120)
    if named := re.fullmatch(rf"(last |this )?({_SEASON}|{_MONTH})( {_YEAR})?", words):
        which, name, given = named.groups()
        month, length = (_SEASONS[name], 3) if name in _SEASONS else (_parse(name, today)[0].month, 1)
        if given:
            return _months(int(given), month, length)
        recent = (_months(latest.year - back, month, length) for back in range(3))
        return next(one for one in recent if (one[1] < today if which == "last " else one[0] <= latest))
    if words.endswith("weekend"):
        saturday = today - _DAY * ((today.weekday() - 5) % 7 + 7 * (words[0] == "l" and today.weekday() >= 5))
        return saturday, saturday + _DAY
    day, unit = _parse(words, latest if re.fullmatch(_DAY_OF_MONTH, words) else today)
    if unit == "week":
        return (monday := day - _DAY * day.weekday()), monday + 6 * _DAY
    return {"year": _months(day.year, 1, 12), "month": _months(day.year, day.month, 1)}.get(unit, (day, day))


def _parse(words: str, today: date) -> tuple[date, str]:
    """A day, and the unit of time that the words meant."""
    from dateparser.date import DateDataParser  # slow to import, and most questions name no date

    settings = {"RELATIVE_BASE": datetime.combine(today, time.max), "PREFER_DATES_FROM": "past"}
    read = DateDataParser(languages=["en"], settings=settings).get_date_data(words)
    if read.date_obj is None:
        raise InputError(f'"{words}" is not a date. Write it as 2024-06-30, or as 30 June 2024.')
    return read.date_obj.date(), read.period or "day"


def _months(year: int, month: int, count: int) -> Span:
    years, after = divmod(month - 1 + count, 12)
    return date(year, month, 1), date(year + years, after + 1, 1) - _DAY
