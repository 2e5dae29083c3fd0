"""Which amount is the total. A receipt prints several, and a small reader takes the wrong one half the time."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate

from mirage.media.receipts import wording
from mirage.media.receipts.amounts import Line

_PAID = 4  # votes. A label has one, or two if it says that it is final
_LABEL_WORDS = 8
_NEAR = 12  # lines
_MOST_TAX = Decimal("0.25")  # as a share of a total that includes it


class Role(enum.Enum):
    CARRIED = enum.auto()
    CHANGE = enum.auto()
    TENDERED = enum.auto()
    TOTAL = enum.auto()
    TAX = enum.auto()
    PARTIAL = enum.auto()
    OTHER = enum.auto()


@lru_cache(maxsize=4096)
def role_of(label: str) -> Role:
    if wording.CARRIED.search(label):
        return Role.CARRIED
    if wording.CHANGE.search(label):
        return Role.CHANGE
    if wording.REFUNDED.search(label):
        return Role.TOTAL
    if wording.TENDERED.search(label) and not wording.TO_PAY.search(label):
        return Role.TENDERED
    if wording.PARTIAL.search(label):
        return Role.PARTIAL
    if wording.TAX_ALONE.search(label) and not (wording.TOTAL.search(label) and wording.WITH_TAX.search(label)):
        return Role.TAX
    if wording.TOTAL.search(label):
        return Role.TOTAL
    return Role.TAX if wording.TAX.search(label) else Role.OTHER


def total_line(lines: Sequence[Line], *, is_untaxed: bool = False) -> Line | None:
    """The one that the labels, the tax and the payment agree on best. None if none can be told to be the total."""
    bill = _Bill(lines)
    totals = bill.totals() or bill.stand_ins(is_untaxed)
    # An oil change or a birthday card comes before the total. Cash and then change is a payment anywhere.
    cash = [one - 1 for one in bill.having(Role.TENDERED) if bill.roles[one + 1 : one + 2] == [Role.CHANGE]]
    change, tendered = (bill.having(role, min(totals + cash, default=-1)) for role in (Role.CHANGE, Role.TENDERED))
    if change and not tendered:  # the cash that was handed over may be called an amount
        given = {bill.sizes[one] + bill.sizes[back] for one in totals for back in change if bill.sizes[back]}
        tendered = [one for one in totals if bill.sizes[one] in given]
    payment, votes = min(tendered + change, default=len(lines)), dict[Decimal, float]()
    for number in (one for one in totals if one not in tendered):
        # Rounding and tips come last. After the payment there is only a summary of the tax, or what is still owed.
        late = -1 if number > payment else number / len(lines)
        vote, size = 1 + bool(wording.FINAL.search(lines[number].label)) + 2 * late, bill.with_tax(number)
        votes[size] = max(votes.get(size, 0), vote)
    backs = [bill.sizes[one] for one in change] or [Decimal(0)]
    for paid in {bill.sizes[one] - back for one in tendered for back in backs}.intersection(bill.sizes):
        if change or paid in votes:
            votes[paid] = votes.get(paid, 0) + _PAID
    if not (best := max(filter(None, votes), key=votes.__getitem__, default=None)):
        return None
    return lines[next(number for number in [*totals, *range(len(lines))] if bill.sizes[number] == best)]


class _Bill:
    """Lines by their numbers. A size is an amount without its sign, which tills use freely."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.labels, self.sizes = [line.label for line in lines], [abs(line.amount) for line in lines]
        self.roles = [role_of(label) for label in self.labels]
        self._currencies = [line.currency for line in lines]
        self._taxes = [self.sizes[one] for one in self.having(Role.TAX) if self.sizes[one]]
        self._last_carried = {self.sizes[one]: one for one in self.having(Role.CARRIED)}

    def having(self, role: Role, after: int = -1) -> list[int]:
        return [number for number, own in enumerate(self.roles) if own is role and number > after]

    def totals(self) -> list[int]:
        """Those that are called one, but for a page's that is carried forward, a net amount, and the tax within one."""
        called = [one for one in self.having(Role.TOTAL) if self._last_carried.get(self.sizes[one], -1) < one]
        # These only count where there is no other: one in a sentence, with a suggested tip, or in a second currency.
        tips = next((one for one, label in enumerate(self.labels) if wording.SUGGESTED.search(label)), len(self.labels))
        called = [one for one in called if one < tips and len(self.labels[one].split()) <= _LABEL_WORDS] or called
        first = next(filter(None, (self._currencies[one] for one in called)), None)
        called = [one for one in called if self._currencies[one] in (first, None)] or called
        largest = max((self.sizes[one] for one in called), default=0)
        return [
            one
            for one in called
            if self.sizes[one] > (largest * _MOST_TAX if wording.TAX.search(self.labels[one]) else 0)
            and not self._is_net(one, largest)
        ]

    def stand_ins(self, is_untaxed: bool) -> list[int]:
        """Where there is no total: the last of a row of columns, "Total paid", or a net total that bears no tax."""
        partial = self.having(Role.PARTIAL)
        paid = [] if self.having(Role.CHANGE) else self.having(Role.TENDERED)
        net = partial if is_untaxed and not self._taxes else []
        return [one for one in partial if wording.COLUMNS.search(self.labels[one])] or [
            one for one in paid + net if wording.TOTAL.search(self.labels[one])
        ]

    def with_tax(self, number: int) -> Decimal:
        """A later amount that is this one plus the taxes and fees between them, by any name. Else this one."""
        own, taxes, fees = self.sizes[number], list[Decimal](), Decimal(0)
        for later in range(number + 1, len(self.roles))[:_NEAR]:
            role, size = self.roles[later], self.sizes[later]
            if role in (Role.TOTAL, Role.OTHER) and {size - own, size - own - fees} & {*taxes, sum(taxes)} - {0}:
                return size
            fees += size * (role is Role.OTHER)
            if role is Role.TAX and size:
                taxes.append(size)
            elif role in (Role.TENDERED, Role.CHANGE, Role.TOTAL):
                break
        return own

    def _is_net(self, number: int, largest: Decimal | int) -> bool:
        """Whether tax has yet to be added to it. Elsewhere "net" is what is left to pay."""
        label, size = self.labels[number], self.sizes[number]
        following = "".join(self.labels[number + 1 : number + 2])
        if wording.PLUS_TAX.search(following) and self.sizes[number + 1]:
            return self.with_tax(number) == size
        if not wording.NET.search(label) or wording.WITH_TAX.search(label) or wording.TO_PAY.search(label):
            return False
        if largest - size in (*self._taxes, *accumulate(self._taxes)):
            return True
        follows = self.roles[number + 1 : number + 2] == [Role.TAX] and self.sizes[number + 1] > 0
        return follows and not wording.WITH_TAX.search(following) and self.with_tax(number) == size
