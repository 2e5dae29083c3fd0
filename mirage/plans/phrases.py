"""A phrase to look for, taken apart. "A man in a red shirt" fits only if there is a man, and a shirt that is red."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Part:
    thing: str
    attributes: tuple[tuple[str, ...], ...] = ()
    """For each family of which it names some, such as the colours, those that it names."""


@dataclass(frozen=True)
class Phrase:
    text: str
    parts: tuple[Part, ...] = ()
    """Empty if it can only be matched whole."""
    taught: tuple[str, ...] = ()
    """The phrases in it that the caller has given examples of."""
    rest: str = ""
    """What it says beside those."""
