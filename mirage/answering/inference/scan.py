"""A plan over every image: combine their scores, and rerank those that the reply most depends on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from mirage.answering.inference import counting, totals
from mirage.answering.inference.beliefs import Beliefs, Shortlist
from mirage.answering.inference.collection import Collection
from mirage.answering.inference.finding import Finding, best_rows
from mirage.answering.inference.order import order_of
from mirage.answering.inference.picking import pick
from mirage.answering.inference.result import Coverage, Result
from mirage.config.calibration import ScanSettings
from mirage.errors import InputError
from mirage.plans import language as lang
from mirage.plans.vocabulary import Vocabulary
from mirage.plans.wording import clause
from mirage.results.notes import Note
from mirage.results.values import spell
from mirage.retrieval.reranker import Reranker

_TOTALS: dict[type, Callable[..., Finding]] = {
    lang.All: totals.quantify,
    lang.Any: totals.quantify,
    lang.Distinct: totals.distinct,
    lang.Never: totals.distinct,
    lang.CountNever: totals.distinct,
    lang.Most: totals.extreme,
    lang.Least: totals.extreme,
}
_CANDIDATES = 32  # images per doubt that are considered for the next reranking


class ChoicesError(InputError):
    """The plan can give none of the caller's choices."""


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
    """What ``scan`` computes for ``Any``, as numbers. With a ``shortlist``, ``where`` picks exactly one of it."""
    beliefs = Beliefs(collection, plan, vocabulary, settings, shortlist, even)
    finding = _conclude(partial(totals.quantify, plan, beliefs), beliefs, rerankings)
    rows = [row if shortlist is None else shortlist.rows[row] for row in finding.rows.tolist()]
    return Visible(finding.replies[True], rows, beliefs.reranked)


def scan(
    plan: lang.Plan,
    collection: Collection,
    *,
    settings: ScanSettings | None = None,
    vocabulary: Vocabulary | None = None,
    rerankings: Sequence[Reranking] = (),
    choices: Sequence[str] | None = None,
    abstain: bool = True,
    even: bool = True,
) -> Result:
    """Of an image that is picked, a value that is no matter of probability is left for the caller to read."""
    settings, size, by_date = settings or ScanSettings(), len(collection), None
    if size < (abs(plan.position) if isinstance(plan, lang.At) else 1):
        return Result(found=False, failure=Note.NO_SUCH_POSITION(size=size), coverage=Coverage(size))

    beliefs = Beliefs(collection, plan, vocabulary or Vocabulary(), settings, even=even)
    step: Callable[[], Finding]
    if isinstance(plan, lang.First | lang.Last | lang.At):
        order, by_date = order_of(collection)
        step = partial(pick, plan, order, beliefs)
    elif isinstance(plan, lang.Count | lang.List):  # whether there is any comes first, so that all three agree
        whether = _conclude(partial(totals.quantify, lang.Any(plan.where), beliefs), beliefs, rerankings)
        step = partial(totals.count, plan, beliefs, whether.replies[True])
    else:
        step = partial(_TOTALS[type(plan)], plan, beliefs)
    finding = _conclude(step, beliefs, rerankings)

    result = Result(found=finding.missing is None, coverage=Coverage(size, len(beliefs.reranked), by_date))
    result.notes, result.fits = [Note.APPROXIMATE()] * (not beliefs.exact), finding.fits
    if finding.missing is not None and abstain:
        result.failure = Note.NO_IMAGE_WHERE(clause=clause(finding.missing))
        return result
    result.rows, result.scores = finding.rows.tolist(), finding.probs[finding.rows].tolist()
    result.notes += finding.notes
    _settle(result, finding, settings, choices)
    result.unsure = isinstance(plan, lang.Count) and result.value == 0 and bool(result.rows)
    return result


def chosen(replies: Mapping[Any, float], choices: Sequence[str]) -> tuple[Any, str, float]:
    """The likeliest reply that is one of the choices, that choice, and its probability among those."""
    spelt = {_plain(spell(reply)): reply for reply in replies}
    allowed = {choice: spelt[_plain(choice)] for choice in choices if _plain(choice) in spelt}
    if not allowed:
        raise ChoicesError(
            f"None of the choices {list(choices)} is a reply of this plan, such as {next(iter(spelt), '')!r}. "
            "Change them, or use strategy='retrieve'."
        )
    best, total = max(allowed, key=lambda one: replies[allowed[one]]), sum(map(replies.__getitem__, allowed.values()))
    return allowed[best], best, replies[allowed[best]] / total if total > 0 else 1 / len(allowed)


def _settle(result: Result, finding: Finding, settings: ScanSettings, choices: Sequence[str] | None) -> None:
    replies, confidence = finding.replies, finding.unread
    if finding.counts is not None:
        result.value = number = counting.estimate(finding.counts) if finding.number is None else finding.number
        low, high = counting.likely_range(finding.counts, settings.coverage)
        result.counts, result.interval = finding.counts, (min(low, number), max(high, number))
        replies = dict(enumerate(finding.counts.tolist())) if choices else {}
    if replies:
        best = max(replies, key=replies.__getitem__)
        best, result.choice, confidence = chosen(replies, choices) if choices else (best, None, replies[best])
        result.value = list(best) if isinstance(best, tuple) else best
    result.failure = finding.failure
    result.confidence = min(confidence, 1.0) if confidence is not None and finding.is_choice else None


def _conclude(step: Callable[[], Finding], beliefs: Beliefs, rerankings: Sequence[Reranking]) -> Finding:
    """Run the step. Then rerank, one at a time, the logit that its reply most depends on, and run it again."""
    finding = step()
    for reranker, budget, confirm in rerankings:
        tried = beliefs.tried.setdefault(id(reranker), set())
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
    if confirm and finding.doubts and not {row for row, _ in beliefs.reranked} & set(finding.rows.tolist()):
        doubts += [(0, int(row), finding.doubts[0][0]) for row in finding.rows[:_CANDIDATES]]
    for _, row, phrases in doubts:
        if phrase := beliefs.least_certain(row, [phrase for phrase in phrases if (row, phrase) not in tried]):
            return row, phrase
    return None


def _plain(reply: str) -> str:
    return reply.strip().rstrip(".").casefold()
