"""Which pages make one receipt. A PDF may hold one long invoice, or a month's receipts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from mirage.media.receipts.dates import dates_of
from mirage.media.receipts.receipt import Receipt
from mirage.media.receipts.totals import Role, role_of


@dataclass
class _Run:
    """The pages so far of one receipt."""

    pages: list[int]
    first: Receipt
    last: Receipt
    """The last that has any amounts."""


def grouped(texts: Sequence[str]) -> list[list[int]]:
    """The places of each receipt's pages, among those of one file. A page without text stands alone."""
    groups: list[list[int]] = []
    run = None
    for place, page in enumerate(map(Receipt, texts)):
        if not page.text.strip():
            groups.append([place])
        elif run is not None and _continues(run, page):
            run.pages.append(place)
            run.last = page if page.lines else run.last
        else:
            run = _Run([place], page, page)
            groups.append(run.pages)
    return groups


def are_sheets_of_one(before: Receipt, after: Receipt) -> bool:
    """Of two pictures in a row, which are files of their own. That takes more than it does within a file."""
    if before.numbers and after.numbers and not before.numbers & after.numbers:
        return False
    if not (before.numbers and after.numbers and before.issuer == after.issuer):
        return before.total is None and bool(before.carried & after.carried)
    return before.total is None or _takes_over(before, after) or (after.page_number or 0) > (before.page_number or 1)


def _continues(run: _Run, page: Receipt) -> bool:
    first, last = run.first, run.last
    is_titled = page.is_titled and bool(page.lines)
    if is_titled and page.is_headed_as_a_refund != first.is_headed_as_a_refund and last.total is not None:
        return False
    if first.numbers and page.numbers:
        has_its_own = last.total and page.total and last.total != page.total and first.issuer != page.issuer
        return bool(first.numbers & page.numbers) and (not has_its_own or _says_so(last, page))
    if page.page_number == 1:
        return False
    if _takes_over(last, page) or page.is_a_continuation:
        return True
    if not page.lines:
        return not page.numbers
    if page.page_number and not is_titled and first.calls_itself_one:
        return True
    if _is_dated_apart(first, page):
        return False
    if is_titled:
        if last.total is None:
            return first.issuer == page.issuer and (page.page_number is not None or not _is_paid(last))
        # A bundle of receipts may have numbered pages too.
        return first.issuer == page.issuer and page.page_number is not None and not _adds_up_alone(page)
    if last.total is None or page.total is None:
        return (first.calls_itself_one or first.issuer == page.issuer) and not _is_paid(last)
    # A summary on the first page may give the total, or the first page only its own.
    adds_up = abs(page.total) == abs(last.total) + sum(line.amount for line in page.lines[:-1])
    return first.calls_itself_one and first.issuer != page.issuer and (abs(last.total) == abs(page.total) or adds_up)


def _says_so(before: Receipt, page: Receipt) -> bool:
    return _takes_over(before, page) or page.is_a_continuation or (page.page_number or 0) > 1


def _takes_over(before: Receipt, page: Receipt) -> bool:
    """Whether an amount is carried from the one to the other."""
    if before.lines and before.lines[-1].amount in before.carried and before.total is None:
        return True
    return any(line.amount in page.carried for line in before.lines)


def _adds_up_alone(page: Receipt) -> bool:
    items = (line.amount for line in page.lines if role_of(line.label) in (Role.OTHER, Role.TAX))
    return page.total in set(accumulate(items))


def _is_paid(page: Receipt) -> bool:
    """Whether it ends as a till's receipt does. It is then whole, even if its total cannot be read."""
    roles = [role_of(line.label) for line in page.lines]
    return Role.CHANGE in roles or roles[-1:] == [Role.TENDERED]


def _is_dated_apart(one: Receipt, other: Receipt) -> bool:
    """A page that has no title may well list other days, so it also has to end in a payment."""
    days = dates_of([one.text, other.text])
    return all(days) and days[0] != days[1] and (other.calls_itself_one or _is_paid(other))
