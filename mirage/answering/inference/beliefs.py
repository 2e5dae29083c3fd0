"""Each image on its own: from the logits of phrases to the probabilities of whole conditions."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mirage.answering.inference import logic
from mirage.answering.inference.collection import Collection
from mirage.answering.inference.finding import FAINTEST
from mirage.answering.inference.logits import SURE, logit, sigmoid, softmax
from mirage.answering.inference.needles import Needles
from mirage.answering.inference.order import order_of, ordered_logits
from mirage.config.calibration import ScanSettings, Verdict
from mirage.errors import InputError
from mirage.plans import language as lang
from mirage.plans.vocabulary import Vocabulary
from mirage.retrieval.reranker import Reranker

UNSEEN = -1
"""The row of an image of which nothing is known. It gives a condition's base rate."""
RAREST = 1e-4
"""A floor for base rates, so that a condition which must hold still counts as seen."""

# A few images say little about how unrelated ones score, so the usual logit of one stands in for this many more.
_USUAL_BACKGROUND, _STAND_INS = -7.0, 9
_HIGHEST_BACKGROUND = -3.0  # above this, the median image is no longer an unrelated one
_AS_USUAL = 1.0  # logits, by which unrelated images stray from the usual in everyday photos too
_MAX_CASES = 10_000
_MAX_WORK = 2 * 10**9  # multiplications
_CHUNK = 2**20  # images x cases at a time


@dataclass(frozen=True)
class Shortlist:
    """The candidates for "the" image that a question means. Exactly one of them is it."""

    rows: Sequence[int]
    verdict: Verdict


