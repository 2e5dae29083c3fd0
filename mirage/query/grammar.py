"""A plan as a short sequence of tokens in prefix order, and which tokens may follow a prefix.

    plan       (all | any | the) WHERE CONDITION | (count | list) WHERE
               | (best | first | last | AGGREGATE) WHERE VALUE | at (NUMBER | end) VALUE
               | compare CONDITION CONDITION (also CONDITION)* VALUE RELATION
               | (distinct | most | least | never | countnever) RANGE
    WHERE      everywhere | CONDITION
    CONDITION  <phrase> | $v | "thing link place" (<thing> | $thing) (<place> | $place)
               | not CONDITION | and CONDITION CONDITION | or CONDITION CONDITION
               | some RANGE | (== | >= | <= | > | <) NUMBER RANGE
               | (previous | next) CONDITION | (at== | at>= | at<= | at> | at< | in-last) NUMBER
    VALUE      image | date | <question> | amount | number | place | which RANGE | how-many RANGE | CONDITION
    RANGE      each:v CONDITION | other:v <v> CONDITION
    NUMBER     <number> | one

``v``, ``thing`` and ``place`` are variables of the vocabulary. Tokens in angle brackets are slots, which carry words or
a number copied from the question. ``$v`` may only stand inside a range over ``v``. ``the`` is ``best`` with a condition
for its value. AGGREGATE is the name of any step in ``plans/aggregates/``, and RELATION one of ``language.RELATIONS``.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple

from mirage.errors import InputError
from mirage.plans import language as lang
from mirage.plans.aggregates import Aggregate
from mirage.plans.checking import check
from mirage.plans.vocabulary import Vocabulary

MAX_TOKENS = 48
THE = "the"

_EARLY_STEPS = ("all", "any", "count", "list", "first", "last", "at", "distinct", "most", "least")
_LATER_STEPS = ("best", "compare", "each", "highest", "lowest", "mean", "sum", "tally")
_RELATIONS = tuple(relation for relation in lang.RELATIONS if relation != "open")  # which the value tells
_NUMBER = ("<number>", "one")
_VALUES = ("image", "date", "<question>", "which", "how-many")
_LOGIC = ("<phrase>", "not", "and", "or")
_NEIGHBOURS = {"previous": lang.Previous, "next": lang.Next}
_ORDER = (*_NEIGHBOURS, *(f"at{sign}" for sign in lang.COMPARISONS), "in-last")
_FACTS = {"date": lang.Date(), "amount": lang.Amount(), "number": lang.Number(), "place": lang.Location()}
_FROM_TAGS = (lang.Rank, lang.Kinds, lang.Closest)  # the planner builds these without the decoder


class Token(NamedTuple):
    kind: str
    value: str | int | None = None
    """What a slot holds."""


# A rule yields the kinds that it accepts next, is sent the token, and returns what it has built.
_Rule = Generator[tuple[str, ...], Token, Any]


class Grammar:
    def __init__(self, vocabulary: Vocabulary | None = None) -> None:
        self.vocabulary = vocabulary or Vocabulary()
        names = [variable.name for variable in self.vocabulary.variables]
        self._relations = {str(relation): relation for relation in self.vocabulary.relations}
        self._ranges = tuple(f"{how}:{name}" for name in names for how in ("each", "other"))
        self.slots = ("<phrase>", "<question>", "<number>", *(f"<{name}>" for name in names))
        """The kinds that carry a value. That of ``<v>`` is one of the variable's values, in any case."""
        steps = (kind for kind in lang.NODES if issubclass(kind, lang.Plan) and kind not in _FROM_TAGS)
        self._steps: dict[str, Any] = {_name(step): step for step in steps}
        fixed = (*_EARLY_STEPS, "everywhere", "end", *_NUMBER, *_VALUES, *_LOGIC, "some", *lang.COMPARISONS)
        declared = (*self._relations, *self._ranges, *(f"${name}" for name in names))
        later = ("never", "countnever", *_ORDER, THE, *_FACTS, *_LATER_STEPS, "also", *_RELATIONS, *self._steps)
        self.kinds = tuple(dict.fromkeys((*fixed, *self.slots, *declared, *later)))
        """Every kind of token. New ones go at the end, so that an earlier planner's weights keep their places."""

    def following(self, prefix: Sequence[str]) -> tuple[str, ...]:
        """The kinds that may follow these kinds; none once the plan is whole."""
        return self._feed([Token(kind) for kind in prefix])[0]

    def parse(self, tokens: Sequence[Token]) -> lang.Plan:
        """The checked plan. A sequence that the grammar allows can still fail, as when a range ignores its variable."""
        expected, plan = self._feed(tokens)
        if expected:
            raise InputError(f"The plan stops short: one of {', '.join(expected)} must follow.")
        for token in tokens:
            if token.kind in self.slots and token.value is None:
                raise InputError(f"The slot {token.kind} is empty.")
        return check(plan)

    def tokens(self, plan: lang.Plan) -> list[Token]:
        """The inverse of ``parse``. The number 1 is always written ``one``."""
        tokens = list(self._write(check(plan)))
        if self.parse(tokens) != plan:
            raise InputError(f"This vocabulary has no tokens for the plan: {plan}")
        return tokens

    def _feed(self, tokens: Sequence[Token]) -> tuple[tuple[str, ...], lang.Plan | None]:
        if len(tokens) > MAX_TOKENS:
            raise InputError(f"A plan has at most {MAX_TOKENS} tokens, not {len(tokens)}.")
        rule, plan = self._plan(), None
        expected = next(rule)
        for token in tokens:
            if token.kind not in expected:
                raise InputError(f"Expected {', '.join(expected) or 'the end of the plan'}, not {token.kind!r}.")
            try:
                expected = rule.send(token)
            except StopIteration as whole:
                expected, plan = (), whole.value
        return expected, plan

    def _plan(self) -> _Rule:
        kinds = (kind for kind, step in self._steps.items() if self._ranges or not issubclass(step, lang.Ranging))
        opening = (yield (*kinds, THE)).kind
        step = self._steps["best" if opening == THE else opening]
        if issubclass(step, lang.Ranging):
            return (yield from self._range(step, ()))
        if step is lang.At:
            return step(_number((yield (*_NUMBER, "end"))), (yield from self._value()))
        if step is lang.SideBySide:
            sides = [(yield from self._condition(())), (yield from self._condition(()))]
            while (token := (yield ("also", *_FACTS, "<question>"))).kind == "also":
                sides.append((yield from self._condition(())))
            return step((*sides,), (yield from self._fact(token)), (yield _RELATIONS).kind)
        token = yield ("everywhere", *self._conditions(()))
        where = None if token.kind == "everywhere" else (yield from self._condition((), token))
        if step in (lang.Count, lang.List):
            return step(where)
        if step in (lang.All, lang.Any):
            return step((yield from self._condition(())), where)
        if opening == THE:
            return step(where, (yield from self._condition(())))
        return step(where, (yield from self._fact() if issubclass(step, Aggregate) else self._value()))

    def _fact(self, token: Token | None = None) -> _Rule:
        kind, value = token or (yield (*_FACTS, "<question>"))
        return lang.Read(str(value)) if kind == "<question>" else _FACTS[kind]

    def _value(self) -> _Rule:
        ranging = ("which", "how-many") if self._ranges else ()
        token = yield ("image", "<question>", *_FACTS, *ranging, *self._conditions(()))
        if token.kind in ranging:
            return (yield from self._range(lang.Which if token.kind == "which" else lang.HowMany, ()))
        if token.kind in (*_FACTS, "<question>"):
            return (yield from self._fact(token))
        return None if token.kind == "image" else (yield from self._condition((), token))

    def _conditions(self, scope: tuple[str, ...]) -> tuple[str, ...]:
        ranging = ("some", *lang.COMPARISONS, *_ORDER) if self._ranges else ()
        return (*_LOGIC, *self._relations, *ranging, *dict.fromkeys(scope))

    def _condition(self, scope: tuple[str, ...], token: Token | None = None) -> _Rule:
        kind, value = token or (yield self._conditions(scope))
        if kind == "<phrase>":
            return lang.Shows(str(value))
        if kind in scope:
            return lang.Shows(self.vocabulary[kind[1:]])
        if relation := self._relations.get(kind):
            thing = yield from self._term(relation.thing, scope)
            return lang.Shows(thing, relation.link, (yield from self._term(relation.place, scope)))
        if kind == "some":
            return (yield from self._range(lang.Some, scope))
        if kind in lang.COMPARISONS:
            number = _number((yield _NUMBER))
            return lang.Compare((yield from self._range(lang.HowMany, scope)), kind, number)
        if kind in _ORDER and kind not in _NEIGHBOURS:
            number = _number((yield _NUMBER))
            return lang.Position(">=", number and -number) if kind == "in-last" else lang.Position(kind[2:], number)
        left = yield from self._condition(scope)
        if kind in _NEIGHBOURS:
            return _NEIGHBOURS[kind](left)
        if kind == "not":
            return lang.Not(left)
        return (lang.And if kind == "and" else lang.Or)(left, (yield from self._condition(scope)))

    def _range(self, step: Any, scope: tuple[str, ...]) -> _Rule:
        how, name = (yield self._ranges).kind.split(":", 1)
        but = (yield from self._term(name, ())) if how == "other" else None
        return step(self.vocabulary[name], (yield from self._condition((*scope, f"${name}"))), but)

    def _term(self, name: str, scope: tuple[str, ...]) -> _Rule:
        variable = self.vocabulary[name]
        kind, value = yield (f"<{name}>", f"${name}") if f"${name}" in scope else (f"<{name}>",)
        if kind in scope:
            return variable
        spellings = {known.casefold(): known for known in variable.values}
        if value is not None and str(value).casefold() not in spellings:
            raise InputError(f"{value!r} is no known {name}. Choose from {', '.join(variable.values)}.")
        return spellings.get(str(value).casefold())

    def _write(self, node: lang.Node | None, absent: str = "everywhere") -> Iterator[Token]:
        word = _name(type(node))
        match node:
            case None:
                yield Token(absent)
            case lang.Shows():
                yield from self._write_shows(node)
            case lang.Position(sign, number):
                yield from (Token("in-last" if number < 0 else f"at{sign}"), _write_number(abs(number)))
            case lang.Read(question):
                yield Token("<question>", question)
            case lang.Compare(count, sign, number):
                yield from (Token(sign), _write_number(number), *list(self._write(count))[1:])
            case lang.Ranging(over, condition, None):
                yield from (Token(word), Token(f"each:{over.name}"), *self._write(condition))
            case lang.Ranging(over, condition, but):
                yield from (Token(word), Token(f"other:{over.name}"), Token(f"<{over.name}>", but))
                yield from self._write(condition)
            case lang.All(condition, where) | lang.Any(condition, where):
                yield from (Token(word), *self._write(where), *self._write(condition))
            case lang.Best(where, lang.Condition() as seen):
                yield from (Token(THE), *self._write(where), *self._write(seen))
            case lang.First(where, value) | lang.Last(where, value) | lang.Best(where, value):
                yield from (Token(word), *self._write(where), *self._write(value, "image"))
            case lang.SideBySide(sides, value, relation):
                yield Token(word)
                for place, side in enumerate(sides):
                    yield from (*[Token("also")] * (place > 1), *self._write(side))
                yield from (*self._write(value), Token(relation))
            case lang.At(position, value):
                yield from (Token(word), _write_number(position), *self._write(value, "image"))
            case _:
                yield Token(word)
                for child in [None] * (getattr(node, "where", True) is None) + [*node.children()]:
                    yield from self._write(child)

    def _write_shows(self, shows: lang.Shows) -> list[Token]:
        def term(part: str | lang.Variable, slot: str) -> Token:
            return Token(f"<{slot}>", part) if isinstance(part, str) else Token(f"${part.name}")

        def fits(part: str | lang.Variable, name: str) -> bool:
            return part == self.vocabulary[name] or part in self.vocabulary[name].values

        if len(shows.parts) == 3:
            thing, link, place = shows.parts
            for kind, relation in self._relations.items():
                if link == relation.link and fits(thing, relation.thing) and fits(place, relation.place):
                    return [Token(kind), term(thing, relation.thing), term(place, relation.place)]
        return [term(part, "phrase") for part in shows.parts]


def _name(node: type) -> str:
    return {lang.HowMany: "how-many", lang.SideBySide: "compare", lang.Location: "place"}.get(
        node, node.__name__.lower()
    )


def _number(token: Token) -> Any:
    return {"one": 1, "end": -1}.get(token.kind, token.value)


def _write_number(number: int) -> Token:
    return {1: Token("one"), -1: Token("end")}.get(number, Token("<number>", number))
