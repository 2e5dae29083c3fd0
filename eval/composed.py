"""Score a planner on questions about MMReD's world that are not among its 24 tasks.

    python -m eval.composed checkpoints/mirage-small-mmred/planner

A plan is right if it gives the right plan's replies on a few sequences, from their true states. A question that gets
no plan is refused, which is right where the plan language cannot say it.
"""

from __future__ import annotations

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

import numpy as np

import mmred_env
from mirage.answering.inference.scan import scan
from mirage.backbones.backbone import LABELLED
from mirage.plans import Best, Plan
from mirage.query.grammar import Token
from mirage.query.numbers import first_number
from mirage.query.planner import Planner
from mirage.training.planner import composed
from mirage.training.planner.examples import Examples
from mirage.training.planner.forms import FORMS, ROLES, adjusted
from mirage.training.planner.labelling import GRAMMAR
from mirage.training.planner.mmred_plans import PERSON, ROOM, VOCABULARY

Case = tuple[str, str, Plan | None]  # a group, the question and the right plan
LENGTH = 32


class Truth:
    """A collection whose scores are a sequence's own states."""

    def __init__(self, states: Sequence[mmred_env.State]) -> None:
        self._states = states

    def __len__(self) -> int:
        return len(self._states)

    def logits(self, phrases: Sequence[str], rows: Sequence[int] | None = None) -> np.ndarray:
        pairs = [phrase.split(" in the ") for phrase in phrases]
        return np.array([[20 if one.room_of(who) == room else -20 for who, room in pairs] for one in self._states])

    def familiarity(self, phrase: str) -> float:
        return LABELLED

    def base_logits(self, phrases: Sequence[str]) -> np.ndarray:
        return np.full(len(phrases), -1.6)

    def dates(self) -> list[None]:
        return [None] * len(self)

    def videos(self) -> list[np.ndarray]:
        return []


def filled(plan: Plan, flags: set[str], values: dict[str, str | int]) -> Plan:
    tokens = (adjusted(token, flags) for token in GRAMMAR.tokens(plan))
    return GRAMMAR.parse([Token(kind, values[ROLES[value]] if value in ROLES else value) for kind, value in tokens])


def written() -> Iterator[Case]:
    for line in Path(__file__).with_name("composed_questions.txt").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            (form, *flags), pairs, text = (part.split() for part in line.split("|"))
            values = {role: int(one) if one.isdigit() else one for role, one in (pair.split("=") for pair in pairs)}
            plan = None if form == "-" else filled(getattr(composed, form)(set(flags)), set(flags), values)
            yield "Other wordings", " ".join(text), plan


def generated(wordnet: Path, count: int) -> Iterator[Case]:
    templates, random, made = Examples(wordnet, 1).templates, Random("test"), Counter[str]()
    forms = {name: form for name, form in FORMS.items() if name.startswith("composed")}
    while made.total() < 2 * count:
        (name,) = random.choices(list(forms), [form.weight for form in forms.values()])
        wording = templates.expand(name, random)
        group = "Combinations held out" if composed.is_held_out(name, wording.flags) else "Combinations trained on"
        values: dict[str, str | int] = dict(zip("PQ", random.sample(PERSON.values, 2), strict=True))
        values |= dict(zip("RS", random.sample(ROOM.values, 2), strict=True))
        for role in "XYK":
            values[role] = (
                first_number(" ".join(word for word, own in wording.words if own == role), ordinals=True) or 0
            )
        if made[group] < count and max(map(int, map(values.__getitem__, "XY"))) < LENGTH and int(values["K"]) < 5:
            made[group] += 1
            words = (str(values[role]) if role and role in "PQRS" else word for word, role in wording.words)
            yield group, " ".join(words), filled(forms[name].plan(wording.flags), wording.flags, values)  # type: ignore[misc, arg-type]


def _outcome(plan: Plan, truth: Truth) -> object:
    result = scan(plan, truth, vocabulary=VOCABULARY)
    return result.rows[:1] if result.value is None else result.value


def verdict(plan: Plan | None, right: Plan | None, sequences: list[Truth]) -> str:
    if plan == right:
        return "right"
    if plan is None or right is None:
        return "refused" if plan is None else "wrong"
    replies = ([_outcome(one, truth) for one in (plan, right)] for truth in sequences)
    return "right" if all(ours == theirs for ours, theirs in replies) else "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("planner", type=Path)
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"))
    parser.add_argument("--questions", type=int, default=300, help="generated, of each group")
    args = parser.parse_args()
    planner, verdicts = Planner.load(args.planner), defaultdict[str, Counter[str]](Counter)
    sequences = [Truth(sample.states) for sample in mmred_env.generate([LENGTH], 1)[:12]]
    for group, text, right in (*written(), *generated(args.wordnet, args.questions)):
        plan = planner.read(text, VOCABULARY).plan
        verdicts[group][verdict(None if isinstance(plan, Best) else plan, right, sequences)] += 1
    for group, counts in verdicts.items():
        print(f"{group:26}" + ", ".join(f"{counts[one]} {one}" for one in ("right", "wrong", "refused")))


if __name__ == "__main__":
    main()
