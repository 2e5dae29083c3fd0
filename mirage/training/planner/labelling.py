"""From a wording and its meaning to what the planner is to give: a form, a tag for each word, and a plan."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random

from mirage.query import config
from mirage.query.config import NO_PLAN, UNPLANNED, Kind, Tag
from mirage.query.grammar import Grammar
from mirage.query.words import Word, recognise
from mirage.training.planner.forms import ROLES, Form, adjusted
from mirage.training.planner.mmred_plans import PERSON, ROOM, VOCABULARY
from mirage.training.planner.templates import FOUND, Span, Templates, Wording, parse

GRAMMAR = Grammar(VOCABULARY)
KINDS = (NO_PLAN, UNPLANNED, *GRAMMAR.kinds)
LISTS = tuple(variable.name for variable in VOCABULARY.variables)

_TAGS = dict.fromkeys("FGPQRS", Tag.FIND) | {"J": Tag.JOIN, "A": Tag.ASKED} | dict.fromkeys("BCN", Tag.OTHER)
_TAGS |= {tag.name.lower(): tag for tag in Tag}
_LISTED = dict.fromkeys("PQ", PERSON.name) | dict.fromkeys("RS", ROOM.name)
# A question for one of these gets a word, and any other a sentence. The planner learns their like.
_VALUES = """color colour colors colours kind type brand breed size shape number make model material name price style
    pattern species age flavor flavour time year date total temperature gender sport team language""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Request:
    """A wording with its meaning."""

    kind: Kind
    granted: bool
    spans: tuple[Span, ...]
    plan: tuple[tuple[str, str | None], ...]
    """Each token's kind, and the role of the words that fill it."""

    @property
    def text(self) -> str:
        return " ".join(word for span in self.spans for word in span.words)


@dataclass(frozen=True)
class Example:
    words: list[Word]
    form: int
    tags: list[Tag]
    plan: list[tuple[str, list[int]]]
    """Each token's kind, and the positions of the words that fill it."""


def tag_of(role: str | None) -> Tag:
    """A number may follow a role, to tell several phrases apart."""
    return _TAGS.get((role or "").rstrip("0123456789"), Tag.NONE)


def by_form(form: Form, wording: Wording) -> Request:
    plan = form.plan(wording.flags) if form.plan else None
    tokens = [
        (adjusted(token, wording.flags).kind, ROLES.get(token.value)) for token in (plan and GRAMMAR.tokens(plan)) or ()
    ]
    return Request(
        form.kind, form.granted, tuple(wording.spans), (*tokens,) or ((UNPLANNED if form.plan else NO_PLAN, None),)
    )


def by_heading(heading: str, spans: Sequence[Span]) -> Request:
    """Each _ of the heading takes the next phrase: those to be found, and then those asked about; or else a shop."""
    name, *steps = heading.split()
    kind, spans = Kind[name], list(spans)
    found, asked = ([n for n, span in enumerate(spans) if span.role == role] for role in (FOUND, "asked"))
    if "compare" in steps and "amount" in steps and not found:
        found = [n for n, span in enumerate(spans) if span.role == "says"]
    # "How many dogs?" may get a 0. "How many legs has the dog?" takes the dog for granted.
    counted = any(one.words[-1] in ("many", "of") and other.role == FOUND for one, other in pairwise(spans))
    granted = kind not in (Kind.EXISTS, Kind.COUNT_IMAGES) and not (kind is Kind.COUNT and counted)
    if "_" in steps:
        if steps.count("_") != len(found + asked):
            raise ValueError(f'The phrases do not fill the plan "{heading}": {spans}')
        # What must be absent is no part of the subject, unless nothing else is looked for.
        absent = [n for n, negated in zip(found, _negated(steps), strict=False) if negated]
        others = (absent if len(absent) < len(found) else []) + asked[1:]
        for n in found + asked:
            spans[n] = Span(f"{'other' if n in others else spans[n].role}{n}", spans[n].words)
        for n, span in enumerate(spans[1:-1], start=1):
            if span.words in (("and",), ("or",)) and tag_of(spans[n - 1].role) is tag_of(spans[n + 1].role) is Tag.FIND:
                spans[n] = Span("join", span.words)
    slots = (spans[n].role for n in found + asked)
    plan = [("<phrase>", next(slots)) if step == "_" else (step, None) for step in steps or [NO_PLAN]]
    return Request(kind, granted, tuple(spans), tuple(plan))


def written(heading: str, line: str) -> Request:
    """Of a line that uses no rule."""
    return by_heading(heading, Templates({}, None).expand(parse(line), Random(0)).spans)


def label(request: Request, *, declared: bool = False) -> Example:
    """``declared`` is whether the checkpoint has lists of people and rooms."""
    texts, roles = zip(*Wording(list(request.spans)).words, strict=True)
    in_house = not _LISTED.keys().isdisjoint(roles)
    if in_house:
        words = [Word(text, _LISTED.get(role) if declared else None) for text, role in zip(texts, roles, strict=True)]
    else:  # a photo's kitchen is marked too
        words = recognise(texts, VOCABULARY) if declared else [Word(text) for text in texts]
    tags = [tag_of(role) for role in roles]
    if request.kind is Kind.OPEN and Tag.VALUE not in tags and request.plan[-1][0] in (NO_PLAN, "<question>"):
        tags = [
            Tag.VALUE if text in _VALUES and not role else tag_of(role) for text, role in zip(texts, roles, strict=True)
        ]
    plan = [(kind, [at for at, role in enumerate(roles) if slot and role == slot]) for kind, slot in request.plan]
    # With nothing between two phrases, no tag can show where one ends.
    ends = (places[-1] for kind, places in plan if kind == "<phrase>")
    run_together = any(tags[end + 1 : end + 2] == [tags[end]] for end in ends)
    if run_together or (in_house and not declared and plan[0][0] != NO_PLAN):
        plan = [(UNPLANNED, [])]
    return Example(words, config.FORMS.index((request.kind, request.granted)), tags, plan)


def _negated(steps: Sequence[str]) -> Iterator[bool]:
    """For each slot, whether it stands under a "not"."""
    operands: list[bool] = []  # those still to come, innermost last
    for step in steps:
        negated = operands.pop() if operands else False
        if step == "_":
            yield negated
        operands += {"not": [not negated], "and": [negated] * 2, "or": [negated] * 2}.get(step, [])
