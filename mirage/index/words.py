"""What a word is, in any script, and when one word stands for another."""

from __future__ import annotations

import unicodedata

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
"""The scripts that put no space between words."""
_ACCENT = regex.compile(r"[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670\p{Cf}\p{VS}]")
_INSIDE_A_WORD = regex.compile(r"\.(?<=\b\p{L}\.)(?=\p{L}\b)|['\u2019](?=s\b)")
_LETTER = rf"[[{UNSPACED}]&&[\p{{L}}\p{{M}}]]"
# Marks that are left are vowels, as in Hindi and Thai, and belong to their word.
_WORD = regex.compile(rf"(?V1){_LETTER}+|[[\p{{L}}\p{{N}}]--{_LETTER}][[\p{{L}}\p{{M}}\p{{N}}]--{_LETTER}]*")
_IS_UNSPACED = regex.compile(rf"(?V1){_LETTER}")
_IS_SYLLABIC = regex.compile(r"\p{Hangul}")
_IS_ALPHABETIC = regex.compile(r"[\p{Latin}\p{Greek}\p{Cyrillic}\d]")


def words(text: str) -> list[str]:
    """Without case or accents, and with "D.I.Y." and "Watson's" each as one. What has no spaces stays in one run."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return _WORD.findall(_INSIDE_A_WORD.sub("", text.casefold()))


def is_unspaced(word: str) -> bool:
    return bool(_IS_UNSPACED.match(word))


def may_slip(word: str) -> bool:
    """A number with another digit is another number, and a word with another ideograph or syllable another word."""
    return not (word.isdecimal() or is_unspaced(word) or _IS_SYLLABIC.match(word))


def slips_allowed(word: str) -> int:
    letters = sum(map(str.isalnum, word))
    return 0 if letters < 5 or not may_slip(word) else 1 if letters < 9 else 2


def may_be_glued(word: str) -> bool:
    """Whether it is long enough to be known inside another word, as in a compound, or where OCR misses a space."""
    least = 1 if is_unspaced(word) else 2 if _IS_SYLLABIC.match(word) else 4 if _IS_ALPHABETIC.match(word) else 3
    return len(word) >= least and not word.isdecimal()


def stands_within(word: str, other: str) -> bool:
    """Whether ``word`` is a part of ``other``, and not there by chance, as "rain" in "training"."""
    start = other.find(word)
    while start >= 0:
        before, after = other[:start], other[start + len(word) :]
        if len(word) > 2 and _is_a_border(before[-1:], word[0]) and _is_a_border(after[:1], word[-1]):
            return True
        if word.isdecimal() and len(word) > 5:
            return True
        is_short = len(word) < 6 and _IS_ALPHABETIC.match(word)
        if may_be_glued(word) and not (is_short and 0 < min(len(before), len(after)) < 3):
            return True
        start = other.find(word, start + 1)
    return False


def _is_a_border(outer: str, inner: str) -> bool:
    return not outer or outer.isdecimal() != inner.isdecimal()
