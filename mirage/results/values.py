"""The typed value of an answer, in words and in JSON."""

from __future__ import annotations

from datetime import date
from decimal import Decimal
from typing import Any

from mirage.results.notes import spoken_list

Scalar = bool | int | Decimal | date | str
Value = Scalar | list[Scalar] | None


def spell(value: Scalar | list[Scalar] | tuple[Scalar, ...]) -> str:
    if isinstance(value, list | tuple):
        return spoken_list([spell(one).rstrip(".") for one in value])
    return ("Yes." if value else "No.") if isinstance(value, bool) else str(value)


def priced(amount: Value, currency: str | None) -> str:
    """An amount among others of different currencies, as text, so that no program adds them up."""
    return f"{amount} {currency}" if currency else str(amount)


def to_json(value: Value) -> Any:
    """An amount is text, which keeps its digits, and a date is in ISO's form."""
    if isinstance(value, list):
        return [to_json(one) for one in value]
    return str(value) if isinstance(value, Decimal | date) else value
