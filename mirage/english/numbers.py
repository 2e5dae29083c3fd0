"""Reading a count out of a sentence."""

import re

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), start=2)}
_MULTIPLES = {"dozen": 12, "hundred": 100, "thousand": 1000}
_IN_WORDS = re.compile(rf"(?:\b(?:{'|'.join(_VALUES | _MULTIPLES)})\b[ -]?)+")


def first_number(text: str) -> int | None:
    """Digits if there are any, then number words, then "no" or "none" as zero."""
    if digits := re.search(r"[0-9]+(?:,[0-9]{3})*", text):
        return int(digits[0].replace(",", ""))
    if words := _IN_WORDS.search(text.lower()):
        total = 0
        for word in re.findall(r"\w+", words[0]):
            total = max(total, 1) * _MULTIPLES[word] if word in _MULTIPLES else total + _VALUES[word]
        return total
    return 0 if re.search(r"\b(?:no|none|nobody)\b", text.lower()) else None
