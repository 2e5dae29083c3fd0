"""What is believed of each image on its own: from logits of phrases to the chances of whole conditions."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from mirage.errors import InputError
from mirage.scan import language as lang
from mirage.scan import logic
from mirage.scan.judge import Judge
from mirage.scan.odds import SURE, logit, sigmoid, softmax
from mirage.scan.settings import ScanSettings

UNSEEN = -1
"""The row of an image of which nothing is known. It gives a condition's base rate."""
RAREST = 1e-4
"""A floor for base rates, so that a condition which must hold still counts as seen."""

_MAX_CASES = 10_000
_MAX_WORK = 2 * 10**9  # multiplications
_CHUNK = 2**20  # images x cases at a time


class Beliefs:
    def __init__(self, judge: Judge, plan: lang.Plan, alternatives: list[list[str]], settings: ScanSettings) -> None:
        self._judge, self._settings, self.size = judge, settings, len(judge)
        self.exact = True
        """False once tests that depend on one another had to be taken as independent."""
        tested = set(lang.phrases(plan))
        self._group = {phrase: tuple(group) for group in alternatives if tested & set(group) for phrase in group}
        self._natural = _fetch(judge, sorted(tested | self._group.keys()))
        self._asked = _asked_about(plan) - self._group.keys()
        self._looked: set[tuple[int, str]] = set()

    def judged(self, condition: lang.Condition | None, bound: logic.Bound | None = None) -> tuple[np.ndarray, float]:
        """The condition's logit in each image, and in an image not yet seen."""
        tests = lang.phrases(condition, bound)
        chances = self.expect(lambda seen: [logic.holds(condition, seen, bound or {})], tests)[:, 0]
        return logit(chances[:UNSEEN]), float(logit(np.clip(chances[UNSEEN], RAREST, 1 - RAREST)))

    def usual_rate(self, condition: lang.Condition) -> float:
        """The share of the images, and of one more unseen, in which the condition holds at natural prior odds."""
        seen = {phrase: sigmoid(logits) for phrase, logits in self._natural.items()}
        return float(logic.holds(condition, seen, {}).mean())

    def expect(
        self, events: Callable[[logic.Chances], list[np.ndarray]], tests: list[str], rows: np.ndarray | None = None
    ) -> np.ndarray:
        """[rows, events]: the chance of each event, which makes ``tests``. By default every row, and then UNSEEN.

        Tests are independent unless they repeat a phrase or are alternatives. Those are tried case by case.
        """
        rows = np.arange(self.size + 1) if rows is None else rows
        uses = Counter(self._group.get(phrase, (phrase,)) for phrase in tests)
        tied = [group for group, count in uses.items() if count > 1]
        sizes = [len(group) if group[0] in self._group else 2 for group in tied]
        work = len(rows) * math.prod(sizes) * (1 if len(tied) == len(uses) else len(tests))
        if tied and (math.prod(sizes) > _MAX_CASES or work > _MAX_WORK):
            tied, sizes, self.exact = [], [], False
        cases = np.indices(sizes).reshape(len(sizes), math.prod(sizes))  # [groups, cases]: which member is shown
        fixed = {
            phrase: (shown == member).astype(float)
            for group, shown in zip(tied, cases, strict=True)
            for member, phrase in enumerate(group)
        }
        free = set(tests) - fixed.keys()
        shared = None if free else events(fixed)
        chunks = []
        for chunk in np.array_split(rows, 1 + len(rows) * cases.shape[1] // _CHUNK):
            weights = np.ones((len(chunk), 1))  # [rows, cases]
            for group in tied:
                weights = (weights[:, :, None] * self._members(group, chunk)[:, None]).reshape(len(chunk), -1)
            chances = shared or events({**fixed, **{phrase: self._chance(phrase, chunk)[:, None] for phrase in free}})
            sums = [np.einsum("rc,rc->r", weights, np.broadcast_to(chance, weights.shape)) for chance in chances]
            chunks.append(np.stack(sums, axis=1))
        return np.concatenate(chunks).clip(0, 1)

    def doubtful(self, row: int, phrases: Sequence[str]) -> str | None:
        """The least certain of the phrases that have not been looked at in this image."""
        doubt = {p: abs(logit(self._chance(p, np.array([row])))[0]) for p in phrases if (row, p) not in self._looked}
        return min((p for p in doubt if doubt[p] < SURE / 2), key=doubt.__getitem__, default=None)

    def look(self, row: int, phrase: str) -> bool:
        """Take a look in detail, and say whether one could be taken."""
        self._looked.add((row, phrase))
        revised = self._judge.look(row, phrase)
        if revised is None or math.isnan(revised):
            return False
        self._natural[phrase][row] = np.clip(revised, -SURE, SURE)
        return True

    def _logits(self, phrase: str, rows: np.ndarray) -> np.ndarray:
        """A phrase that is asked about starts from even odds, and any other from its base rate."""
        natural = self._natural[phrase]
        if phrase not in self._asked:
            return natural[rows]
        evidence = self._settings.trust * (natural[rows] - natural[UNSEEN] - self._settings.context)
        return np.where(rows == self.size, 0, evidence)

    def _members(self, group: tuple[str, ...], rows: np.ndarray) -> np.ndarray:
        """[rows, members]. A phrase that has no alternatives is a group with its own absence."""
        logits = np.stack([self._logits(phrase, rows) for phrase in group], axis=1)
        return softmax(logits) if group[0] in self._group else sigmoid(np.hstack([logits, -logits]))

    def _chance(self, phrase: str, rows: np.ndarray) -> np.ndarray:
        if group := self._group.get(phrase):
            return self._members(group, rows)[:, group.index(phrase)]
        return sigmoid(self._logits(phrase, rows))


def _fetch(judge: Judge, phrases: list[str]) -> dict[str, np.ndarray]:
    """Each phrase's logit in every image, and then in UNSEEN."""
    if not phrases:
        return {}
    base = logit(np.asarray(judge.base_rates(phrases), dtype=np.float64).clip(RAREST, 1 - RAREST))
    logits = np.vstack([judge.shows(phrases), base]).clip(-SURE, SURE)
    if np.isnan(logits).any():
        raise InputError("The model gave scores that are not numbers. Load it with dtype='float32'.")
    return dict(zip(phrases, logits.T.copy(), strict=True))


def _asked_about(plan: lang.Plan) -> set[str]:
    """The phrases of a yes/no question about images that something else has picked."""
    match plan:
        case lang.All(condition, where) | lang.Any(condition, where) if where is not None:
            return set(lang.phrases(condition)) - set(lang.phrases(where))
        case lang.First(where, lang.Condition() as value) | lang.Last(where, lang.Condition() as value):
            return set(lang.phrases(value)) - set(lang.phrases(where))
        case lang.At(_, lang.Condition() as value):
            return set(lang.phrases(value))
    return set()
