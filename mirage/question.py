"""Reading a question: what kind of reply it wants, and which of its words say what to find.

The retriever is far better at "dog in the park" than at "What is the dog in the park doing?". These are rules of
general English, with no knowledge of objects. Callers override them with ``find``.
"""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass, replace

from mirage.english import phrases
from mirage.english.clauses import COMMAND, FIND, LINK, PICTURE, SHOWS, THESE, split_clauses
from mirage.errors import InputError
from mirage.scan.language import All, And, Any, Condition, Count, First, Last, List, Not, Plan, Shows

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
    needs_every_image: bool = False
    """Whether the best matches cannot settle it, as with all, how many photos, first or most. It calls for a scan."""
    asked: str | None = None
    """What a yes/no question wants seen in the subject's image: "dog" in "In the truck photo, is there a dog?"."""
    plan: Plan | None = None
    """How a scan would answer. None when the question is not of that kind, or no valid plan came out."""
    notes: tuple[str, ...] = ()
    """What the user should know about how it was read."""

    def finding(self, find: str | None) -> Question:
        """With the caller's words for what to find: the subject more exactly, or else the image to look in."""
        if find is None:
            return self
        find = check_text(find, "phrase to find")
        same = bool(self.subject) and set((self.subject or "").lower().split()) <= set(find.lower().split())
        if self.kind is Kind.EXISTS and not same:
            plan = replace(self.plan, where=Shows(find)) if isinstance(self.plan, All | Any) else self.plan
            return replace(self, kind=Kind.YES_NO, subject=find, takes_for_granted=True, asked=self.subject, plan=plan)
        granted = self.takes_for_granted or (self.kind is Kind.COUNT and not same)
        return replace(self, subject=find, takes_for_granted=granted, plan=self._plan_finding(find))

    def _plan_finding(self, find: str) -> Plan | None:
        plan = self.plan
        if isinstance(plan, All | Any) and plan.where is None:
            return replace(plan, condition=_swapped(plan.condition, self.subject, find))
        if isinstance(plan, All | Any | Count | List | First | Last):
            return replace(plan, where=_swapped(plan.where, self.subject, find))
        return plan


def _swapped(condition: Condition | None, subject: str | None, find: str) -> Condition:
    """``find`` in the subject's place. What the condition says must be absent stays so."""
    match condition:
        case Not(absent):
            return Not(Shows(find)) if absent == Shows(subject or "") else Shows(find) & condition
        case And(_, Not() as absent):
            return Shows(find) & absent
    return Shows(find)


_THEM = rf"(?:{PICTURE}|ones?|these|those|them)"
_HELD = r"(?:(?:do|did|have|are|were|is) (?:i|we|you|there)(?: (?:have|got|take|taken|see))? )?"
_THAT_SHOW = rf"{_HELD}(?:is |are )?(?:{LINK} )?"
_HOW_MANY = r"(?:(?:in )?how many|count|what is the number of)"
_I_HAVE = r"(?:do|did|can|have) (?:i|we|you) (?:ever )?(?:have|got|see|spot|take|taken|photograph|go(?: to)?|been to)"
_PICTURE_OF = re.compile(rf"\b(?:{PICTURE}|(?<=the )ones?) {LINK} (.+)")
_IN_THE_PICTURE = re.compile(
    rf"\b(?:(?:visible|shown|present|pictured|seen) )?(?:anywhere )?(?:in|on|among|from|across|of|for) {THESE}"
    rf"(?:{PICTURE}|collection|album|folder|them|it)\b(?! {LINK}\b| frame)|\b(?:anywhere|here|please|in total)\b"
)
# Each of these names the thing in its one group. The first that matches gives the kind.
_ABOUT_THE_COLLECTION = [
    (Kind.COUNT_IMAGES, rf"{_HOW_MANY} {THESE}{PICTURE}(?: are there| do (?:i|we) have)?(?: in total)?()"),
    (Kind.COUNT_IMAGES, rf"{_HOW_MANY} {THESE}(?:{PICTURE}|of (?:these|those|them)) {_THAT_SHOW}(.+)"),
    (Kind.COUNT_IMAGES, rf"{_HOW_MANY} {THESE}((?:(?!(?:are|in|on) )\S+ )+?){PICTURE}\b(?! frame).*"),
    (Kind.COUNT_IMAGES, rf"how many times {_I_HAVE} (.+)"),
    (Kind.COUNT_IMAGES, r"how many (.+) (?:do|did|have) (?:i|we) (?:have|got|take|taken)"),
    (Kind.WHICH_IMAGES, rf"(?:in which|which|what|{FIND}|list|get|give me) {THESE}{PICTURE} {_THAT_SHOW}(.+)"),
    (Kind.WHICH_IMAGES, rf"(?:which|{FIND}) {THESE}{_THEM} (?:{LINK} |(?=do not |does not ))(.+)"),
    (Kind.WHICH_IMAGES, rf"(?:all |my )*{PICTURE} {LINK} (.+)"),
    (Kind.WHICH_IMAGES, rf"{FIND} (?!me\b|wh|how\b|out\b)(.+?)(?: {PICTURE})?"),
    (Kind.EXISTS, rf"(?:do|does|is|are) (?=any |one |some |all |each |every ){THESE}{_THEM} {LINK} (.+)"),
    (Kind.EXISTS, rf"(?:does|do) {THESE}(?:{PICTURE}|it|this|these) (?!with |of ){SHOWS} (.+)"),
    (Kind.EXISTS, rf"is (?:this|that|it) (?:an? {PICTURE} of |(?=an? ))(?!.* or )(.+)"),
    (Kind.EXISTS, r"(?:is|was|does|did) ((?:any|some)(?:one|body) .+)"),
    (
        Kind.EXISTS,
        rf"(?:(?:is|are|was|were) there|(?:if|whether) there (?:is|are)|any|{_I_HAVE}) "
        rf"(?!(?:any|some)thing |more |fewer )(?:{THESE}{PICTURE} {LINK} )?(.+?)(?: {PICTURE})?",
    ),
    (Kind.EXISTS, rf"(?:is|are) ((?:an?|any) .+?) (?:visible|shown|present|pictured|(?:in|on) {THESE}{PICTURE})"),
]
_EVERY_PICTURE = re.compile(rf"(?:^(?:do|does|is|are)|\bin) (?:all|each|every) {THESE}{_THEM}\b")
_LACKING = re.compile(r"(?:(?:do|does|that|which|have|has) )*(?:no|not|without|lacks?|nobody|nothing)\b")
_SETS_THE_SCENE = re.compile(
    r"(?:where|when|wherever|if|find|look at|see|consider|about|regarding)(?: there (?:is|are))? (.+)"
)
_WITHOUT_SUBJECT = {Kind.EXISTS: Kind.YES_NO, Kind.WHICH_IMAGES: Kind.OPEN}
_REFERS_BACK = frozenset(("it", "he", "she", "they", "them", "its", "his", "her", "their"))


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
    asking, context = split_clauses(text)
    question = _read_clause(text, asking)
    scene = _scene(context)
    if question.subject is None and not _REFERS_BACK.isdisjoint(asking.split()):
        scene = scene or _antecedent(context)
    if find is not None:
        find = check_text(find, "phrase to find")
        if scene is None and question.subject and set(question.subject.split()) <= set(find.lower().split()):
            return replace(question, subject=find)  # the same thing, more exactly
        scene = find
    if scene is None:
        kind = question.kind if question.subject else _WITHOUT_SUBJECT.get(question.kind, question.kind)
        return replace(question, kind=kind)
    if question.kind in (Kind.WHICH_IMAGES, Kind.COUNT_IMAGES):
        return replace(question, subject=find or question.subject or scene)
    # "In the photo with the dog, is there a ball?" is about the dog's photo, not about the collection.
    return Question(text, Kind.YES_NO if question.kind is Kind.EXISTS else question.kind, scene, True)


