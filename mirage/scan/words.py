"""A plan in plain words, so that a reader can see whether the question was understood."""

from __future__ import annotations

from mirage.scan import language as lang

_SIGNS = {"==": "exactly", ">=": "at least", "<=": "at most", ">": "more than", "<": "less than"}


def describe(plan: lang.Plan) -> str:
    match plan:
        case lang.All(condition, where):
            return f"Check whether in every image{_where(where)}, {clause(condition)}."
        case lang.Any(condition, where):
            return f"Check whether in any image{_where(where)}, {clause(condition)}."
        case lang.Count(where):
            return f"Count the images{_where(where)}."
        case lang.List(where):
            return f"List the images{_where(where)}."
        case lang.First(where, value) | lang.Last(where, value):
            if where is None and isinstance(value, lang.Which):
                where = lang.Some(value.over, value.condition, value.but)
            return f"Take the {type(plan).__name__.lower()} image{_where(where)}{_then(value)}."
        case lang.At(-1, value):
            return f"Take the last image{_then(value)}."
        case lang.At(position, value):
            return f"Take image {abs(position):,}{' from the end' if position < 0 else ''}{_then(value)}."
        case lang.Distinct():
            return f"Count each {_each(plan)} for which, in some image, {clause(plan.condition)}."
        case lang.Most() | lang.Least():
            extreme = "most" if isinstance(plan, lang.Most) else "fewest"
            return f"Find the {_each(plan)} with the {extreme} images{_where(plan.condition)}."
    return repr(plan)


def clause(condition: lang.Condition) -> str:
    match condition:
        case lang.Shows():
            return f"{_quote(condition)} is seen"
        case lang.Not(lang.Shows() as shows):
            return f"{_quote(shows)} is not seen"
        case lang.Not(lang.Some() as some):
            return f"for no {_each(some)} {_nested(some.condition)}"
        case lang.Not(inner):
            return f"it is false that {_nested(inner)}"
        case lang.And(left, right) | lang.Or(left, right):
            sides = (clause(side) if type(side) is type(condition) else _nested(side) for side in (left, right))
            return f" {type(condition).__name__.lower()} ".join(sides)
        case lang.Some():
            return f"for some {_each(condition)} {_nested(condition.condition)}"
        case lang.Compare(lang.HowMany() as count, sign, number):
            return f"for {_SIGNS.get(sign, sign)} {number} of {_values(count)} {_nested(count.condition)}"
    return repr(condition)


def _nested(condition: lang.Condition) -> str:
    inner = condition.condition if isinstance(condition, lang.Not) else condition
    return clause(condition) if isinstance(inner, lang.Shows) else f"({clause(condition)})"


def _where(where: lang.Condition | None) -> str:
    return "" if where is None else f" where {clause(where)}"


def _then(value: lang.Value | lang.Condition | None) -> str:
    match value:
        case lang.Which():
            return f", and say for which {_each(value)} {clause(value.condition)}"
        case lang.HowMany():
            return f", and count each {_each(value)} for which {clause(value.condition)}"
        case lang.Date():
            return ", and give its date"
        case lang.Read(question):
            return f', and ask of it "{question}"'
        case lang.Condition():
            return f", and check whether {clause(value)}"
    return ""


def _each(step: lang.Ranging) -> str:
    return f"<{step.over.name}>" + ("" if step.but is None else f" other than {step.but}")


def _values(step: lang.Ranging) -> str:
    return f"the values of {_each(step)}"


def _quote(shows: lang.Shows) -> str:
    return '"' + " ".join(f"<{p.name}>" if isinstance(p, lang.Variable) else str(p) for p in shows.parts) + '"'
