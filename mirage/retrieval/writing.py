"""What a question wants of written text: the words to search for, and any name that has to be there."""

from __future__ import annotations

import re
from dataclasses import dataclass

from mirage.index.text_search import words

_MAX_TERMS = 32
_ISSUED = "receipt|invoice"  # which nobody says of anything but a document
_SENT = f"{_ISSUED}|bill|ticket|statement|letter|email|message|payslip|prescription"
KINDS = f"{_SENT}|document|pdf|page|slide|screenshot|scan|chart|graph|report|contract|manual|article|form"
_SAYS = r"say|says|said|saying|mention|mentions|mentioned|mentioning|reads|titled|words?|phrase|text"
_LINKS = "a|an|the|this|that|my|on|in|of|for|with|is|was"
_QUOTED = '["\u201c]([^"\u201c\u201d]+)["\u201d]'
_ENDS = "for|with|that|which|where|on|in|please|say|says|show|shows|come|cost|do|are|is"
_REST = rf"(?:the )?([^?!]+?)(?: (?-i:{_ENDS})\b|[?!]|$)"
_NAMES = [
    rf"^{_QUOTED}$",
    rf"\b(?:{_SAYS}|contains?|containing)\b[^.?]{{0,20}}?{_QUOTED}",
    rf"\b(?:{_SENT})s?(?: (?:is|are|was|were|came|issued|do|did|i|we|have|get|got|there))* (?:from|at|by) {_REST}",
    rf"\b(?:i|we) (?:\w+ )?(?:spend|spent|pay|paid|buy|bought|order|ordered)\b[^?]*? (?:at|from) {_REST}",
    rf"\b(?:{KINDS})s? (?:that |which )?(?:says?|saying|mentions?|mentioning|with the words?) (?!about ){_REST}",
    # "The Aeon receipt", but neither "the total on this receipt" nor "a crumpled receipt".
    rf"(?:.*\b(?:the|my|our|an?|any|many|that|all) |^(?:find |show me )?)((?:(?!(?-i:{_LINKS}) )[^\s?]+ ){{1,8}}?)"
    rf"(?-i:(?<![a-z]{{3}}ing )(?<![a-z]{{3}}ed ))(?:{_ISSUED})s?\b",
]
_PAGE = re.compile(
    r"\b(?:page|slide) (?P<number>\d{1,5}|one|two|three|four|five)\b"
    r"|\b(?P<word>first|second|third|last) (?:page|slide)|\bcover page|\bon the cover(?! of)"
)
_PAGES = {"first": 1, "second": 2, "third": 3, "last": -1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5}
_EMPTY = """
    a an the this that these those my our your his her their its i me we us you it they there of in on at to from by
    with for as about into and or is are was were be been am do does did can could will would should has have had what
    whats which who whom whose where when why how many much any all some find show see give get tell list look search
    he she him them doing being kind type sort
    please photo photos picture pictures image images file files one according mentioned mention mentions say says said
"""
_SAYS_NOTHING = (
    "highest largest biggest most expensive lowest smallest cheapest "
    "inc ltd llc co corp gmbh plc sdn bhd last latest first oldest newest recent old new long other every each"
)
_NO_TERMS, _NO_NAMES = frozenset(_EMPTY.split()), frozenset(f"{_EMPTY} {_SAYS_NOTHING}".split())


@dataclass(frozen=True)
class Writing:
    terms: tuple[str, ...]
    """In the question's order."""
    name: str | None
    """Words without which no picture fits, such as the shop in "the receipt from Aeon"."""
    kind: str | None
    """The kind of document that is named."""
    page: int | None
    """-1 for the last."""
    of_text: bool
    """Whether the question itself says that it is about something written."""

    @classmethod
    def of(cls, question: str, undated: str | None = None, find: str | None = None) -> Writing:
        """A name is taken from the question ``undated``, where that differs."""
        asked = question.partition("?")[0] or question  # what follows says how to reply
        asked = f"{asked} {find}" if find else asked
        lower, plain = asked.lower(), " ".join((undated or question).split())[:500]
        kind, page = re.search(rf"\b({KINDS})s?\b", lower), _PAGE.search(lower)
        named = (found[1].strip(" .,") for pattern in _NAMES if (found := re.search(pattern, plain, re.IGNORECASE)))
        name = next((one for one in named if telling(one)), None)
        terms = [
            word
            for word in words(_PAGE.sub(" ", lower))
            if word not in _NO_TERMS and not (kind and word in kind.group(0, 1))
        ]
        number = page and (_PAGES.get(which := page["number"] or page["word"] or "first") or int(which))
        of_text = bool(name or kind or re.search(r"\bmention", lower))
        return cls(tuple(dict.fromkeys(terms))[:_MAX_TERMS], name, kind and kind[1], number, of_text)

    @property
    def is_issued(self) -> bool:
        return bool(self.kind and re.fullmatch(_ISSUED, self.kind))


def telling(name: str) -> list[str]:
    """The words by which a name is known."""
    return [word for word in words(name) if word not in _NO_NAMES]
