"""Run a plan: combine every image's scores, rerank those that the reply most depends on, and word the result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from mirage.answering.executor import counting, totals
from mirage.answering.executor.beliefs import Beliefs, Shortlist
from mirage.answering.executor.collection import Collection
from mirage.answering.executor.finding import YES, Finding, best_rows
from mirage.answering.executor.order import order_of
from mirage.answering.executor.picking import pick
from mirage.config.calibration import ScanSettings
from mirage.errors import InputError
from mirage.plans import language as lang
from mirage.plans.checking import check
from mirage.plans.language import clause
from mirage.plans.vocabulary import Vocabulary
from mirage.retrieval.reranker import Reranker
from mirage.runtime.console import plural

_TOTALS: dict[type, Callable[..., Finding]] = {
    lang.All: totals.quantify,
    lang.Any: totals.quantify,
    lang.Count: totals.count,
    lang.List: totals.select,
    lang.Distinct: totals.distinct,
    lang.Never: totals.distinct,
    lang.CountNever: totals.distinct,
    lang.Most: totals.extreme,
    lang.Least: totals.extreme,
}
_CANDIDATES = 32  # images per doubt that are considered for the next reranking


class ChoicesError(InputError):
    """The plan can give none of the caller's choices."""


@dataclass(frozen=True)
class Outcome:
    text: str
    found: bool
    confidence: float | None
    plan: str
    """The plan in words, the number of images that it covered, and a count's likely range."""
    rows: list[int]
    """The images that decided it, best first."""
    scores: list[float]
    """For each of ``rows``, the probability that it fits what it is cited for, by its own scores alone."""
    notes: list[str]


class Reranking(NamedTuple):
    reranker: Reranker
    budget: int
    """The most logits to revise."""
    confirm: bool = False
    """Whether a Yes needs one cited image that the reranker agrees with, however sure the retriever is."""


@dataclass(frozen=True)
class Visible:
    probability: float
    rows: list[int]
    """The images that the likelier reply rests on, best first."""
    reranked: dict[tuple[int, str], float]


def whether_visible(
    plan: lang.Any,
    collection: Collection,
    *,
    settings: ScanSettings,
    vocabulary: Vocabulary,
    rerankings: Sequence[Reranking] = (),
    shortlist: Shortlist | None = None,
    even: bool = True,
) -> Visible:
    """What ``execute`` computes for ``Any``, as numbers. With a ``shortlist``, ``where`` picks exactly one of it."""
    beliefs = Beliefs(collection, plan, vocabulary, settings, shortlist, even)
    finding = _conclude(partial(totals.quantify, plan, beliefs), beliefs, rerankings)
    rows = [row if shortlist is None else shortlist.rows[row] for row in finding.rows.tolist()]
    return Visible(finding.replies[YES], rows, beliefs.reranked)


def execute(
    plan: lang.Plan,
    collection: Collection,
    *,
    settings: ScanSettings | None = None,
    vocabulary: Vocabulary | None = None,
    rerankings: Sequence[Reranking] = (),
    choices: Sequence[str] | None = None,
    abstain: bool = True,
    even: bool = True,
) -> Outcome:
    check(plan)
    settings, size = settings or ScanSettings(), len(collection)
    words = covering(plan, size)
    if size < (abs(plan.position) if isinstance(plan, lang.At) else 1):
        return Outcome(f"There is no such image among {size:,}.", False, None, f"{words}.", [], [], [])

    beliefs = Beliefs(collection, plan, vocabulary or Vocabulary(), settings, even=even)
    notes: list[str] = []
    if isinstance(plan, lang.First | lang.Last | lang.At):
        order, how = order_of(collection)
        step, words = partial(pick, plan, order, beliefs), f"{words}, {how}"
    else:
        step = partial(_TOTALS[type(plan)], plan, beliefs)
    finding = _conclude(step, beliefs, rerankings)
    words += f", with {plural(len(beliefs.reranked), 'look')} in detail." if beliefs.reranked else "."
    if not beliefs.exact:
        notes.append(
            "The plan's tests depend on one another in too many ways to try, so its probabilities are approximate."
        )

    found = finding.missing is None
    if finding.missing is not None and abstain:
        return Outcome(f"No image was found where {clause(finding.missing)}.", False, None, words, [], [], notes)
    rows = finding.rows.tolist()
    if finding.counts is not None:
        low, high = counting.likely_range(finding.counts, settings.coverage)
        words += f" Likely range: {low:,} to {high:,} ({settings.coverage:.0%})."
    if finding.unread is not None:
        text, confidence = _read(plan, collection, rows[0], choices, notes), finding.unread
    else:
        text, confidence = _reply(finding, choices)
    is_choice = finding.is_choice and (finding.counts is None or bool(choices))
    scores = finding.probs[rows].tolist()
    return Outcome(text, found, min(confidence, 1.0) if is_choice else None, words, rows, scores, notes + finding.notes)


