"""Run a plan: judge every image, combine, look again where it matters most, and put the result into words."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mirage.console import plural
from mirage.errors import InputError
from mirage.scan import counting, totals
from mirage.scan import language as lang
from mirage.scan.beliefs import Beliefs
from mirage.scan.checking import check
from mirage.scan.finding import Finding
from mirage.scan.judge import Judge, Outcome
from mirage.scan.picking import pick
from mirage.scan.settings import ScanSettings
from mirage.scan.vocabulary import Vocabulary
from mirage.scan.words import clause

_TOTALS: dict[type, Callable[..., Finding]] = {
    lang.All: totals.quantify,
    lang.Any: totals.quantify,
    lang.Count: totals.count,
    lang.List: totals.select,
    lang.Distinct: totals.distinct,
    lang.Most: totals.extreme,
    lang.Least: totals.extreme,
}
_CANDIDATES = 32  # images per doubt that are considered for the next look


class ChoicesError(InputError):
    """The plan can give none of the caller's choices."""


def execute(
    plan: lang.Plan,
    judge: Judge,
    *,
    settings: ScanSettings | None = None,
    vocabulary: Vocabulary | None = None,
    choices: Sequence[str] | None = None,
    abstain: bool = True,
) -> Outcome:
    check(plan)
    settings, size = settings or ScanSettings(), len(judge)
    words = f"{plan} Covered {plural(size, 'image')}"
    if size < (abs(plan.position) if isinstance(plan, lang.At) else 1):
        return Outcome(f"There is no such image among {size:,}.", False, None, f"{words}.", [], [], [])

    beliefs = Beliefs(judge, plan, (vocabulary or Vocabulary()).alternatives(), settings)
    notes: list[str] = []
    if isinstance(plan, lang.First | lang.Last | lang.At):
        order, how = _order(judge, notes)
        step, words = partial(pick, plan, order, beliefs, settings), f"{words}, {how}"
    else:
        step = partial(_TOTALS[type(plan)], plan, beliefs, settings)
    finding, looks = _settle(step, beliefs, settings)
    words += f", with {plural(looks, 'look')} in detail." if looks else "."
    if not beliefs.exact:
        notes.append("The plan's tests depend on one another in too many ways to try, so its chances are approximate.")

    found = finding.missing is None
    if finding.missing is not None and abstain:
        return Outcome(f"No image was found where {clause(finding.missing)}.", False, None, words, [], [], notes)
    rows = finding.rows.tolist()
    if finding.counts is not None:
        low, high = counting.likely_range(finding.counts, settings.coverage)
        words += f" Likely range: {low:,} to {high:,} ({settings.coverage:.0%})."
    if finding.unread is not None:
        text, confidence = _read(plan, judge, rows[0], choices, notes), finding.unread
    else:
        text, confidence = _reply(finding, choices)
    is_choice = finding.is_choice and (finding.counts is None or bool(choices))
    scores = finding.chances[rows].tolist()
    return Outcome(text, found, min(confidence, 1.0) if is_choice else None, words, rows, scores, notes + finding.notes)


def _order(judge: Judge, notes: list[str]) -> tuple[np.ndarray, str]:
    dates = {row: date for row, date in enumerate(judge.dates()) if date is not None}
    if len(dates) == len(judge):
        return np.array(sorted(dates, key=dates.__getitem__)), "in order of date"
    if dates:
        notes.append(f"Images are taken in the order given, for want of a date on {len(judge) - len(dates):,}.")
    return np.arange(len(judge)), "in the order given"


def _settle(step: Callable[[], Finding], beliefs: Beliefs, settings: ScanSettings) -> tuple[Finding, int]:
    """Look, one at a time, at whatever the reply most hangs on. Gives the last finding and the number of looks."""
    finding, looks = step(), 0
    for _ in range(settings.looks):
        doubts = [
            (doubt[row], int(row), phrases)
            for phrases, doubt in finding.doubts
            for row in np.argsort(-doubt, kind="stable")[:_CANDIDATES]
            if doubt[row] > settings.worth_a_look
        ]
        doubts.sort(key=lambda each: -each[0])
        worst = next(((row, p) for _, row, phrases in doubts if (p := beliefs.doubtful(row, phrases))), None)
        if worst is None:
            break
        if beliefs.look(*worst):
            finding, looks = step(), looks + 1
    return finding, looks


def _reply(finding: Finding, choices: Sequence[str] | None) -> tuple[str, float]:
    replies = finding.replies
    if finding.counts is not None:
        if not choices:
            return str(counting.quantile(finding.counts, 0.5)), 0.0
        replies = {str(number): chance for number, chance in enumerate(finding.counts.tolist())}
    if choices:
        possible = {_plain(reply): chance for reply, chance in replies.items()}
        replies = {choice: possible[_plain(choice)] for choice in choices if _plain(choice) in possible}
        if not replies:
            raise _no_choice(choices, list(possible))
    best, total = max(replies, key=replies.__getitem__), sum(replies.values())
    if not choices:
        return best, replies[best]
    return best, replies[best] / total if total > 0 else 1 / len(replies)


def _read(plan: lang.Plan, judge: Judge, row: int, choices: Sequence[str] | None, notes: list[str]) -> str:
    """A value that is no matter of chance, once the image is picked."""
    value = getattr(plan, "value", None)
    if isinstance(value, lang.Read):
        reply = judge.read(row, value.question)
        return "The image that fits cannot be read, so there is no answer." if reply is None else reply
    date = judge.dates()[row] if isinstance(value, lang.Date) else None
    if isinstance(value, lang.Date) and date is None:
        notes.append("The image has no date, so it is named instead.")
    text = judge.name(row) if date is None else date.date().isoformat()
    if choices and _plain(text) not in map(_plain, choices):
        raise _no_choice(choices, [text])
    return next((choice for choice in choices or () if _plain(choice) == _plain(text)), text)


def _no_choice(choices: Sequence[str], possible: list[str]) -> ChoicesError:
    return ChoicesError(
        f"None of the choices {list(choices)} is a reply of this plan, such as {possible[0]!r}. "
        "Change them, or use strategy='retrieve'."
    )


def _plain(reply: str) -> str:
    return reply.strip().rstrip(".").casefold()
