"""One receipt, invoice or credit note, as its text tells it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from mirage.media.receipts import currencies, wording
from mirage.media.receipts.amounts import Amounts, Line, amounts_in
from mirage.media.receipts.totals import Role, role_of, total_line

_HEADING = 500  # characters
_TITLE_WORDS = 9  # a longer line only speaks of a credit note


@dataclass(frozen=True)
class Receipt:
    """Each fact is worked out when it is first asked for. Any text may be taken for one, as may a single page."""

    text: str

    @cached_property
    def calls_itself_one(self) -> bool:
        return bool(wording.TITLE.search(self._heading)) or self.is_headed_as_a_refund

    @cached_property
    def total(self) -> Decimal | None:
        """After tax, and below 0 for a refund. None if it cannot be told."""
        if (line := self._total_line) is None:
            return None
        same = [one for one in self.lines if abs(one.amount) == abs(line.amount)]
        is_refund = any(wording.REFUNDED.search(one.label) for one in same)
        # An exchange is headed as a return too, and may leave something to pay.
        signs = {one.amount > 0 for one in self.lines if role_of(one.label) is Role.OTHER}
        is_refund |= self._is_a_credit_note or (self.is_headed_as_a_refund and len(signs) < 2)
        return -abs(line.amount) if is_refund else line.amount

    @cached_property
    def currency(self) -> str | None:
        """The one beside the total, or else the one that is named most."""
        line, named = self._total_line, self._amounts.named
        beside = (one.currency for one in self.lines if line and abs(one.amount) == abs(line.amount))
        currency = (
            (line and line.currency) or next(filter(None, beside), None) or max(named, key=named.count, default=None)
        )
        return currency and currencies.narrowed(currency, named, self.text)

    @cached_property
    def issuer(self) -> str:
        """The letters of its first line that is no title."""
        lines = (line for line in self._heading.splitlines() if not wording.PAGE.search(line))
        names = (re.sub(r"[\W\d]", "", line) for line in lines if not wording.TITLE.match(line.removeprefix("tax ")))
        return next(filter(None, names), "")

    @cached_property
    def numbers(self) -> frozenset[str]:
        """What it is numbered, and any invoice that it refers to."""
        found = (one["number"].rstrip(".") for one in wording.NUMBER.finditer(self._heading))
        return frozenset(one for one in found if not re.fullmatch(r"\d+([-/.])\d\d?\1\d+|\d+\.\d\d", one))

    @cached_property
    def page_number(self) -> int | None:
        found = wording.PAGE.search(wording.folded(self.text))
        return found and int(found[found.lastindex or 0])

    @property
    def is_a_continuation(self) -> bool:
        return bool(wording.CONTINUED.search("\n".join(self._heading.splitlines()[:3])))

    @property
    def is_titled(self) -> bool:
        """Stricter than ``calls_itself_one``, since the terms of a sale speak of an invoice too."""
        return any(map(wording.TITLE.search, self._titles)) or self.is_headed_as_a_refund

    @cached_property
    def is_headed_as_a_refund(self) -> bool:
        titled = any(map(wording.REFUND_TITLE.match, self._titles))
        return self._is_a_credit_note or (titled and not self._is_a_return_ticket)

    @property
    def lines(self) -> list[Line]:
        return self._amounts.lines

    @cached_property
    def carried(self) -> set[Decimal]:
        """What it carries forward to another page, or brings from one."""
        return {line.amount for line in self.lines if role_of(line.label) is Role.CARRIED and line.amount}

    def confirmed(self, said: str) -> Decimal | None:
        """A reader's reply where no label could be read, if it is the largest amount, and is not called a part."""
        largest = max((abs(line.amount) for line in self.lines), default=None)
        same = [line for line in self.lines if abs(line.amount) == largest]
        if any(role_of(line.label) in (Role.CARRIED, Role.PARTIAL, Role.TAX) for line in same):
            return None
        if not same or re.sub(r"\D", "", said).strip("0") != re.sub(r"\D", "", str(largest)).strip("0"):
            return None
        return -abs(same[-1].amount) if self.is_headed_as_a_refund else same[-1].amount

    @cached_property
    def _heading(self) -> str:
        return wording.folded(self.text[:_HEADING])

    @cached_property
    def _titles(self) -> list[str]:
        """The short lines above the first total. Below it are the shop's terms for refunds."""
        titles = []
        for line in self._heading.splitlines():
            has_an_amount = re.search(r"\d[.,]\d\d(?![.,/\d])|[$£€¥₹] ?\d", line)
            if has_an_amount and wording.TOTAL.search(line):
                break
            if not has_an_amount and len(line.split()) <= _TITLE_WORDS and not wording.POLICY.search(line):
                titles.append(line)
        return titles

    @property
    def _is_a_credit_note(self) -> bool:
        return any(map(wording.CREDIT_NOTE.search, self._titles))

    @property
    def _is_a_return_ticket(self) -> bool:
        return bool(wording.FARE.search(self._heading)) and "refund" not in "".join(self._titles)

    @cached_property
    def _amounts(self) -> Amounts:
        return amounts_in(self.text)

    @cached_property
    def _total_line(self) -> Line | None:
        return total_line(self.lines, is_untaxed=bool(wording.UNTAXED.search(wording.folded(self.text))))
