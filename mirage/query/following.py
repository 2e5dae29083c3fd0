"""A follow-up and the query before it, as one whole query."""

from __future__ import annotations

import re
from dataclasses import replace

from mirage.plans import language as lang
from mirage.plans.aggregates import Aggregate, Highest, Lowest
from mirage.plans.editing import absent, picked, swapped, with_where
from mirage.plans.filters import About, Field, Filter, Labelled, Says, Span, Taken, is_a_time
from mirage.plans.language import Condition, Plan
from mirage.query.query import Query
from mirage.results.notes import Note


def replaceable(query: Query) -> str | None:
    """The phrase that a follow-up would take the place of."""
    plan = query.plan
    asked = getattr(plan, "condition", None) if isinstance(plan, lang.All | lang.Any) else getattr(plan, "value", None)
    sought = lang.sought(asked) or lang.sought(getattr(plan, "where", None))
    return sought[0] if sought and not isinstance(plan, lang.Rank | lang.Kinds) else None


def with_another(before: Query, new: Query, things: Condition | None, members: tuple[str, ...] = ()) -> Query:
    """The same question with another subject, or another filter: "and cats?", "and in 2019?".

    ``members`` are those of the category that the new subject may be.
    """
    assert before.plan is not None
    plan, prompt, filters, names = before.plan, before.prompt, list(new.filters), lang.sought(things)
    if any(isinstance(one, Says) for one in before.filters) and not lang.phrases(plan):  # "and Tesco?"
        filters = [*map(_as_written, filters), *([Says((*names,))] if names else [])]
    elif things is not None and not names:  # "and without people?"
        if replaceable(before) not in list(absent(things)):
            return narrowed(before, new, things)
        plan = with_where(plan, lambda where: swapped(where, things)) or plan
    elif things is not None:
        if (other := _of_another(plan, things, members)) is None:
            return replace(new, plan=None, problem=Note.UNPLANNED(), guess=names[0])
        gone = next((one for one in lang.phrases(plan) if one not in lang.phrases(other)), None)
        prompt = _reworded(prompt, gone, " and ".join(names))
        plan = _asking(other, prompt)
    kept = [one for one in before.filters if _sort(one) not in map(_sort, filters)]
    times = [
        [one.words for one in each if isinstance(one, Taken | Labelled) and is_a_time(one)]
        for each in (before.filters, filters)
    ]
    if all(times):  # or a reader would be asked about the wrong year
        prompt = prompt.replace(times[0][0], times[1][0])
        plan = _asking(plan, prompt)
    return _joined(replace(before, filters=(*kept,)), replace(new, filters=(*filters,)), plan, prompt)


def narrowed(before: Query, new: Query, things: Condition | None) -> Query:
    """The same question of fewer images: "only the ones on a beach"."""
    assert before.plan is not None
    plan = before.plan if things is None else with_where(before.plan, lambda where: lang.both(where, things))
    if plan is None:
        return replace(new, plan=None, problem=Note.UNPLANNED())
    spans = [span for one in new.filters if isinstance(one, Taken) for span in one.spans]
    # After "in 2019", "only 2020" can only mean another time.
    kept = [one for one in before.filters if not (spans and isinstance(one, Taken)) or _meet(one, spans)]
    return _joined(replace(before, filters=(*kept,)), new, plan, before.prompt)


