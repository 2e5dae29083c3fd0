"""Labelled questions without end: a rule's wording or a written request, chatter, and the slips of real typing."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from random import Random

from mirage.plans import Plan
from mirage.query import config
from mirage.query.config import NO_PLAN, UNPLANNED, Tag
from mirage.query.function_words import ARTICLES
from mirage.query.grammar import Grammar
from mirage.query.query import Kind
from mirage.query.words import MAX_WORDS, Word, recognise
from mirage.training.planner import written
from mirage.training.planner.composed import P, Q, R, S, is_held_out
from mirage.training.planner.forms import FORMS, ROLES, Form, adjusted
from mirage.training.planner.lexicon import Lexicon
from mirage.training.planner.mmred_plans import PERSON, ROOM, VOCABULARY, gold_plan
from mirage.training.planner.templates import WORDINGS, Templates
from mirage.training.planner.varying import Variations

GRAMMAR = Grammar(VOCABULARY)
KINDS = (NO_PLAN, UNPLANNED, *GRAMMAR.kinds)
LISTS = tuple(variable.name for variable in VOCABULARY.variables)

_SHARES = {"rules": 40, "written": 42, "people": 14, "captions": 4}
_TAGS = dict.fromkeys("FGPQRS", Tag.FIND) | {"J": Tag.JOIN, "A": Tag.ASKED} | dict.fromkeys("BCN", Tag.OTHER)
_LISTED = dict.fromkeys("PQ", PERSON.name) | dict.fromkeys("RS", ROOM.name)
_FORMATS = {Kind.YES_NO: "yes_no", Kind.EXISTS: "yes_no", Kind.COUNT: "number", Kind.COUNT_IMAGES: "number"}
_NAMES = "sandra mary john daniel michael anna tom priya wei omar lucy carlos grandma dad emma noah"
_ROOMS = "kitchen bathroom garden office bedroom hallway garage attic cellar lounge study library"
_SHORT = {"you": "u", "are": "r", "with": "w", "please": "pls", "the": "teh", "there": "their", "and": "n"}
_SHORT |= {"too": "to", "any": "ne", "people": "ppl", "that": "tht", "what": "wat", "does": "dose", "is": "iz"}
_SKIPPABLE = {"is", "are", "do", "does", "that", "there", "you", "it"}
_FILLERS = "just like actually um really maybe uh basically please exactly specifically possibly definitely then still"

Labelled = list[tuple[str, str | None]]  # words and their roles


@dataclass(frozen=True)
class Example:
    words: list[Word]
    form: int
    tags: list[Tag]
    plan: list[tuple[str, list[int]]]
    """Each token's kind, and the positions of the words that fill it."""


class Examples:
    """``examples[n]`` depends on the seed and ``n`` alone, whatever the number of workers."""

    def __init__(
        self,
        wordnet: Path,
        length: int,
        seed: int = 0,
        coco: Path | None = None,
        house: float = 0,
        leave_out: Sequence[str] = (),
    ) -> None:
        """``house`` is the share of questions about people in rooms, beyond the few that there always are."""
        self._length, self._seed, self._house = length, seed, house
        self._left_out = {shape for task in leave_out for shape in _shapes(task)}
        text = re.sub(r"(?m)^ *# .*|^\w+:|<.*?>|\{.*?\}", " ", "\n".join(map(_read, WORDINGS.glob("*.txt"))))
        self.lexicon = Lexicon(wordnet, set(re.findall("[a-z]+", text)))
        self.templates = Templates(self.lexicon.sources() | {"name": _name, "room": _room})
        self._totals = list(accumulate(form.weight * (not name.startswith("composed")) for name, form in FORMS.items()))
        self._house_totals = list(accumulate(form.weight * form.in_house for form in FORMS.values()))
        self._written = written.model_written()
        asked = None if coco is None else coco / "questions" / "train2017.jsonl"
        self._asked = [] if asked is None else written.peoples_questions(asked, written.WRITTEN / "people.txt")
        captions = [] if coco is None else written.peoples_captions(coco)
        self._variations = Variations(self._written, captions, self.lexicon.sources())

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, number: int) -> Example:
        if not 0 <= number < self._length:
            raise IndexError(number)
        random = Random(f"{self._seed} {number}")
        if self._house and random.random() < self._house:
            return self._by_rule(self._house_totals, random)
        (source,) = random.choices(list(_SHARES), list(_SHARES.values()))
        if source == "people" and self._asked:
            return self._label_written(random.choice(self._asked), random)
        if source == "captions":
            return self._label_written(self._variations.description(random), random)
        if source == "written":
            return self._label_written(self._variations.vary(random.choice(self._written), random), random)
        return self._by_rule(self._totals, random)

    def _by_rule(self, totals: list[float], random: Random) -> Example:
        name, form = random.choices(list(FORMS.items()), cum_weights=totals)[0]
        while is_held_out(name, (wording := self.templates.expand(name, random)).flags) and form.in_house:
            pass
        if self._left_out and form.plan and _shape(form.plan(wording.flags)) in self._left_out:
            return self._by_rule(totals, random)
        labelled = _typed(self._with_chatter(wording.words, form, random), random)
        return label(form, labelled, wording.flags, declared=random.random() < (0.93 if form.in_house else 0.15))

    def _label_written(self, request: written.Written, random: Random) -> Example:
        """Here a word's role is the number of its span."""
        roles: Labelled = [
            (word, None if tag is Tag.NONE else str(number))
            for number, (span, tag) in enumerate(zip(request.spans, request.tags(), strict=True))
            for word in span.words
        ]
        if request.kind not in (Kind.FOREIGN, Kind.OFF_TOPIC) and random.random() < 0.3:
            roles = self._with_chatter(roles, Form(1, request.kind), random)
        texts, spans = zip(*_typed(roles, random), strict=True)
        words = recognise(texts, VOCABULARY) if random.random() < 0.1 else [Word(text) for text in texts]
        tags, slots = request.tags(), iter(request.slots())
        plan = []
        for step in request.steps or [NO_PLAN]:
            slot = str(next(slots)) if step == "_" else ""
            plan.append(("<phrase>" if slot else step, [at for at, span in enumerate(spans) if span == slot]))
        # "How many dogs?" may get a 0. "How many legs has the dog?" takes the dog for granted.
        granted = request.kind not in (Kind.EXISTS, Kind.COUNT_IMAGES)
        if request.kind is Kind.COUNT:
            granted = not any(
                before.words[-1] in ("many", "of") and span.mark == written.FOUND
                for before, span in pairwise(request.spans)
            )
        form = config.FORMS.index((request.kind, granted))
        tagged = [Tag.NONE if span is None else tags[int(span)] for span in spans]
        # With nothing between two phrases, no tag can show where one ends.
        ends = (places[-1] for kind, places in plan if kind == "<phrase>")
        run_together = any(tagged[end + 1 : end + 2] == [tagged[end]] for end in ends)
        return Example(words, form, tagged, [(UNPLANNED, [])] if run_together else plan)

    def _with_chatter(self, words: Labelled, form: Form, random: Random) -> Labelled:
        def chatter(rule: str, chance: float) -> Labelled:
            fits = _FORMATS.get(form.kind, "any") if random.random() < 0.8 else "any"
            wanted = random.random() < chance * (0.5 if form.in_house else 1)
            return self.templates.expand(rule, random, {"format": f"format_{fits}"}).words if wanted else []

        longer = [*chatter("before", 0.03), *chatter("before", 0.25), *words, *chatter("after", 0.18)]
        return longer if len(longer) <= MAX_WORDS else words


