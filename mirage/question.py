"""Reading a question: what kind of reply it wants, and which of its words say what to find.

The retriever is far better at "dog in the park" than at "What is the dog in the park doing?". These are rules of
general English, with no knowledge of objects. Callers override them with ``find``.
"""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass

from mirage import phrases
from mirage.errors import InputError

MAX_CHARACTERS = 20_000


class Kind(enum.Enum):
    OPEN = "What is the dog doing?"
    YES_NO = "Is the dog asleep?"
    COUNT = "How many dogs are on the sofa?"
    EXISTS = "Is there a dog?"
    WHICH_IMAGES = "Which photos show a dog?"
    COUNT_IMAGES = "How many photos show a dog?"


@dataclass(frozen=True)
class Question:
    text: str
    kind: Kind
    subject: str | None
    """What to find. None when the question names nothing, as in "What is this?"."""
    takes_for_granted: bool
    """Whether the question has no answer if the subject is absent, rather than the answer No or 0."""


_PICTURE = r"(?:image|photo|photograph|picture|pic|shot|snap|snapshot|frame)s?"
_SHOWS = r"(?:show(?:s|ing)?|contain(?:s|ing)?|featur(?:es?|ing)|includ(?:es?|ing)|depict(?:s|ing)?|ha(?:s|ve)|with|of)"
_LINK = (
    rf"(?:(?:that|which) )?(?:{_SHOWS}(?: got)?|(?:where|in which)(?: there (?:is|are)| (?:you|i|we) (?:can )?see)?)"
)
_THESE = r"(?:(?:any|all|one|some|each|of|the|this|that|these|those|my|our|a|an|every) )*"
_HELD = r"(?:(?:do|did|have|are|were|is) (?:i|we|you|there)(?: (?:have|got|take|taken|see))? )?"
_THAT_SHOW = rf"(?:is |are )?(?:{_LINK} )?"

_WORD = re.compile(r"""(?=\w)[^\s?!.,;:"\u201c\u201d()<>\[\]|*]+(?<!')""")
_POLITE = re.compile(
    r"^(?:(?:please|hey|hi|so|ok|okay|and|now|then|(?:can|could|would|will) you(?! (?:see|spot)\b)|"
    r"tell me(?! about)|do you know|i (?:wonder|want to know|would like to know)|check|say) )+"
)
_ASKS = re.compile(rf"(?:{'|'.join(sorted(phrases.WH_WORDS | phrases.AUXILIARIES))}|if|whether|any|count)\b")
_COMMAND = re.compile(r"(?:describe|explain|read|name|identify|summari[sz]e|caption|tell me about|look at|consider)\b")
_FIND = r"(?:find|show|list|get|search for|look for|locate)(?: me)?"
_PICTURE_OF = re.compile(rf"\b(?:{_PICTURE}|(?<=the )ones?) {_LINK} (.+)")
_IN_THE_PICTURE = re.compile(
    rf"\b(?:(?:visible|shown|present|pictured|seen) )?(?:anywhere )?(?:in|on|among|from|across|of) {_THESE}"
    rf"(?:{_PICTURE}|collection|album|folder|them|it)\b(?! {_LINK}\b| frame)|\b(?:anywhere|here|please|in total)\b"
)
# Each of these names the thing in its one group. The first that matches gives the kind.
_ABOUT_THE_COLLECTION = [
    (Kind.COUNT_IMAGES, rf"(?:how many|count) {_THESE}{_PICTURE}()"),
    (Kind.COUNT_IMAGES, rf"(?:in )?(?:how many|count) {_THESE}{_PICTURE} {_HELD}{_THAT_SHOW}(.+)"),
    (Kind.COUNT_IMAGES, rf"(?:how many|count) {_THESE}((?:(?!(?:are|in|on) )\S+ )+?){_PICTURE}\b(?! frame).*"),
    (
        Kind.WHICH_IMAGES,
        rf"(?:in which|which|what|{_FIND}) {_THESE}{_PICTURE} {_HELD}{_THAT_SHOW}(.+)",
    ),
    (Kind.WHICH_IMAGES, rf"{_FIND} (.+?)(?: {_PICTURE})?"),
    (Kind.EXISTS, rf"(?:do|does|is|are) (?:any|one|some) {_THESE}(?:{_PICTURE}|these|them) {_LINK} (.+)"),
    (Kind.EXISTS, rf"(?:does|do) {_THESE}(?:{_PICTURE}|it|this|these) (?!with |of ){_SHOWS} (.+)"),
    (Kind.EXISTS, rf"is (?:this|that|it) (?:an? {_PICTURE} of |(?=an? ))(.+)"),
    (Kind.EXISTS, r"(?:is|was) ((?:any|some)(?:one|body) .+)"),
    (
        Kind.EXISTS,
        r"(?:(?:is|are|was|were) there|(?:if|whether) there (?:is|are)|any|(?:do|did|can|have) (?:i|we|you) "
        rf"(?:ever )?(?:have|got|see|spot|take|taken|photograph)) (?:{_THESE}{_PICTURE} {_LINK} )?(.+?)(?: {_PICTURE})?",
    ),
    (Kind.EXISTS, r"(?:is|are) ((?:an?|any) .+) (?:visible|shown|present|pictured)"),
]
_WITHOUT_SUBJECT = {Kind.EXISTS: Kind.YES_NO, Kind.WHICH_IMAGES: Kind.OPEN}
_SETS_THE_SCENE = re.compile(
    r"(?:where|when|wherever|if|find|look at|see|consider|about|regarding)(?: there (?:is|are))? (.+)"
)


