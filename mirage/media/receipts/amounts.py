"""The amounts in a text, however they are grouped and signed.

"1.250" is a number of rupiah, of dinars or of litres, so each is read by the habits of its whole document.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from decimal import Decimal
from typing import NamedTuple

from mirage.media.receipts import wording
from mirage.media.receipts.currencies import Mark, marks_in, places

_GROUPED = r"[1-9]\d{0,2}(?:[,.'\u2019`]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}|(?<![a-z#])[1-9]\d{0,2}(?: \d{3})+"
_NUMBER = re.compile(
    rf"(?<!\d)(?<!\d[.,/:])(?P<whole>{_GROUPED}|\d{{1,15}})"
    r"(?: ?(?P<point>[.,]) ?(?P<cents>\d\d)|[.,](?P<mills>\d{3})|[.,](?P<tenths>\d)|(?P<even> ?[.,/]-+))?"
    r"(?!\d|[.,/:]\d| ?%|\s?(?:kg|ml|km|pcs|点|件|年|月|日)(?![a-z]))"
)
_MINUS = re.compile(r"(?:(?:^|[\s(])[-△▲]|: +- |^- )$")
_AFTER_MINUS = re.compile(r"-(?![-\w])| ?(?:- *|CR)$")
_MOST_DIGITS = 15
_MOST_FIGURES = 50  # of one line, since each is looked at with all the rest of it


class Line(NamedTuple):
    label: str
    """Folded, and without the amount or any currency."""
    amount: Decimal
    currency: str | None
    """What stands beside the amount."""


class _Figure(NamedTuple):
    found: re.Match[str]
    mark: Mark | None
    is_negative: bool

    @property
    def has_three_places(self) -> bool:
        """For certain, as 0.750 and 1,234.500 have; or by its currency."""
        whole = self.found["whole"]
        if self.found["mills"] or re.fullmatch(r".*(?:,\d{3}\.|\.\d{3},)\d{3}", whole):
            return True
        return bool(self.mark and places(self.mark.currency) == 3 and re.search(r"[.,]\d{3}$", whole))


class Amounts(NamedTuple):
    lines: list[Line]
    """An amount that stands alone takes the words of the line above."""
    named: list[str]
    """Every mention of a currency."""


def amounts_in(text: str) -> Amounts:
    printed = re.sub("[\u2212\u2010-\u2013]", "-", unicodedata.normalize("NFKC", text)).splitlines()
    printed = [re.sub(r"(?<![A-Za-z])(Rs|Rp|Fr|kr)\.", r"\1 ", line) for line in printed]
    printed = [re.sub(r"(?<![\d.,])(\d+)€(\d\d)(?![\d.,])", r"\1,\2 €", line) for line in printed]  # 45€50
    marks = [marks_in(line) for line in printed]
    figures = [_figures(line, own) for line, own in zip(printed, marks, strict=True)]
    named = [mark.currency for own in marks for mark in own if mark.is_plain]
    # A word such as "euro" counts where it follows a number.
    after = (one.mark for own in figures for one in own if one.mark and one.mark.start >= one.found.end())
    named += [mark.currency for mark in after if mark.is_a_word]
    habits = _Habits([one for own in figures for one in own], named)
    lines: list[Line] = []
    above = ""
    for line, own, beside in zip(printed, figures, marks, strict=True):
        read = [(one, amount) for one in own if (amount := habits.amount(one, line)) is not None]
        for label, figure, amount in _labelled(line, beside, read):
            size = habits.without_quantity(figure, amount, lines)
            label = label if wording.WORDS.search(label) else above
            lines.append(Line(label, -size if figure.is_negative else size, figure.mark and figure.mark.currency))
        above = "" if read else wording.folded(_without(line, beside))
    return Amounts(lines, named)


class _Habits:
    """How one document writes its amounts."""

    def __init__(self, figures: list[_Figure], named: list[str]) -> None:
        with_cents = [one.found for one in figures if one.found["cents"]]
        points = Counter(found["point"] for found in with_cents)
        self._point = max(points, key=points.__getitem__, default=None)
        self._in_cents = {re.sub(r"\D", "", found[0]) for found in with_cents}
        self._printed = Counter(found[0] for found in (one.found for one in figures))
        usual = max(named, key=named.count, default=None)
        is_whole = usual in ("¥", "IDR") or places(usual) == 0  # rupiah have cents only on paper
        grouped = sum(bool(re.fullmatch(r"\d+\.\d00", one.found[0])) for one in figures)  # beside a time of 14.35
        self._point = None if is_whole or (self._point == "." and grouped > len(with_cents)) else self._point
        certain = [one for one in figures if one.has_three_places]
        self._has_mills = places(usual) == 3 or any(one.mark and places(one.mark.currency) == 3 for one in certain)
        self._has_mills |= bool(certain) and not with_cents and not is_whole

    def amount(self, figure: _Figure, line: str) -> Decimal | None:
        """None if it is some other number."""
        found = figure.found
        digits, decimals = re.sub(r"\D", "", found["whole"]), found["cents"] or found["mills"]
        last_group = re.search(r"([.,])\d{3}$", found["whole"])
        if len(digits) > _MOST_DIGITS or (found["mills"] and not self._has_mills):
            return None
        if found["tenths"]:  # as a spreadsheet prints it. Among amounts with cents, OCR has lost a digit
            return Decimal(f"{digits}.{found['tenths']}") if figure.mark and self._point is None else None
        if decimals or found["even"]:
            return Decimal(f"{digits}.{decimals or '00'}")
        if last_group and self._has_mills:
            return Decimal(digits).scaleb(-3)
        if figure.has_three_places or (last_group and last_group[1] == self._point):
            return None
        rest = line[found.end() :]
        if re.match(r"[ -]\d", rest) or (self._point and digits in self._in_cents):  # OCR has lost its point
            return None
        label = wording.folded(line[: found.start()])
        ends_the_line = not re.search(r"\w", rest) and not re.search(r"(?:\w-|#)$", label)
        is_a_count = digits == found["whole"] and wording.COUNTS.search(re.sub(r"\d+ ?%", "", label))
        is_code = digits != "0" and (digits.startswith("0") or len(found["whole"]) == len(digits) > 8)
        is_amount = figure.mark or (ends_the_line and not is_a_count and (self._point is None or last_group))
        return Decimal(digits) if is_amount and not is_code else None

    def without_quantity(self, figure: _Figure, amount: Decimal, before: list[Line]) -> Decimal:
        """In "Total 3 120.00" the 3 may count the items. It does if the rest is their sum, or is printed alone too."""
        quantity, _, rest = figure.found[0].partition(" ")
        if not re.fullmatch(r"[1-9]\d\d[.,]\d\d", rest) or not quantity.isdecimal():
            return amount
        if figure.mark and figure.mark.start < figure.found.start():
            return amount
        short, earlier = Decimal(rest.replace(",", ".")), [line.amount for line in before]
        if amount in earlier or amount == sum(earlier):
            return amount
        return short if self._printed[rest] or short == sum(earlier) else amount


def _figures(line: str, marks: list[Mark]) -> list[_Figure]:
    figures = []
    for found in list(_NUMBER.finditer(line))[-_MOST_FIGURES:]:
        start, end = found.span()
        before = [one for one in marks if one.end <= start and not line[one.end : start].strip(" :()-")]
        after = [one for one in marks if one.start >= end and not line[end : one.start].strip(" )-")]
        # Between two numbers, a sign is the second's.
        after = [one for one in after if not re.match(r" ?-?\d", line[one.end :]) or one.currency in ("JPY", "CNY")]
        mark = next(iter([*before[-1:], *after]), None)
        if len(before) == len(after) == 1 and not before[0].currency.isalpha():  # "$12.00 CAD"
            mark = after[0]
        lefts = [line[:start], *(line[: one.start] for one in before[-1:])]
        rights = [line[end:], *(line[one.end :] for one in after)]
        is_negative = any(map(_MINUS.search, lefts)) or any(map(_AFTER_MINUS.match, rights))
        is_negative |= any(line[one.end : start].strip() == "-" for one in before)
        is_negative |= any(one.rstrip().endswith("(") for one in lefts) and any(o.lstrip()[:1] == ")" for o in rights)
        # In Japan, a dash after ¥1,480 only keeps a digit from being added.
        if mark and mark.currency in ("¥", "JPY") and line[end : end + 1] == "-":
            is_negative = any(map(_MINUS.search, lefts))
        figures.append(_Figure(found, mark, is_negative))
    return figures


def _in_brackets(figure: _Figure, line: str) -> bool:
    before = line[: figure.found.start()]
    return before.count("(") > before.count(")") and ")" in line[figure.found.end() :]


def _labelled(line: str, marks: list[Mark], read: list[tuple[_Figure, Decimal]]) -> list[tuple[str, _Figure, Decimal]]:
    """Each run of words with the last amount before the next. In "Total 119.00 (VAT 19.00)", brackets hold an aside."""
    outside = [pair for pair in read if not _in_brackets(pair[0], line)] or read
    bare = _without(line, [*marks, *(one.mark._replace(is_plain=True) for one, _ in read if one.mark)])
    labelled: list[tuple[str, _Figure, Decimal]] = []
    start = 0
    for figure, amount in outside:
        label = wording.folded(bare[start : figure.found.start()])
        if labelled and not wording.WORDS.search(label):
            label = labelled.pop()[0]
        labelled.append((label, figure, amount))
        start = figure.found.end()
    if len(labelled) == 1 and len(outside) == len(read):  # its words may go on, as in "Total 12.00 TTC"
        return [(f"{labelled[0][0]} {wording.folded(bare[start:])}".strip(), *labelled[0][1:])]
    return labelled


def _without(line: str, marks: list[Mark]) -> str:
    for mark in marks:
        line = line[: mark.start] + " " * (mark.end - mark.start) + line[mark.end :] if mark.is_plain else line
    return line
