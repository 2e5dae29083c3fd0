"""From a model's reply to the answer it gives. A reply that gives none is wrong; it never becomes "Nobody"."""

import re

from mmred_env.errors import MMReDError
from mmred_env.tasks import NAMES, Answer
from mmred_env.world import NOBODY

_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_NO_ONE = r"nobody|no[ -]one"
# Not "the one" or "in one room", nor a piece of "twenty-one" or "two hundred".
_SPELT = rf"(?<!the )(?<!in )(?<![nrfx]ty[ -])(?:{'|'.join(_NUMBERS)})(?![ -](?:hundred|thousand))"
_NUMBER = rf"{_NO_ONE}|-?[0-9]+(?:[.,][0-9]+)?|{_SPELT}"
_VALUES = {"room": "|".join(NAMES["room"]), "person": "|".join((*NAMES["person"], _NO_ONE)), "number": _NUMBER}

_FIELD = re.compile(
    r"""["']?\banswer["']?\s{0,9}:\s{0,9}(\[[^\]]{0,200}\]|"[^"]{0,200}"|'[^']{0,200}'|[^,}\n]{0,200})""", re.I
)
_OBJECT = re.compile(r"\{[^{}]*(?:\}|$)")
_TAGGED = re.compile(r"<answer>([^<{]*)</answer>|\\boxed\{(?:\\(?:text|math)[a-z]*\{)?([^{}]*)\}+", re.I)
_SAID = re.compile(r"\banswer\b\**(?: is\b|:)[\s:*]*+((?:[^.\n{<\\]|\.(?=[0-9])){1,200})", re.I)
_SECOND_THOUGHT = re.compile(r"\b(?:wait|actually|sorry|i meant?|correction|on second thoughts?)\b", re.I)
_SENTENCE_END = re.compile(r"[!?\n]|\.(?![0-9])")
_REASON = re.compile(r"\b(?:because|since|(?<!well )as(?! well)|who|which|where)\b", re.I)
# What a reply repeats of its question is no answer: a step, the length, the size of a crowd, or the event.
_ASIDES = re.compile(
    r"\b(?:step|frame)(?:s [0-9]+(?:(?:,? and |, | to |-)[0-9]+)*| [0-9]+(?:(?: and | to |-)[0-9]+)?)"
    r"|(?<=[0-9] )(?:out )?of (?:the )?[0-9]+|\b(?:3|three) or more\b"
    r"|\bwhen \w+ (?:first appeared|made \w+ final appearance|was) in the \w+",
    re.I,
)


def parse_answer(reply: str, atype: str, *, prose: bool = True) -> Answer | None:
    """The last answer of the type ``atype`` that ``reply`` gives, or ``None``.

    An answer is marked by JSON, ``<answer>`` tags, ``\\boxed{}`` or "the answer is". With ``prose``, a reply that marks
    none is read from its last sentence. Turn that off for a reply that was cut short.
    """
    if atype not in _VALUES:
        raise MMReDError(f"atype must be one of {', '.join(_VALUES)}, not {atype!r}.")
    text = reply.rpartition("</think>")[2]
    if "<think>" in text:  # the reasoning never ended
        return None
    marks = _marked_answers(text, atype)
    if not marks:
        return _from_prose(text, atype) if prose and "{" not in text else None
    end, answer = max(marks, key=lambda mark: mark[0])
    if prose and _SECOND_THOUGHT.search(text, end):
        correction = _from_prose(_SECOND_THOUGHT.split(text[end:])[-1], atype)
        return answer if correction is None else correction
    return answer


def _marked_answers(text: str, atype: str) -> list[tuple[int, Answer | None]]:
    """Where each marked answer ends, and its value."""
    tagged = (found for found in _TAGGED.finditer(text) if not _SAID.search(found[1] or ""))  # those are read below
    marks = [(found.end(), _value(found[1] or found[2] or "", atype)) for found in tagged]
    for braces in _OBJECT.finditer(text):
        for found in _FIELD.finditer(braces[0]):
            marks.append((braces.start() + found.end(), _value(found[1], atype)))
    outside_json = _OBJECT.sub(lambda braces: "{" * len(braces[0]), text)
    for found in _SAID.finditer(outside_json):
        # "The answer is correct" gives no answer, and withdraws none.
        if re.match(rf"\W*(?:(?:in|the) )*(?:{_VALUES[atype]})\b", found[1], re.I):
            marks.append((found.end(), _from_prose(_REASON.split(found[1])[0], atype)))
    return marks


def _value(text: str, atype: str) -> Answer | None:
    """``text`` as exactly one value, in any case, quoted or as a list of one."""
    word = text.strip(" \t\r\n\"'`*[].").lower().removeprefix("the ")
    if not re.fullmatch(_VALUES[atype], word, re.I):
        return None
    if re.fullmatch(_NO_ONE, word):
        return 0 if atype == "number" else NOBODY
    if atype != "number":
        return word.capitalize()
    if word in _NUMBERS:
        return _NUMBERS.index(word)
    return int(float(word)) if re.fullmatch(r"-?[0-9]{1,9}(\.0+)?", word) else None


def _from_prose(text: str, atype: str) -> Answer | None:
    """The one value in the last sentence that has any. A sentence with several is a hedge."""
    value = rf"(?<![\w.])(?:{_VALUES[atype]})(?!\w)"
    denied = rf"(?:\bnot|n't) (?:be )?(?:in )?(?:the )?{value}"
    text = re.sub(denied, "", _ASIDES.sub("", text), flags=re.I)
    for sentence in reversed(_SENTENCE_END.split(_SECOND_THOUGHT.sub("\n", text))):
        if found := {_value(word, atype) for word in re.findall(value, sentence, re.I)}:
            return found.pop() if len(found) == 1 else None
    return None