def covering(plan: lang.Plan, size: int) -> str:
    return f"{plan} Covered {plural(size, 'image')}"


def _conclude(step: Callable[[], Finding], beliefs: Beliefs, rerankings: Sequence[Reranking]) -> Finding:
    """Run the step. Then rerank, one at a time, the logit that its reply most depends on, and run it again."""
    finding = step()
    for reranker, budget, confirm in rerankings:
        tried: set[tuple[int, str]] = set()
        while len(tried) < budget and (target := _most_doubtful(finding, beliefs, tried, confirm)):
            tried.add(target)
            if beliefs.rerank(reranker, *target):
                finding = step()
    return finding


def _most_doubtful(
    finding: Finding, beliefs: Beliefs, tried: set[tuple[int, str]], confirm: bool
) -> tuple[int, str] | None:
    doubts = [
        (doubt[row], int(row), phrases)
        for phrases, doubt in finding.doubts
        for row in best_rows(doubt, above=beliefs.settings.worth_a_look)[:_CANDIDATES]
    ]
    doubts.sort(key=lambda each: -each[0])
    if confirm and not {row for row, _ in beliefs.reranked} & set(finding.rows.tolist()):
        doubts += [(0, int(row), finding.doubts[0][0]) for row in finding.rows[:_CANDIDATES]]
    for _, row, phrases in doubts:
        if phrase := beliefs.least_certain(row, [phrase for phrase in phrases if (row, phrase) not in tried]):
            return row, phrase
    return None


def _reply(finding: Finding, choices: Sequence[str] | None) -> tuple[str, float]:
    replies = finding.replies
    if finding.counts is not None:
        if not choices:
            return str(counting.quantile(finding.counts, 0.5)), 0.0
        replies = {str(number): prob for number, prob in enumerate(finding.counts.tolist())}
    if choices:
        possible = {_plain(reply): prob for reply, prob in replies.items()}
        replies = {choice: possible[_plain(choice)] for choice in choices if _plain(choice) in possible}
        if not replies:
            raise _no_choice(choices, list(possible))
    best, total = max(replies, key=replies.__getitem__), sum(replies.values())
    if not choices:
        return best, replies[best]
    return best, replies[best] / total if total > 0 else 1 / len(replies)


def _read(plan: lang.Plan, collection: Collection, row: int, choices: Sequence[str] | None, notes: list[str]) -> str:
    """A value that is no matter of chance, once the image is picked."""
    value = getattr(plan, "value", None)
    if isinstance(value, lang.Read):
        reply = collection.read(row, value.question)
        return "The image that fits cannot be read, so there is no answer." if reply is None else reply
    date = collection.when(row) if isinstance(value, lang.Date) else None
    if isinstance(value, lang.Date) and date is None:
        notes.append("The image has no date, so it is named instead.")
    text = date or collection.name(row)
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
