"""The query that a labelled request stands for, with no network: what a planner is scored against."""

from __future__ import annotations

import re
from collections.abc import Callable

from mirage.query import assembling
from mirage.query.config import NO_PLAN, UNPLANNED
from mirage.query.grammar import Token
from mirage.query.marking import mark_names
from mirage.query.numbers import first_number
from mirage.query.query import Query
from mirage.query.tagged import Tagged, phrase
from mirage.query.words import places, split
from mirage.training.planner.labelling import GRAMMAR, Request, label

Members = Callable[[str | None], tuple[str, ...]]


def unmarked(line: str) -> str:
    """A line that uses no rule, as it would be typed."""
    return re.sub(r"\\(.)|\[(?:\w+:)?|]\+?", r"\1", line)


def gold_query(request: Request, text: str, members: Members, after: Query | None = None) -> Query:
    """``members`` gives those of a category."""
    example, tokens = label(request), []
    for kind, positions in example.plan:
        words = phrase([example.words[at] for at in positions]) or ""
        tokens.append(Token(kind, {"<phrase>": words, "<question>": text, "<number>": first_number(text)}.get(kind)))
    plan = None if tokens[0].kind in (NO_PLAN, UNPLANNED) else GRAMMAR.parse(tokens)
    # A role may cover part of a word, as in [cloud]-free.
    spaced = text if split(text) == request.text.split() else request.text
    tagged = Tagged(spaced, example.words, places(spaced, example.words), example.tags)
    mark_names(tagged)
    reading = assembling.Reading(text, request.kind, request.granted, tagged, tokens[0].kind != NO_PLAN, plan, members)
    return assembling.assemble(reading, after)
