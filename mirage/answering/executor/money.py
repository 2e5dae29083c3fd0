"""Combining receipts' totals. Each receipt counts once, and no two currencies are ever added or compared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from mirage.answering.collection import IndexCollection
from mirage.answering.inference.result import Result
from mirage.answering.receipts import receipts_in
from mirage.media.receipts import shared_out
from mirage.plans.aggregates import Aggregate
from mirage.results.notes import Note, Noted
from mirage.results.values import priced


@dataclass
class Totals:
    amounts: dict[int, Decimal]
    """By the row that stands for each receipt, with the best match first."""
    currencies: dict[int, str | None]
    unread: list[int]
    notes: list[Noted]

    @classmethod
    def read(cls, collection: IndexCollection, rows: Sequence[int]) -> Totals:
        receipts = receipts_in(collection.index)
        each = {row: receipts[row] for row in collection.index.distinct(receipts.once(rows))}
        amounts = {row: one.total for row, one in each.items() if one.total is not None}
        printed = [each[row].currency for row in amounts]
        currencies = shared_out(printed, [each[row].issuer for row in amounts])
        unread, notes = [row for row in each if row not in amounts], []
        if unread:
            notes.append(Note.UNREAD_TOTALS(receipts=len(unread), names=tuple(map(collection.name, unread))))
        if refunds := sum(amount < 0 for amount in amounts.values()):
            notes.append(Note.REFUNDS(refunds=refunds))
        assumed = [one for one, own in zip(currencies, printed, strict=True) if one != own]
        notes += [Note.CURRENCY_ASSUMED(receipts=assumed.count(one), currency=one) for one in dict.fromkeys(assumed)]
        if len(set(currencies)) > 1:
            notes += [
                Note.CURRENCIES_APART(),
                *[Note.NO_CURRENCY(receipts=currencies.count(None))] * (None in currencies),
            ]
        elif any(currencies):
            notes.append(Note.IN_CURRENCY(currency=currencies[0]))
        return cls(amounts, dict(zip(amounts, currencies, strict=True)), unread, notes)

    @property
    def are_mixed(self) -> bool:
        return len(set(self.currencies.values())) > 1

    @property
    def replies(self) -> Mapping[int, Decimal | str]:
        """Each one's total, with its currency if they differ."""
        if not self.are_mixed:
            return self.amounts
        return {row: priced(amount, self.currencies[row]) for row, amount in self.amounts.items()}

    def by_currency(self, rows: Sequence[int] | None = None) -> dict[str | None, dict[int, Decimal]]:
        """Of these rows, or of all. The currency of most receipts is first."""
        groups: dict[str | None, dict[int, Decimal]] = {}
        for row in self.amounts if rows is None else filter(self.amounts.__contains__, rows):
            groups.setdefault(self.currencies[row], {})[row] = self.amounts[row]
        return dict(sorted(groups.items(), key=lambda pair: (-len(pair[1]), pair[0] is None, pair[0])))


def combined(plan: Aggregate, totals: Totals) -> Result:
    """In several currencies, a sum, a mean or an extreme is a list, and ``tally`` has the receipts behind each."""
    result = Result(replies=dict(totals.replies), notes=list(totals.notes))
    if not totals.amounts:
        result.rows, result.failure = totals.unread, Note.NO_TOTALS(receipts=len(totals.unread))
    elif totals.are_mixed and (plan.needs_numbers or plan.picks_one):
        each = {currency: plan.combine(own) for currency, own in totals.by_currency().items()}
        result.tally = [(priced(one.value, currency), len(one.rows)) for currency, one in each.items()]
        result.value = [value for value, _ in result.tally]
        result.rows = [one.rows[0] for one in each.values()] + [row for one in each.values() for row in one.rows[1:]]
    else:
        result.value, result.rows, result.tally = plan.combine(totals.replies)
        if isinstance(result.value, Decimal) and not totals.unread:  # a total is read exactly, or not at all
            result.interval = result.value, result.value
    return result
