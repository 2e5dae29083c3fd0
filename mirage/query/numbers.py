"""Reading a number out of a sentence."""

import re
from decimal import Decimal

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), start=2)}
_MULTIPLES = {"dozen": 12, "hundred": 100, "thousand": 1000}
_IN_WORDS = re.compile(rf"(?:\b(?:{'|'.join(_VALUES | _MULTIPLES)})\b[ -]?)+")
_IRREGULAR = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth", "nine": "ninth"}
_IRREGULAR |= {"twelve": "twelfth"}
_CARDINALS = {_IRREGULAR.get(word, re.sub("y$", "ie", word) + "th"): word for word in _VALUES | _MULTIPLES}


def is_number(word: str) -> bool:
    """Whether a lower-case word is a number or a position, such as 12, 12th or twenty-first."""
    return bool(re.fullmatch("[a-z]*[0-9]{1,9}(?:st|nd|rd|th)?", word) or _IN_WORDS.fullmatch(_as_cardinals(word)))


def first_number(text: str, *, ordinals: bool = False) -> int | None:
    """Digits if there are any, then number words, then "no" or "none" as zero."""
    text = _as_cardinals(text.lower()) if ordinals else text
    if digits := re.search(r"[0-9]+(?:,[0-9]{3})*", text):
        return int(digits[0].replace(",", ""))
    if words := _IN_WORDS.search(text.lower()):
        total = 0
        for word in re.findall(r"\w+", words[0]):
            total = max(total, 1) * _MULTIPLES[word] if word in _MULTIPLES else total + _VALUES[word]
        return total
    return 0 if re.search(r"\b(?:no|none|nobody)\b", text.lower()) else None


def stated_number(reply: str) -> int | Decimal | None:
    """The one number in the first clause that has any, with its sign and decimals. "No sheep" is 0."""
    reply = re.sub(r"(?i)\b(?:(no)|this|that|the|which) one\b", r"\1", reply)
    for clause in re.split(r"[:;(\n]|[.,] ", reply):
        digits = re.findall(r"(?<![\w.])-?[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?", clause)
        if numbers := {Decimal(one.replace(",", "")) for one in digits} or set(map(Decimal, numbers_in(clause)[0])):
            number = numbers.pop()
            return None if numbers else int(number) if number.as_tuple().exponent == 0 else number
    return first_number(reply)


def numbers_in(text: str) -> tuple[list[int], str]:
    """Each whole number, in digits or in words, and the rest of the text in lower case."""
    pattern = rf"[0-9]+(?:,[0-9]{{3}})*|{_IN_WORDS.pattern}"
    return [first_number(one) or 0 for one in re.findall(pattern, text.lower())], re.sub(pattern, " ", text.lower())


def _as_cardinals(text: str) -> str:
    return re.sub("[a-z]+", lambda word: _CARDINALS.get(word[0], word[0]), text)
