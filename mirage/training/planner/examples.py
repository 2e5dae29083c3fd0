"""Labelled questions without end: a rule's wording or a written request, varied, and with the slips of real typing."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from random import Random

from mirage.plans import Plan
from mirage.query.config import Kind
from mirage.training.planner import people
from mirage.training.planner.composed import P, Q, R, S, is_held_out
from mirage.training.planner.forms import FORMS
from mirage.training.planner.labelling import GRAMMAR, Example, Request, by_form, by_heading, label
from mirage.training.planner.lexicon import Lexicon
from mirage.training.planner.mmred_plans import gold_plan
from mirage.training.planner.slips import typed
from mirage.training.planner.templates import WORDINGS, Templates, sections
from mirage.training.planner.varying import Variations

_SHARES = {"rules": 29, "written": 59, "people": 8, "captions": 4}
_NAMES = "sandra mary john daniel michael anna tom priya wei omar lucy carlos grandma dad emma noah"
_ROOMS = "kitchen bathroom garden office bedroom hallway garage attic cellar lounge study library"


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
        rules = (line for file in WORDINGS.glob("*.txt") for _, line in sections(file) if "|" in line)
        self.lexicon = Lexicon(wordnet, set(re.findall("[a-z]+", re.sub(r"<.*?>|\{.*?\}", " ", " ".join(rules)))))
        self.templates = Templates(self.lexicon.sources() | {"name": _name, "room": _room})
        self._totals = list(accumulate(form.weight * (not name.startswith("composed")) for name, form in FORMS.items()))
        self._house_totals = list(accumulate(form.weight * form.in_house for form in FORMS.values()))
        self._line_totals = list(accumulate(line.totals[-1] for _, line in self.templates.requests))
        self._asked = list(people.peoples_questions(coco / "questions" / "train2017.jsonl").values()) if coco else []
        self._variations = Variations(self.templates, people.peoples_captions(coco) if coco else [])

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
            return self._finished(random.choice(self._asked), random, chatter=0.2)
        if source == "captions":
            return self._finished(self._variations.description(random), random, chatter=0.2)
        if source == "written":
            ((heading, line),) = random.choices(self.templates.requests, cum_weights=self._line_totals)
            request = by_heading(heading, self.templates.expand(line, random).spans)
            return self._finished(self._variations.reworded(request, random), random, chatter=0.2)
        return self._by_rule(self._totals, random)

    def _by_rule(self, totals: list[float], random: Random) -> Example:
        name, form = random.choices(list(FORMS.items()), cum_weights=totals)[0]
        while is_held_out(name, (wording := self.templates.expand(name, random)).flags) and form.in_house:
            pass
        if self._left_out and form.plan and _shape(form.plan(wording.flags)) in self._left_out:
            return self._by_rule(totals, random)
        request = by_form(form, wording)
        if not form.in_house:
            return self._finished(request, random, chatter=0.8)
        return label(typed(self._variations.chatty(request, random, 0.5), random), declared=random.random() < 0.93)

    def _finished(self, request: Request, random: Random, chatter: float) -> Example:
        if request.kind not in (Kind.FOREIGN, Kind.OFF_TOPIC):
            request = self._variations.chatty(self._variations.qualified(request, random), random, chatter)
        return label(typed(request, random), declared=random.random() < 0.1)


def _shapes(task: str) -> set[tuple[str, ...]]:
    """Those of an MMReD task's plans. A composed question may have one of them too."""
    return {
        _shape(gold_plan(task, person=P, other_person=Q, room=R, other_room=S, most=most)) for most in (True, False)
    }


def _shape(plan: Plan | None) -> tuple[str, ...]:
    return tuple(token.kind for token in GRAMMAR.tokens(plan)) if plan else ()


def _name(random: Random) -> str:
    return random.choice(_NAMES.split())


def _room(random: Random) -> str:
    return random.choice(_ROOMS.split())