def _scene(context: list[str]) -> str | None:
    """What the other clauses say about the image to look in."""
    for clause in context:
        found = _PICTURE_OF.search(clause) or _SETS_THE_SCENE.match(clause)
        if found and (scene := _subject(found[1].split())):
            return scene
    return None


def _antecedent(context: list[str]) -> str | None:
    """What "it" stands for in "There is a red bus. What number is it?"."""
    return next(filter(None, (_subject(phrases.first_noun_phrase(clause.split())) for clause in context)), None)


def _read_clause(text: str, clause: str) -> Question:
    # "Is there a ball in the photo with the dog?"
    inside = re.search(rf"\b(?:in|on|from) (?:the|that|my|our) (?:{PICTURE}|one) {LINK} (.+)", clause)
    if inside and not re.match(rf"{FIND}\b", clause):
        return Question(text, _plain_kind(clause), _subject(inside[1].split()), True)
    for kind, pattern in _ABOUT_THE_COLLECTION:
        if found := re.fullmatch(pattern, clause):
            subject = _subject(found[1].split())
            if kind is Kind.COUNT_IMAGES:  # only a question with no condition at all may count every image
                subject = subject or found[1] or None
            every = bool(_EVERY_PICTURE.search(clause) or _LACKING.match(found[1]))
            return Question(text, kind, subject, kind is Kind.WHICH_IMAGES, every)
    kind = _plain_kind(clause)
    if found := _PICTURE_OF.search(clause):
        words = phrases.before_predicate(found[1].split(), yes_no=kind is Kind.YES_NO)
        return Question(text, kind, _subject(words), True)
    command = COMMAND.match(clause)
    words = _IN_THE_PICTURE.sub("", clause[command.end() if command else 0 :]).split()
    granted = kind is not Kind.COUNT or (words[:1] != ["count"] and not phrases.DEFINITE.isdisjoint(words))
    return Question(text, kind, _subject(phrases.topic(words)), granted)


def _plain_kind(clause: str) -> Kind:
    if re.match(rf"{_HOW_MANY}\b", clause):
        return Kind.COUNT
    offers_alternatives = re.search(r" or (?!not?\b)", clause) and not re.match(r"\w+ there (?!more|fewer)", clause)
    if clause.partition(" ")[0] in phrases.AUXILIARIES | {"if", "whether"} and not offers_alternatives:
        return Kind.YES_NO
    return Kind.OPEN


def _subject(words: list[str]) -> str | None:
    phrase = re.sub(r"\b(?:any|some)(?:one|body)\b", "person", _IN_THE_PICTURE.sub("", " ".join(words)))
    phrase = " ".join(phrases.trim(phrase.split()))
    # "this photo", "the scene in detail" and "a caption" name nothing that can be seen.
    return None if re.fullmatch(rf"(?:(?:{PICTURE}|scene|caption|description)(?: in .*| \w+ly)?)?", phrase) else phrase
