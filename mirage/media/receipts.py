"""What a receipt's text says. It prints several totals, and a small reader takes the wrong one half the time."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

_AMOUNT = r"(?<![\d.,])(\d{1,3}(?:[,.]\d{3})+|\d+) ?[.,] ?(\d\d)(?![\d%]|[.,]\d)"
_TOTAL = r"t[o0]ta[l1i]|\bdue\b|payable|\bnett?\b|\bamount\b"
_FINAL = r"grand|\bnett?\b|round|due|payable|after|\binc"
_PARTIAL = r"sub|\bexc|qty|quantity|saving|discount|point|^(total )?(gst|tax|vat)\b(?!.*\binc)|^total\b\W*\d+ ?%"
_TENDERED = r"cash|tender|paid|payment|received|visa|master|card|credit|debit"
_CHANGE = r"change"
_HEADING = 500  # characters
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH, _YEAR = rf"(?P<month>{_MONTHS})[a-z]*", r"(?P<year>(?:19|20)\d\d|\d\d(?!\d\b|:))"
_DATES = (
    r"(?<![\d/.-])(?P<year>(?:19|20)\d\d)(?P<sign>[-/.])(?P<month>\d\d?)(?P=sign)(?P<day>\d\d?)",
    rf"(?<![\d/.-])(?P<day>\d\d?)(?P<sign>[-/.])(?P<either>\d\d?)(?P=sign){_YEAR}",
    rf"(?<!\d)(?P<day>\d\d?)(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*{_YEAR}",
    rf"\b{_MONTH}\.? ?(?P<day>\d\d?)(?:st|nd|rd|th)?[, ]+{_YEAR}",
)


def calls_itself_one(text: str) -> bool:
    return bool(re.search(r"\b(receipt|invoice)\b", text[:_HEADING], re.IGNORECASE))


def dates_of(texts: Sequence[str]) -> list[datetime | None]:
    """The first date on each. Where the day and the month could be swapped, they are in the order of most others."""
    readings = [_readings(text.lower()) for text in texts]
    day_first = sum((first is not None) - (second is not None) for first, second in readings) >= 0
    return [(first or second) if day_first else (second or first) for first, second in readings]


def total_of(text: str) -> Decimal | None:
    """The amount that the labels and the payment agree on best. None if no line calls any amount a total."""
    votes: dict[Decimal, float] = defaultdict(float)
    tendered, change = set(), set()
    for number, (label, amount) in enumerate(lines := _labelled(text)):
        if re.search(_CHANGE, label):
            change.add(amount)
        elif re.search(_TENDERED, label):
            tendered.add(amount)
        elif re.search(_TOTAL, label) and not re.search(_PARTIAL, label) and amount:
            # Rounding and tips come last. After the payment there is only a summary of the tax.
            late = -1 if change or tendered else number / len(lines)
            votes[amount] = max(votes[amount], 1 + bool(re.search(_FINAL, label)) + 2 * late)
    if not votes:
        return None
    paid = {given - back for given in tendered for back in change or {Decimal(0)}}
    for amount in paid & {amount for _, amount in lines if amount}:
        if change or amount in votes:
            votes[amount] += 4
    return max(votes, key=votes.__getitem__)


def _readings(text: str) -> tuple[datetime | None, datetime | None]:
    """Of the first date in it: with the day first, and with the month first."""
    for found in sorted((one for pattern in _DATES for one in re.finditer(pattern, text)), key=re.Match.start):
        year, day, either = found["year"], found["day"], found.groupdict().get("either")
        first = _date(year, either or found["month"], day)
        second = _date(year, day, either) if either else first
        if first or second:
            return first, second
    return None, None


def _date(year: str, month: str, day: str) -> datetime | None:
    with suppress(ValueError):
        number = int(month) if month.isdecimal() else _MONTHS.split("|").index(month) + 1
        return datetime.strptime(year, "%Y" if len(year) == 4 else "%y").replace(month=number, day=int(day))
    return None


def _labelled(text: str) -> list[tuple[str, Decimal]]:
    """Each line's words with its last amount. An amount that stands alone takes the words of the line above."""
    labelled, above = [], ""
    for line in text.lower().splitlines():
        amounts = re.findall(_AMOUNT, line)
        label = line if re.search("[a-z]{4}|due|net|tax|gst|vat", line) else above
        if amounts:
            labelled.append((label, Decimal("{}.{}".format(re.sub(r"\D", "", amounts[-1][0]), amounts[-1][1]))))
        above = "" if amounts else line
    return labelled
