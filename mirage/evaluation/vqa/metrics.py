"""How the VQA benchmarks compare a reply with the truth. Their oddities are kept, since published figures have them."""

import re
import string
from collections import Counter
from collections.abc import Sequence

_MARKS = ';/[]"{}()=+\\_-><@`!'
_MAX_PERIODS = 32  # the original passes re.UNICODE where the count belongs
_ARTICLES = ("a", "an", "the")
_NUMBERS = "zero one two three four five six seven eight nine ten"
_DIGITS = {"none": "0"} | {word: str(value) for value, word in enumerate(_NUMBERS.split())}
_CONTRACTED = """
    ain't aren't can't could've couldn't couldn't've didn't doesn't don't hadn't hadn't've hasn't haven't he'd he'd've
    he's how'd how'll how's isn't it'd it'd've it'll ma'am mightn't mightn't've might've mustn't must've needn't not've
    o'clock oughtn't 'ow's'at shan't she'd've should've shouldn't shouldn't've somebody'd've somebody'll somebody's
    someone'd someone'd've someone'll someone's something'd something'd've something'll that's there'd there'd've
    there're there's they'd they'd've they'll they're they've 'twas wasn't we'd've we've weren't what'll what're what's
    what've when's where'd where's where've who'd who'd've who'll who's who've why'll why're why's won't would've
    wouldn't wouldn't've y'all y'all'll y'all'd've you'd you'd've you'll you're you've
"""
# Each of those with one apostrophe missing, and one entry that the official table has backwards.
_APOSTROPHES = {
    word[:place] + word[place + 1 :]: word
    for word in _CONTRACTED.split()
    for place, letter in enumerate(word)
    if letter == "'"
} | {"somebody'd": "somebodyd"}


def normalise(answer: str) -> str:
    """The VQA challenge's normal form."""
    text = answer.lower().replace(",", "").replace("?", "").replace("'s", " 's")
    text = text.replace("\n", " ").replace("\t", " ").strip()
    text = text.translate({ord(mark): "" if f"{mark} " in text or f" {mark}" in text else " " for mark in _MARKS})
    words = (_DIGITS.get(word, word) for word in re.sub(r"\.(?!\d)", "", text, count=_MAX_PERIODS).split())
    return " ".join(_APOSTROPHES.get(word, word) for word in words if word not in _ARTICLES)


def soft_accuracy(reply: str, answers: Sequence[str]) -> float:
    """Leave out each person in turn: the reply is wholly right if three of the others gave it."""
    reply = normalise(reply)
    agrees = [normalise(answer) == reply for answer in answers]
    return sum(min(1, (sum(agrees) - left_out) / 3) for left_out in agrees) / len(agrees)


def gqa_answer(reply: str) -> str:
    return reply.strip().rstrip(".").lower()


def pope_answer(reply: str) -> str:
    """POPE takes whatever does not deny in its first sentence for a yes."""
    words = reply.partition(".")[0].replace(",", "").split(" ")
    return "yes" if {"No", "no", "not"}.isdisjoint(words) else "no"


def yes_or_no(reply: str) -> str | None:
    """The reply's first clause, if that is just yes or no. "No photo shows a bus" is neither."""
    clause = re.split(r"[.,;:!\n]", reply.strip(), maxsplit=1)[0].strip().lower()
    return clause if clause in ("yes", "no") else None


def precision_recall_f1(pairs: Sequence[tuple[bool, bool]]) -> dict[str, float]:
    """From (predicted, true) pairs. What would divide by zero is 0."""
    hits = sum(predicted and true for predicted, true in pairs)
    claimed, present = sum(predicted for predicted, _ in pairs), sum(true for _, true in pairs)
    return {
        "precision": hits / max(claimed, 1),
        "recall": hits / max(present, 1),
        "F1": 2 * hits / max(claimed + present, 1),
    }


def word_overlap(reply: str, answer: str) -> float:
    """The share of the answer's words that the reply holds: RetVQA's accuracy, but for its lemmatiser."""
    wanted = _words(answer)
    return (wanted & _words(reply)).total() / max(wanted.total(), 1)


def _words(text: str) -> Counter[str]:
    if len(text) == 1:
        return Counter([text.lower()])
    words = re.sub(rf"(?!(?<=\d)\.\d)[{re.escape(string.punctuation)}]", "", text.lower()).split()
    return Counter(word for word in words if len(words) == 1 or word not in _ARTICLES)


def option_letter(reply: str, options: Sequence[str]) -> str | None:
    """The option that a reply picks by its letter ("(B)", "B. a cat", "So the answer is B") or its whole text."""
    letters = string.ascii_uppercase[: len(options)]
    letter = r"[(*]*([A-Z])(?:[.,):*\u3002\n]|$)"
    lead = r"(?i:answer|option|choice|\u7b54\u6848)(?: is| would be|\u662f)?[:\uff1a*\s]*"
    found = re.match(letter, reply.strip()) or re.search(lead + letter, reply.strip())
    if found and found[1] in letters:
        return found[1]
    said = reply.strip().rstrip(".").casefold()
    named = [letter for letter, text in zip(letters, options, strict=True) if text.rstrip(".").casefold() == said]
    return named[0] if len(named) == 1 else None
