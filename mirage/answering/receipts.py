"""A receipt's total, from its text. It prints several totals, and a small reader takes the wrong one half the time."""

from __future__ import annotations

import re
from collections import defaultdict
from decimal import Decimal

SPENT = re.compile(r"\bhow much (did|have) (i|we) (spen[dt]|pay|paid)( in total| altogether)? at\b", re.IGNORECASE)
ASKS_FOR_TOTAL = re.compile(
    r"\b(what|whats)\b.*\b(total|amount due)( (amount|price|cost|bill|paid))?( (on|of|for|from|at|in)\b|\W*$)"
    rf"|\bhow much (was|is|did (i|we) (spend|pay) on) (?!.* on ).*(receipt|invoice|bill)\b|{SPENT.pattern}",
    re.IGNORECASE,
)
_EXTREME = r"\b(?:(highest|largest|biggest|most expensive)|lowest|smallest|cheapest) (?:total|receipt|invoice|bill)\b"
_AMOUNT = r"(?<![\d.,])(\d{1,3}(?:[,.]\d{3})+|\d+) ?[.,] ?(\d\d)(?![\d%]|[.,]\d)"
_TOTAL = r"t[o0]ta[l1i]|\bdue\b|payable|\bnett?\b|\bamount\b"
_FINAL = r"grand|\bnett?\b|round|due|payable|after|\binc"
_PARTIAL = r"sub|\bexc|qty|quantity|saving|discount|point|^(total )?(gst|tax|vat)\b(?!.*\binc)|^total\b\W*\d+ ?%"
_TENDERED = r"cash|tender|paid|payment|received|visa|master|card|credit|debit"
_CHANGE = r"change"


def superlative(question: str) -> int:
    """1 if it asks for the largest total, -1 for the smallest, else 0."""
    found = re.search(_EXTREME, question, re.IGNORECASE)
    return 0 if found is None else 1 if found[1] else -1


def total_of(text: str) -> str | None:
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
    return str(max(votes, key=votes.__getitem__))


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