class Beliefs:
    """With a ``shortlist``, its images are all there is, and rows count among them.

    Yes and No start at ``even`` odds, or else from how common the things are.
    """

    def __init__(
        self,
        collection: Collection,
        plan: lang.Plan,
        vocabulary: Vocabulary,
        settings: ScanSettings,
        shortlist: Shortlist | None = None,
        even: bool = True,
    ) -> None:
        self.settings, self.shortlist, self._even = settings, shortlist, even
        self._rows = range(len(collection)) if shortlist is None else shortlist.rows
        self.size = len(self._rows)
        self.videos = collection.videos() if shortlist is None else ()
        self.exact = True
        """False once tests that depend on one another had to be taken as independent."""
        self.reranked: dict[tuple[int, str], float] = {}
        """The revised logits, by row and phrase."""
        self.tried: dict[int, set[tuple[int, str]]] = {}
        """What each reranker has been asked, by its id."""
        phrases = phrases_to_score(plan, vocabulary)
        self._group = {p: tuple(group) for group in vocabulary.alternatives() if group[0] in phrases for p in group}
        self._natural = _fetch(collection, phrases, None if shortlist is None else shortlist.rows)
        if ordered := {test for test in lang.phrases(plan) if lang.MARK in test}:
            self._add_ordered(ordered, order_of(collection)[0])
        self._background = {phrase: background(logits[:UNSEEN]) for phrase, logits in self._natural.items()}
        self._familiarity = {phrase: collection.familiarity(phrase) for phrase in phrases}
        # Of several picked images, the evidence is always weighed from even odds, and the prior is added to its sum.
        several = shortlist is None and isinstance(plan, lang.All | lang.Any)
        self._asked = _asked_about(plan) - self._group.keys() if even or several else set()

    def logits_of(self, condition: lang.Condition | None, bound: logic.Bound | None = None) -> tuple[np.ndarray, float]:
        """The condition's logit in each image, and in an image not yet seen."""
        tests = lang.phrases(condition, bound)
        if isinstance(condition, lang.Shows) and tests[0] not in self._group.keys() | self._asked:
            natural = self._natural[tests[0]]  # which spares a million images the way through probabilities
            return natural[:UNSEEN].copy(), float(natural[UNSEEN])
        if condition is None:
            return np.full(self.size, SURE), float(logit(1 - RAREST))
        probs = self.expect(lambda seen: [logic.holds(condition, seen, bound or {})], tests)[:, 0]
        return logit(probs[:UNSEEN]), float(logit(np.clip(probs[UNSEEN], RAREST, 1 - RAREST)))

    def usual_rate(self, condition: lang.Condition) -> float:
        """The share of the images, and of one more unseen, in which the condition holds at natural prior odds."""
        fair = slice(None) if self.shortlist is None else slice(UNSEEN, None)  # a shortlist is no fair sample
        seen = {phrase: sigmoid(logits[fair]) for phrase, logits in self._natural.items()}
        return float(logic.holds(condition, seen, {}).mean())

    def prior(self, witness: lang.Condition | None, images: float) -> float:
        """The logit, sight unseen, that some of so many images fit.

        It rises with their number, but only to even odds: many a collection lacks even an everyday thing altogether.
        """
        if self._even:
            return 0.0
        seen = {phrase: sigmoid(logits[UNSEEN]) for phrase, logits in self._natural.items()}
        rate = float(np.clip(logic.holds(witness, seen, {}), RAREST, 1 - RAREST))
        return float(logit(min(1 - (1 - rate) ** max(images, 1), max(rate, 0.5))))

    def spread(self, condition: lang.Condition | None, bound: logic.Bound | None = None) -> float:
        """How far off its logits may all be together, beyond what calibration met: a standard deviation."""
        settings, variance = self.settings, 0.0
        for phrase in self._judged(condition, bound):
            word = np.interp(
                self._familiarity[phrase], (0, 1, 2), (settings.strange_spread, settings.everyday_spread, 0)
            )
            variance += word**2 + (settings.far_spread * max(0, self._above_the_usual(phrase) - _AS_USUAL)) ** 2
        return math.sqrt(variance)

    def claimed(self, yes: float, condition: lang.Condition, logits: np.ndarray) -> float:
        """What is left of a Yes. A thing that is thought to be very rare makes even a poor match stand out."""
        if not self._even:  # faint matches add nothing to a likely one, since they share its error
            line = 0.0 if logits.max() > 0 else min(logits.max(), logit(FAINTEST))
            probs = sigmoid(logits[logits >= line])
            yes = min(yes, 1 - float((1 - probs).prod()))
        # The encoder may take a look-alike for an unfamiliar thing, in every image.
        least = min(map(self._familiarity.__getitem__, self._judged(condition)), default=1)
        return min(yes, 0.5 + (yes - 0.5) * (1 - 2 * self.settings.mistaken * math.sqrt(max(0, 1 - least))))

    def _judged(self, condition: lang.Condition | None, bound: logic.Bound | None = None) -> set[str]:
        return self._familiarity.keys() & lang.phrases(condition, bound) - self._group.keys()

    def _above_the_usual(self, phrase: str) -> float:
        """By how much unrelated images' logits are, here."""
        return self._background[phrase] - float(self._natural[phrase][UNSEEN]) + self.settings.usual_gap

    def presence(
        self,
        condition: lang.Condition | None,
        bound: logic.Bound | None = None,
        order: np.ndarray | slice = slice(None),
    ) -> Needles:
        """Whether any image fits the condition, and which do, with the images taken in ``order``."""
        logits, base = self.logits_of(condition, bound)
        logs, settings = (logits - base)[order], self.settings
        if not isinstance(condition, lang.Shows) or (phrase := condition.phrase(bound or {})) in self._group:
            return Needles(logs, settings)
        # Some phrases score high on every photo, which the images' independence would count many times over.
        discount = settings.background * self._above_the_usual(phrase)
        doubt = math.sqrt(1 + math.pi / 8 * self.spread(condition, bound) ** 2)  # a sigmoid, averaged over a normal
        return Needles(logs, settings, discount, settings.presence_weight / doubt)

    def expect(
        self, events: Callable[[logic.Probs], list[np.ndarray]], tests: list[str], rows: np.ndarray | None = None
    ) -> np.ndarray:
        """[rows, events]: the probability of each event, which makes ``tests``. By default every row, and then UNSEEN.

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
            probs = shared or events({**fixed, **{phrase: self._prob(phrase, chunk)[:, None] for phrase in free}})
            sums = [np.einsum("rc,rc->r", weights, np.broadcast_to(prob, weights.shape)) for prob in probs]
            chunks.append(np.stack(sums, axis=1))
        return np.concatenate(chunks).clip(0, 1)

    def least_certain(self, row: int, phrases: Sequence[str]) -> str | None:
        """The phrase whose logit in this image is nearest to zero, unless all are certain."""
        margins = {p: abs(logit(self._prob(p, np.array([row])))[0]) for p in phrases if lang.MARK not in p}
        return min((p for p in margins if margins[p] < SURE / 2), key=margins.__getitem__, default=None)

    def rerank(self, reranker: Reranker, row: int, phrase: str) -> bool:
        """Revise one logit, and say whether the reranker could."""
        (revised,) = reranker.rerank([self._rows[row]], phrase, self._natural[phrase][[row]])
        if not math.isnan(revised):
            self._natural[phrase][row] = self.reranked[row, phrase] = float(np.clip(revised, -SURE, SURE))
        return not math.isnan(revised)

    def _add_ordered(self, tests: set[str], order: np.ndarray) -> None:
        for phrase, mark, rest in (test.partition(lang.MARK) for test in tests):
            group = tuple(member + mark + rest for member in self._group.get(phrase, (phrase,)))
            self._natural |= {test: ordered_logits(test, self._natural, order) for test in group}
            self._group |= dict.fromkeys(group, group) if phrase in self._group else {}

    def _logits(self, phrase: str, rows: np.ndarray) -> np.ndarray:
        """A phrase that is asked about starts from even odds, and any other from its base rate."""
        natural = self._natural[phrase]
        if phrase not in self._asked:
            return natural[rows]
        if self.shortlist is None:
            evidence = self.settings.trust * (natural[rows] - natural[UNSEEN] - self.settings.context)
        else:
            evidence = self.shortlist.verdict.at_even_odds(natural[rows], natural[UNSEEN])
        return np.where(rows == self.size, 0, evidence)

    def _members(self, group: tuple[str, ...], rows: np.ndarray) -> np.ndarray:
        """[rows, members]. A phrase that has no alternatives is a group with its own absence."""
        logits = np.stack([self._logits(phrase, rows) for phrase in group], axis=1)
        return softmax(logits) if group[0] in self._group else sigmoid(np.hstack([logits, -logits]))

    def _prob(self, phrase: str, rows: np.ndarray) -> np.ndarray:
        if group := self._group.get(phrase):
            return self._members(group, rows)[:, group.index(phrase)]
        return sigmoid(self._logits(phrase, rows))


def phrases_to_score(plan: lang.Plan, vocabulary: Vocabulary) -> tuple[str, ...]:
    """Those that the plan tests, and their alternatives."""
    tested = {test.partition(lang.MARK)[0] for test in lang.phrases(plan)} - {""}
    return tuple(sorted(tested.union(*(group for group in vocabulary.alternatives() if tested & set(group)))))


def background(logits: np.ndarray) -> float:
    """An unrelated image's logit for a phrase, from every image's."""
    return min(float(np.median(np.append(logits, [_USUAL_BACKGROUND] * _STAND_INS))), _HIGHEST_BACKGROUND)


def _fetch(collection: Collection, phrases: Sequence[str], rows: Sequence[int] | None) -> dict[str, np.ndarray]:
    """Each phrase's logit in every image, and then in UNSEEN."""
    if not phrases:
        return {}
    base = np.asarray(collection.base_logits(phrases), dtype=np.float64).clip(logit(RAREST), logit(1 - RAREST))
    logits = np.vstack([collection.logits(phrases, rows), base]).clip(-SURE, SURE)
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
