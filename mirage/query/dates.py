"""Taking the period out of a question, as in "dogs from last summer". dateparser reads each date that is found."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from mirage.errors import InputError

Span = tuple[date, date]  # both ends are included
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
    rf"{_NUMBER} {_UNIT} ago|yesterday",
])  # fmt: skip
_DATE = rf"(?:{_PLAINLY_A_DATE}|the (?:19|20|')?\d0'?s|{_DAY_OF_MONTH}|{_MONTH}|{_YEAR}|today)\b"
_PICTURES = "(?:photo|picture|pic|image|video|screenshot|shot)s"
_BEFORE, _AFTER, _UNTIL = ("before", "prior to", "older than"), ("after", "newer than"), ("until", "up to")
_HOW = "|".join([*_BEFORE, *_AFTER, *_UNTIL, "since", "from", "in", "during", "on", "within"])
_LEAD = r"(?:, ?)?(?:\b(?:and|but) )?(?P<negated>\b(?:not|except|excluding|other than) )?(?:\b(?:taken|shot|dated) )?"
_RANGE = (
    rf"(?:(?P<between>between)|from|in|during) (?P<start>{_DATE})"
    rf"(?: (?:to|until|till|through|(?(between)and|to)) | ?[-\u2013] ?)(?P<end>{_DATE})"
)
# A number is a year only after a preposition, or as in "my 2019 trip".
_CUE = (
    rf"(?:from )?(?P<how>{_HOW}) (?:the year )?"
    rf"|(?=(?:{_PLAINLY_A_DATE})\b)|(?<=my )(?={_YEAR} )|^(?={_YEAR} {_PICTURES})"
)
_DATES = rf"(?P<dates>{_DATE}(?:(?:,|,? or|,? and) (?:in |from )?{_DATE})*)"
_PERIOD = re.compile(rf"{_LEAD}\b(?:{_RANGE}|(?:{_CUE}){_DATES})(?:'s)?(?P<onward> onwards?)?", re.IGNORECASE)


@dataclass(frozen=True)
class Period:
    spans: tuple[Span, ...]

    def __str__(self) -> str:
        return " or ".join(map(_in_words, self.spans)) or "on no day at all"


def split_period(text: str, today: date | None = None) -> tuple[str, Period | None]:
    """The question without its dates, and the days that meet all of them."""
    today, spans = today or date.today(), [(date.min, date.max)]
    if not (found := list(_PERIOD.finditer(text))):
        return text, None
    for match in found:
        pairs = ((max(a[0], b[0]), min(a[1], b[1])) for a in spans for b in _spans(match, today))
        spans = [(first, last) for first, last in pairs if first <= last]
    rest = re.sub(r" +(?=[ ?.!,]|$)", "", _PERIOD.sub(" ", text)).strip(" ,")
    return rest, Period(tuple(spans))


def _spans(match: re.Match[str], today: date) -> list[Span]:
    how = (match["how"] or "").lower()
    if match["dates"]:
        spans = [_span(one, today) for one in re.findall(_DATE, match["dates"], re.IGNORECASE)]
    else:  # in "from March to May 2020", the year serves both
        end = _span(match["end"], today)
        start = _span(match["start"], today, latest=end[1])
        spans = [(min(start[0], end[0]), max(start[1], end[1]))]
    first, last = min(spans)[0], max(spans)[1]
    earlier, later = (date.min, first - _DAY), (last + _DAY, date.max)
    if how in _BEFORE + _AFTER:
        return [earlier if (how in _AFTER) == bool(match["negated"]) else later]
    if how in _UNTIL:
        return [later if match["negated"] else (date.min, last)]
    if how == "since" or match["onward"]:
        return [earlier if match["negated"] else (first, date.max)]
    if not match["negated"]:
        return spans
    edges = [date.min, *(day for one, other in sorted(spans) for day in (one - _DAY, other + _DAY)), date.max]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _span(written: str, today: date, latest: date | None = None) -> Span:
    """What has no year is the last of its kind to begin by ``latest``, or by today."""
    if stretch := re.fullmatch(rf"(?:the )?(?:last|past) ({_NUMBER} {_UNIT})|the \w+ ({_UNIT})", written.lower()):
        return _parse(f"{stretch[1] or f'1 {stretch[2]}'} ago", today)[0], today
    words, latest = re.sub(r"^the |\bof |[,']", "", written.lower()), latest or today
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


def _in_words(span: Span) -> str:
    first, last = span
    if first == date.min or last == date.max:
        return f"up to {last}" if first == date.min else f"from {first} on"
    return f"on {first}" if first == last else f"from {first} to {last}"