def check_text(text: str, name: str) -> str:
    """Refuse text that no model could use. Needs no model, so it can run before one loads."""
    if not isinstance(text, str):
        raise InputError(f"The {name} must be text, not {type(text).__name__}.")
    if not text.strip():
        raise InputError(f"The {name} is empty. Give some words.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The {name} has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Shorten it.")
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"The {name} holds bytes that are not UTF-8. Check the encoding that it was read with.")
    return text.strip()


def read_question(text: str, find: str | None = None) -> Question:
    text = check_text(text, "question")
    asking, context = _split(text)
    kind, subject, granted = _read_clause(asking)
    scene = _scene(context)
    if find is not None:
        scene = check_text(find, "phrase to find")
        if subject and set(subject.split()) & set(phrases.trim(scene.lower().split())):
            return Question(text, kind, scene, granted)  # the same thing, in the caller's words
    if scene is None:
        return Question(text, kind if subject else _WITHOUT_SUBJECT.get(kind, kind), subject, granted)
    if kind in (Kind.WHICH_IMAGES, Kind.COUNT_IMAGES):
        return Question(text, kind, scene if find else subject or scene, granted)
    # "In the photo with the dog, is there a ball?" is about the dog's photo, not about the collection.
    return Question(text, Kind.YES_NO if kind is Kind.EXISTS else kind, scene, takes_for_granted=True)


def _split(text: str) -> tuple[str, list[str]]:
    """The clause that asks, and the other clauses, as lower-case words."""
    text = text.lower().replace("\u2019", "'")
    text = re.sub(r"\b(what|who|where|how|there|that|it)'?s\b(?<!its)", r"\1 is", text)
    text = re.sub(r"\b(is|are|was|were|do|does|did)n'?t\b", r"\1", text)
    clauses: list[tuple[str, bool]] = []
    for sentence in re.split(r"(?<=[.?!:;])\s+|\n", text):
        parts = [_POLITE.sub("", " ".join(_WORD.findall(part))) for part in _parts(sentence)]
        clauses += [(part, "?" in sentence) for part in parts if part]
    if not clauses:
        return text, []

    def rank(position: int) -> tuple[bool, ...]:
        clause, in_question = clauses[position]
        return in_question, bool(_ASKS.match(clause)) and not _is_subordinate(clause), bool(_COMMAND.match(clause))

    asking = max(range(len(clauses)), key=rank)
    return clauses[asking][0], [clause for position, (clause, _) in enumerate(clauses) if position != asking]