def label(form: Form, labelled: Labelled, flags: set[str], *, declared: bool) -> Example:
    """``declared`` is whether the checkpoint has lists of people and rooms."""
    texts, roles = zip(*labelled, strict=True)
    if form.in_house:
        words = [Word(text, _LISTED.get(role or "") if declared else None) for text, role in labelled]
    else:  # a photo's kitchen is marked too
        words = recognise(texts, VOCABULARY) if declared else [Word(text) for text in texts]
    steps: list[tuple[str, list[int]]] = [(NO_PLAN if form.plan is None else UNPLANNED, [])]
    plan = form.plan(flags) if form.plan else None
    if plan and (declared or _LISTED.keys().isdisjoint(roles)):
        steps = [
            (adjusted(token, flags).kind, [at for at, role in enumerate(roles) if role == ROLES.get(token.value, "")])
            for token in GRAMMAR.tokens(plan)
        ]
    tags = [_TAGS.get(role or "", Tag.NONE) for role in roles]
    return Example(words, config.FORMS.index((form.kind, form.granted)), tags, steps)


def _shapes(task: str) -> set[tuple[str, ...]]:
    """Those of an MMReD task's plans. A composed question may have one of them too."""
    return {
        _shape(gold_plan(task, person=P, other_person=Q, room=R, other_room=S, most=most)) for most in (True, False)
    }


def _shape(plan: Plan | None) -> tuple[str, ...]:
    return tuple(token.kind for token in GRAMMAR.tokens(plan)) if plan else ()


def _typed(words: Labelled, random: Random) -> Labelled:
    """As a hurried person might type them."""
    bare, terse = random.random() < 0.2, random.random() < 0.1
    slips = random.choice([0, 0, 0, 0.04, 0.12])
    typed: Labelled = []
    for (word, role), (following, _) in zip(words, [*words[1:], ("", None)], strict=True):
        if (bare and not word[0].isalnum()) or (terse and word in ARTICLES):
            continue
        if terse and word in _SKIPPABLE and random.random() < 0.3:
            continue
        if role is None and random.random() < 0.008:
            typed.append((random.choice(_FILLERS.split()), None))
        if word == "a" and following[:1] in tuple("aeiou") and random.random() < 0.9:
            word = "an"
        if bare:
            word = word.replace("'", "")
        if random.random() < slips and role not in ("X", "Y", "K"):
            word = _slip(word, random)
        typed.append((word, role))
    return typed or words


def _slip(word: str, random: Random) -> str:
    if word in _SHORT and random.random() < 0.4:
        return _SHORT[word]
    if len(word) < 2 or not word.isalpha():
        return word
    at = random.randrange(len(word) - 1)
    before, first, second, after = word[:at], word[at], word[at + 1], word[at + 2 :]
    stray = random.choice("abcdefghijklmnopqrstuvwxyz")
    middles = [second + first] * 2 + [first + first + second] + [first, second, first + stray] * (len(word) > 3)
    return before + random.choice(middles) + after


def _name(random: Random) -> str:
    return random.choice(_NAMES.split())


def _room(random: Random) -> str:
    return random.choice(_ROOMS.split())


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8")
