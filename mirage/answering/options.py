"""What the caller's options make of a plan. It is settled before any image is encoded."""

from __future__ import annotations

from dataclasses import replace

from mirage.answering.request import Request
from mirage.plans import language as lang
from mirage.plans.aggregates import Aggregate
from mirage.query.query import Query
from mirage.results.notes import Note


def apply_options(request: Request) -> Request:
    query, plan, strategy = request.query, request.query.plan, request.strategy
    if query.given or (plan is None and request.abstain and strategy == "auto"):
        return request
    if isinstance(plan, lang.Best):
        return request.asking(query.noting(Note.NO_SCAN())) if strategy == "scan" and not request.scans else request
    if isinstance(plan, lang.Any) and isinstance(plan.condition, lang.Shows) and plan.where is None:
        return request if request.asks_if_seen and strategy != "all" else request.asking(for_the_reader(query))
    if plan is None and strategy != "all":
        unplanned = query.problem == Note.UNPLANNED()
        return request.asking(for_the_reader(query).noting(*[Note.NO_SCAN()] * unplanned))
    if strategy == "all":
        return request.asking(for_the_reader(query))
    if strategy == "retrieve" and lang.phrases(plan) and not (isinstance(plan, Aggregate) and query.of_text):
        return request.asking(replace(for_the_reader(query), instead_of=plan).noting(Note.BEST_FEW()))
    return request


def for_the_reader(query: Query) -> Query:
    """The question put to a reader with the best matches, whatever its plan was."""
    plan, subject = query.plan, query.subject
    value = getattr(plan, "value", None)
    is_yes_no = (
        isinstance(plan, lang.All | lang.Any) or isinstance(value, lang.Condition) or getattr(plan, "whether", False)
    )
    is_number = isinstance(plan, lang.Count | lang.Distinct | lang.CountNever) or isinstance(
        value, lang.HowMany | lang.Number
    )
    read = lang.Read(query.prompt, "yes/no" if is_yes_no else "number" if is_number else "text")
    granted = not isinstance(plan, lang.Count) and getattr(plan, "where", True) is not None
    best = lang.Best(lang.Shows(subject) if subject else None, value if isinstance(value, lang.Read) else read, granted)
    return replace(query, plan=best, problem=None)