def _parts(sentence: str) -> list[str]:
    """Split at commas and dashes, except within a list of adjectives, and where the comma was left out."""
    parts = re.split(r",\s*| [-\u2013\u2014]+ ", sentence)
    if len(parts) > 1:
        opens_clause = rf"\W*(?:{_ASKS.pattern}|{_COMMAND.pattern}|{_POLITE.pattern[1:]}|{_FIND} |in |for |on |yes\b)"
        joined = parts[:1]
        for part in parts[1:]:
            if re.match(opens_clause, part):
                joined.append(part)
            else:
                joined[-1] += f" {part}"
        return joined
    opening = re.match(rf"\W*(?:in|for|on|from) {_THESE}(?:{_PICTURE}|ones?) {_LINK} \S+ ?", sentence)
    asks = opening and re.compile(rf"\b{_ASKS.pattern}").search(sentence, opening.end())
    return [sentence[: asks.start()], sentence[asks.start() :]] if asks else parts


def _is_subordinate(clause: str) -> bool:
    """Tells "where there is a dog" from "where is the dog"."""
    return bool(re.match(r"(?:where|when|if) (?:there|the|an?|you|i|we|my)\b", clause))


def _scene(context: list[str]) -> str | None:
    """What the other clauses say about the image to look in."""
    for clause in context:
        found = _PICTURE_OF.search(clause) or _SETS_THE_SCENE.match(clause)
        if found and (scene := _subject(found[1].split())):
            return scene
    return None


def _read_clause(clause: str) -> tuple[Kind, str | None, bool]:
    # "Is there a ball in the photo with the dog?"
    inside = re.search(rf"\b(?:in|on|from) (?:the|that|my|our) (?:{_PICTURE}|one) {_LINK} (.+)", clause)
    if inside and not re.match(rf"{_FIND}\b", clause):
        return _plain_kind(clause), _subject(inside[1].split()), True
    for kind, pattern in _ABOUT_THE_COLLECTION:
        if found := re.fullmatch(pattern, clause):
            return kind, _subject(found[1].split()), kind is Kind.WHICH_IMAGES
    if found := re.fullmatch(rf"(?:is|are) ((?:an?|any) .+?) (?:in|on) {_THESE}{_PICTURE}", clause):
        return Kind.EXISTS, _subject(found[1].split()), False
    kind = _plain_kind(clause)
    if found := _PICTURE_OF.search(clause):
        return kind, _subject(phrases.before_predicate(found[1].split(), yes_no=kind is Kind.YES_NO)), True
    words = _IN_THE_PICTURE.sub("", _COMMAND.sub("", clause, count=1) if _COMMAND.match(clause) else clause).split()
    granted = kind is not Kind.COUNT or not phrases.DEFINITE.isdisjoint(words)
    return kind, _subject(phrases.topic(words)), granted


def _plain_kind(clause: str) -> Kind:
    if re.match(r"(?:how many|count|what is the number of)\b", clause):
        return Kind.COUNT
    offers_alternatives = re.search(r" or (?!not?\b)", clause) and not re.match(r"\w+ there\b", clause)
    if clause.partition(" ")[0] in phrases.AUXILIARIES | {"if", "whether"} and not offers_alternatives:
        return Kind.YES_NO
    return Kind.OPEN


def _subject(words: list[str]) -> str | None:
    phrase = re.sub(r"\b(?:any|some)(?:one|body)\b", "person", _IN_THE_PICTURE.sub("", " ".join(words)))
    phrase = " ".join(phrases.trim(phrase.split()))
    return None if re.fullmatch(rf"(?:{_PICTURE}|scene)?", phrase) else phrase
