"""The steps that pick one image by its place in the order, and read a value from it: first, last and at."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mirage.answering.inference import logic
from mirage.answering.inference.beliefs import Beliefs
from mirage.answering.inference.finding import WORTH_CITING, Finding, yes_or_no
from mirage.answering.inference.logits import sigmoid
from mirage.answering.inference.totals import named, take_for_granted
from mirage.plans import language as lang

_NEGLIGIBLE = 1e-9


def pick(plan: lang.First | lang.Last | lang.At, order: np.ndarray, beliefs: Beliefs) -> Finding:
    """``order`` holds the rows from first to last. A value that is no matter of probability is left unread."""
    value, where = plan.value, None if isinstance(plan, lang.At) else plan.where
    if isinstance(plan, lang.Last):
        order = order[::-1]
    needs_a_value = where is None and isinstance(value, lang.Which) and not isinstance(plan, lang.At)
    if needs_a_value and isinstance(value, lang.Which):
        where = lang.Some(value.over, value.condition, value.but)

    picked = np.zeros(beliefs.size)  # the probability of each image to be the one
    finding = Finding(rows=order[:0], probs=np.ones(beliefs.size))
    there = 1.0
    if where is None:
        position = plan.position if isinstance(plan, lang.At) else 1
        picked[order[position - 1 if position > 0 else position]] = 1
    else:
        logits, needles = beliefs.logits_of(where)[0], beliefs.presence(where, order=order)
        picked[order] = needles.first()
        take_for_granted(finding, where, needles, beliefs.settings.granted)
        back = np.argsort(order)
        finding.doubts = [(phrases, doubt[back]) for phrases, doubt in finding.doubts]
        finding.doubts.append((lang.phrases(where), picked * (1 - needles.probs()[back])))
        finding.probs = sigmoid(logits)
        if needs_a_value:  # "Nobody" is then a reply like any other
            there, finding.missing = float(sigmoid(needles.evidence)), None

    ranked = np.argsort(-picked, kind="stable")
    finding.rows = ranked[: max(1, int((picked > WORTH_CITING).sum())) if there > 0.5 else 0]
    if not isinstance(value, lang.Which | lang.HowMany | lang.Condition):
        finding.unread, finding.is_choice = float(picked.max()), value is None or isinstance(value, lang.Date)
        return finding

    chosen = _Chosen(where, value, picked, beliefs)
    if isinstance(value, lang.HowMany):
        finding.counts = chosen.expect(lambda seen: logic.tally(logic.each(value, seen, {})))
    elif isinstance(value, lang.Which):
        finding.replies = {reply: there * prob for reply, prob in _which(value, chosen).items()}
        finding.replies[value.over.none] += 1 - there
    else:
        finding.replies = yes_or_no(float(chosen.expect(lambda seen: [logic.holds(value, seen, {})])[0]))
    best = max(finding.replies.values() if finding.counts is None else finding.counts)
    finding.doubts.append((lang.phrases(value), picked * best * (1 - best)))
    return finding


class _Chosen:
    """The image that was picked, whichever it is."""

    def __init__(self, where: lang.Condition | None, value: lang.Node, picked: np.ndarray, beliefs: Beliefs) -> None:
        self._where, self._beliefs = where, beliefs
        self._tests = lang.phrases(where) + lang.phrases(value)
        self._rows = np.flatnonzero(picked > _NEGLIGIBLE)
        self._weights = picked[self._rows]

    def expect(self, events: Callable[[logic.Probs], list[np.ndarray]]) -> np.ndarray:
        """The probability of each event in it. That it fits may itself tell something of them."""

        def and_fits(seen: logic.Probs) -> list[np.ndarray]:
            fits = logic.holds(self._where, seen, {})
            return [fits, *(fits * prob for prob in events(seen))]

        joint = self._beliefs.expect(and_fits, self._tests, self._rows)
        return self._weights @ (joint[:, 1:] / joint[:, :1].clip(1e-300))


def _which(value: lang.Which, chosen: _Chosen) -> dict[str | tuple[str, ...], float]:
    """The probabilities of no value, of each value alone, and of the likely ones together."""
    likely = np.flatnonzero(chosen.expect(lambda seen: logic.each(value, seen, {})) > 0.5).tolist()
    sets = [[], *([place] for place in range(len(value.values))), *([likely] if len(likely) > 1 else [])]

    def events(seen: logic.Probs) -> list[np.ndarray]:
        each = logic.each(value, seen, {})
        return [logic.exactly(each, places) for places in sets]

    replies = (named(value.over, [value.values[place] for place in places]) for places in sets)
    return dict(zip(replies, chosen.expect(events).tolist(), strict=True))
