"""A plan in plain words, so that its user can see whether the question was understood."""

from __future__ import annotations

from mirage.plans import language as lang
from mirage.plans.aggregates import Aggregate

_SIGNS = {"==": "exactly", ">=": "at least", "<=": "at most", ">": "more than", "<": "less than"}
_RELATIONS = {
    "both": "give {} of each",
    "same": "check whether {} is the same",
    "different": "check whether {} differs",
    "more": "check whether {} is greater for the first",
    "less": "check whether {} is smaller for the first",
    "greatest": "say for which {} is greatest",
    "smallest": "say for which {} is smallest",
    "difference": "give the difference in {}",
    "open": "ask of them together {}",
}


@lang.describe.register
def _describe(plan: lang.Plan) -> str:
    match plan:
        case lang.All(condition, where):
            return f"Check whether in every image{_where(where)}, {clause(condition)}."
        case lang.Any(None, where):
            return f"Check whether there is any image{_where(where)}."
        case lang.Any(lang.Shows() as shows, None):
            return f"Check whether {clause(shows)} in any image."
        case lang.Any(lang.Condition() as condition, where):
            return f"Check whether in any image{_where(where)}, {clause(condition)}."
        case lang.Count(where):
            return f"Count the images{_where(where)}."
        case lang.List(where):
            return f"List the images{_where(where)}."
        case lang.Closest(where):
            return f"List the images closest to {_found(where)}."
        case lang.Best(lang.Condition() as where, lang.Condition() as seen):
            return f"In the image where {clause(where)}, check whether {clause(seen)}."
        case lang.Best(None, value):
            return f"Take the best match{_then(value)}."
        case lang.Best(lang.Condition() as where, value):
            return f"Find {_found(where)}{_then(value)}."
        case lang.SideBySide(sides, value, relation):
            verb = "Add up the receipts of" if isinstance(value, lang.Amount) else "Find"
            what = f'"{value.question}"' if relation == "open" and isinstance(value, lang.Read) else _noun(value)
            return f"{verb} {' and '.join(map(_found, sides))}, and {_RELATIONS[relation].format(what)}."
        case Aggregate(where, value):
            return f"Of the images{_where(where)}, {plan.verb} {_noun(value)}."
        case lang.Rank():
            return f"Count the images{_where(plan.where)} that show each of: {', '.join(plan.values)}."
        case lang.Kinds():
            wanted = (value for value in plan.values if value not in plan.excepted)
            return f"Count the images{_where(plan.where)} that show each of: {', '.join(wanted)}."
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
        case lang.Never() | lang.CountNever():
            verb = "Name" if isinstance(plan, lang.Never) else "Count"
            return f"{verb} each {_each(plan)} for which, in no image, {clause(plan.condition)}."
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
        case lang.Position(sign, number):
            return f"the position is {_SIGNS.get(sign, sign)} {number:,}" + " (-1 is the last)" * (number < 0)
        case lang.Neighbour(inner):
            return f"in the {type(condition).__name__.lower()} image {_nested(inner)}"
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
        case lang.Date("day"):
            return ", and give its date"
        case lang.Read(question, _, choices):
            return f', and ask of it "{question}"' + (f", to choose among: {', '.join(choices)}" if choices else "")
        case lang.Value():
            return f", and give {_noun(value)}"
        case lang.Condition():
            return f", and check whether {clause(value)}"
    return ""


def _noun(value: lang.Value) -> str:
    match value:
        case lang.Property(name):
            return f"the {name}" if value.is_colour else f'the value for "{name}"'
        case lang.Read(question):
            return f'the replies to "{question}"'
        case lang.Number(str(thing)):
            return f'the number of "{thing}"'
        case lang.Date(by):
            return "the date" if by == "day" else f"the {by}"
        case lang.Location(name) | lang.Fact(name):
            return f"the {name}"
    return {lang.Amount: "the total on the receipt", lang.Number: "the number seen"}[type(value)]


def _found(where: lang.Condition) -> str:
    match where:
        case lang.Shows():
            return _quote(where)
        case lang.And(present, lang.Not(lang.Shows() as absent)):
            return f"{_found(present)} without {_quote(absent)}"
    return f"the image where {clause(where)}"


def _each(step: lang.Ranging) -> str:
    return f"<{step.over.name}>" + ("" if step.but is None else f" other than {step.but}")


def _values(step: lang.Ranging) -> str:
    return f"the values of {_each(step)}"


def _quote(shows: lang.Shows) -> str:
    if isinstance(shows, lang.Counted):
        return f'"{shows.phrase({})}"'
    return '"' + " ".join(f"<{p.name}>" if isinstance(p, lang.Variable) else str(p) for p in shows.parts) + '"'
