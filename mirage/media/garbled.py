"""Telling writing from what a PDF gives in its place when a font does not say which letters it draws."""

from __future__ import annotations

import math
from string import ascii_lowercase

import regex

# Percent: roughly, of the languages that are written in Latin letters, and generous to those that some favour.
_FREQUENCIES = {"e": 12, "ai": 8.5, "nort": 7, "s": 6, "dlu": 4, "cmh": 2.8, "gkpwyz": 2, "bfv": 1.4, "j": 1, "qx": 0.3}
_ODDS = {letter: math.log(share * 26 / 100) for letters, share in _FREQUENCIES.items() for letter in letters}
_LEAST_LETTERS = 16  # fewer say nothing by their frequencies
_LEAST_VOWELS = 0.25
_GARBLED_SHARE = 0.25  # of a page's characters
_NO_CHARACTER = regex.compile(r"[\p{Co}\p{Cn}\ufffd\x00-\x08\x0e-\x1f\x7f-\x9f]|\(cid:\d+\)")
_ACCENTED = regex.compile(r"[\xa1-\u024f]")
_SYMBOL = regex.compile(r"[^\p{L}\p{M}\p{N}\s.,:%$\u20ac\xa3()/\-\u2013\u2014]")
# A capital or a sign in the middle of a word, or digits and letters in turns.
_MISSHAPEN = regex.compile(r"\p{Ll}\p{Lu}+\p{Ll}*\p{Lu}|\p{L}[!#$%*;<>?\[\\\]^`{|}~]+\p{L}|\p{Ll}\d+\p{Ll}")
_HAN = regex.compile(r"\p{Han}")


def is_garbled(text: str) -> bool:
    """Whether enough of it is to have the page read by OCR. A false alarm costs only that time."""
    garbled = [line for line in text.splitlines() if is_garbled_line(line)]
    has_lost_words = any(len(_NO_CHARACTER.findall(line)) >= 5 for line in garbled)
    return has_lost_words or sum(map(len, garbled)) > _GARBLED_SHARE * len(text) or _is_shuffled(text)


def is_garbled_line(line: str) -> bool:
    words = regex.sub(
        r"([\p{P}\p{Sm}\p{So}--\ufffd])\1{2,}", " ", line, flags=regex.V1
    ).split()  # less rules and leaders
    if (size := sum(map(len, words))) < 4:
        return False
    line = " ".join(words)
    return (
        len("".join(_NO_CHARACTER.findall(line))) > size / 8
        or len(_ACCENTED.findall(line)) > size / 2  # another alphabet, decoded as Western
        or len(_SYMBOL.findall(line)) > max(3, size / 4)
        or sum(bool(_MISSHAPEN.search(word)) for word in words) > max(1, len(words) / 4)
        or _is_shuffled(line)
        or _has_rare_ideographs(line)
    )


def _is_shuffled(text: str) -> bool:
    """Whether its letters are as rare, or as short of vowels, as those of a cipher."""
    lower = text.lower()
    counts = {letter: lower.count(letter) for letter in ascii_lowercase}
    if (letters := sum(counts.values())) < max(_LEAST_LETTERS, len(text) / 3):
        return False
    vowels = sum(counts[letter] for letter in "aeiouy") + len(_ACCENTED.findall(text))
    return vowels < _LEAST_VOWELS * letters or sum(_ODDS[letter] * count for letter, count in counts.items()) < 0


def _has_rare_ideographs(line: str) -> bool:
    """Pairs of bytes that are taken for ideographs are mostly ones that no country's basic set has."""
    if len(found := _HAN.findall(line)) < 8:
        return False
    basic = (len("".join(found).encode(name, "ignore")) / 2 for name in ("gb2312", "big5", "shift_jis"))
    return max(basic) < 0.8 * len(found)
