"""Names as people type them: without regard to case, accents or punctuation."""

from __future__ import annotations

import re
import unicodedata

# Letters whose stroke is no combining mark.
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "\u0131": "i"})
_DROPPED = re.compile(r"(?<=s)['\u2019]s\b|[\u0300-\u036f'`\u2018\u2019\u02bb\u02bc]|(?<=\b[a-z])\.(?=[a-z]\b)")
# Not \W, which would cut Hindi and Thai at their vowel signs.
_BETWEEN = re.compile(r"[\x00-/:-@\[-`{-\xbf\u2000-\u2bff\u3000-\u3004\u3008-\u3020\u30fb]+")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_ENDING = re.compile(r"(?<=[a-z]{2})(?:(?<=ch|sh|ss|.x|.o)es?|(?<!s)s)$")
_IN_IES = re.compile(r"(?<=[a-z]{2})(?<!self|.mov|cook|rown|ooth|zomb)ies$")
_SHORT = {"saint": "st", "sankt": "st", "sainte": "ste", "mount": "mt", "fort": "ft"}


def folded(name: str) -> str:
    """Its words with one space between: "St. James's Park" and "saint_james-park" are the same."""
    plain = _DROPPED.sub("", unicodedata.normalize("NFKD", name).casefold()).translate(_PLAIN)
    return " ".join([_SHORT.get(word, word) for word in _BETWEEN.split(plain) if word])


def holds(text: str, name: str) -> bool:
    """Whether the one folded text has the other as whole words, in a script that has any."""
    return name in text and (f" {name} " in f" {text} " or bool(_UNSPACED.search(name)))


def stems(name: str) -> tuple[str, ...]:
    """Its folded words, alike in the singular, the plural and the possessive."""
    return tuple(
        word if word == "glasses" else _ENDING.sub("", _IN_IES.sub("y", word)) for word in folded(name).split()
    )