def among(before: Query, new: Query) -> Query:
    """A new question about the images of the last answer: "how many of those have a hat?"."""
    assert before.plan is not None
    assert new.plan is not None
    those, plan = picked(before.plan), new.plan
    picks_one = isinstance(before.plan, lang.Best | lang.First | lang.Last | lang.At | Highest | Lowest)
    if picks_one and isinstance(plan, lang.Any) and plan.where is None and plan.condition is not None:
        plan = lang.Best(those, plan.condition)  # "is there a ball in it?"
    if isinstance(plan, lang.Best) and isinstance(before.plan, Highest | Lowest):  # no plan can pick that image again
        return replace(new, plan=None, problem=Note.UNPLANNED(), guess=before.subject)
    if isinstance(plan, lang.Best) and isinstance(before.plan, lang.First | lang.Last | lang.At):
        plan = replace(before.plan, value=plan.value)  # the same image, picked the same way
    elif isinstance(plan, lang.Best) and isinstance(plan.value, lang.Read | lang.Number) and those is not None:
        plan = lang.Best(those, plan.value)  # its own phrase is the reader's to find
    elif isinstance(before.plan, lang.Best) and isinstance(plan, lang.Best):
        plan = replace(plan, where=those)
    else:
        first = isinstance(plan, Aggregate)  # its value is of the first thing that is named
        narrower = with_where(plan, lambda where: lang.both(where, those) if first else lang.both(those, where))
        if narrower is None:  # as for "the second of those"
            return replace(new, plan=None, problem=Note.UNPLANNED(), guess=before.subject)
        plan = narrower
    return _joined(before, new, plan, new.prompt)


def _of_another(plan: Plan, things: Condition, members: tuple[str, ...]) -> Plan | None:
    names = tuple(lang.sought(things))
    match plan:
        case lang.Rank(values):
            values = names if len(names) > 1 else tuple(dict.fromkeys((values[0], *names)))
            return replace(plan, values=values) if len(values) > 1 else None
        case lang.Kinds():
            return lang.Kinds(members, plan.where) if members else lang.Count(lang.both(plan.where, things))
        case lang.SideBySide(sides, value):
            sides = (*map(lang.Shows, names),) if len(names) > 1 else (sides[0], things)
            if isinstance(value, lang.Read) and value.choices:
                value = replace(value, choices=tuple(" ".join(lang.sought(side)) for side in sides))
            return replace(plan, sides=sides, value=value)
        case lang.All(condition) | lang.Any(condition) if condition is not None:
            return replace(plan, condition=swapped(condition, things))
        case lang.Best(_, lang.Condition() as seen):
            return replace(plan, value=swapped(seen, things))
        case lang.Best(where, lang.Number()):
            return replace(plan, where=swapped(where, things), value=lang.Number(names[0]))
    return with_where(plan, lambda where: swapped(where, things))


def _reworded(prompt: str, old: str | None, new: str) -> str:
    changed, count = re.subn(rf"(?i)\b{re.escape(old or '')}\b", lambda _: new, prompt, count=1)
    return changed if old and count else f"{prompt} Answer for the {new}."


def _asking(plan: Plan, prompt: str) -> Plan:
    value = getattr(plan, "value", None)
    if not isinstance(value, lang.Read):
        return plan
    return replace(plan, value=replace(value, question=prompt))  # type: ignore[call-arg]


def _as_written(one: Filter) -> Filter:
    return (
        Says(one.names or (one.words,), one.negated)
        if isinstance(one, Labelled) and one.kind in ("place", "name")
        else one
    )


def _meet(period: Filter, spans: list[Span]) -> bool:
    return isinstance(period, Taken) and any(a <= d and c <= b for a, b in period.spans for c, d in spans)


def _sort(one: Filter) -> tuple[str, str | None]:
    """A filter gives way to a new one of its sort."""
    kind = one.kind if isinstance(one, Labelled) else one.name if isinstance(one, Field) else None
    return ("Taken", None) if is_a_time(one) else (one.type, kind)


def _joined(before: Query, new: Query, plan: Plan, prompt: str) -> Query:
    gone = {word for one in lang.phrases(before.plan) if one not in lang.phrases(plan) for word in one.split()}
    terms = [term for one in (new.about, before.about) if one for term in one.terms if term not in gone]
    return Query(
        prompt,
        plan,
        tuple(dict.fromkeys((*before.filters, *new.filters))),
        tuple(dict.fromkeys((*before.unchecked, *new.unchecked))),
        About(tuple(dict.fromkeys(terms)), new.about.page if new.about else None),
        before.of_text or new.of_text,
        notes=new.notes,
        follows=True,
    )
