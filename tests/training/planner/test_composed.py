"""Plans over positions and neighbouring images, against the same questions worked out by plain loops."""

from datetime import datetime, timedelta
from random import Random

import pytest

import mmred_env
from mirage.answering.inference.scan import scan
from mirage.plans import Count, Position, Previous, Shows, from_dict, to_dict
from mirage.query.grammar import Grammar
from mirage.results.values import spell
from mirage.training.planner import composed
from mirage.training.planner.composed import P, Q, R, S, X, Y
from mirage.training.planner.mmred_plans import VOCABULARY
from tests.answering.inference.tables import Table, certain

PEOPLE, ROOMS, LENGTH = mmred_env.PEOPLE, mmred_env.ROOMS, 14
WINDOWS = {
    "": range(LENGTH),
    "head": range(X),
    "tail": range(LENGTH - X, LENGTH),
    "between": range(X - 1, Y),
    "later": range(X, LENGTH),
    "earlier": range(X - 1),
}
STATES = {
    "out": lambda now, before: now[P] != R,
    "apart": lambda now, before: now[P] != now[Q],
    "moves": lambda now, before: before is not None and now[P] != before[P],
    "leaves": lambda now, before: before is not None and before[P] == R != now[P],
    "goes": lambda now, before: before is not None and (before[P], now[P]) == (R, S),
    "visits": lambda now, before: now[P] == R and (before is None or before[P] != R),
}


def world(seed):
    random = Random(seed)
    steps = [{person: random.choice(ROOMS[:3]) for person in PEOPLE} for _ in range(LENGTH)]
    logits = {
        f"{who} in the {room}": [9 if one[who] == room else -9 for one in steps] for who in PEOPLE for room in ROOMS
    }
    return steps, Table(logits)


def reply(plan, table):
    grammar = Grammar(VOCABULARY)
    assert grammar.parse(grammar.tokens(plan)) == from_dict(to_dict(plan)) == plan
    assert "(sign=" not in str(plan)
    return spell(scan(plan, table, vocabulary=VOCABULARY).value)


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("state", STATES)
def test_counts_and_quantifiers(state, window):
    steps, table = world(state + window)
    held = [STATES[state](steps[at], steps[at - 1] if at else None) for at in WINDOWS[window]]
    assert reply(composed.count({state, window}), table) == str(sum(held))
    for adverb, truth in {"ever": any(held), "always": all(held), "never": not any(held)}.items():
        assert reply(composed.whether({state, window, adverb}), table) == ("Yes." if truth else "No."), adverb


@pytest.mark.parametrize("seed", range(6))
def test_just_before_and_after_and_never(seed):
    steps, table = world(seed)
    there = [at for at, step in enumerate(steps) if step[Q] == S]
    moments = {
        ("q_in", "first", "after"): there[0] + 1,
        ("q_in", "last", "before"): there[-1] - 1,
        ("at", "before"): X - 2,
        ("finish", "before"): LENGTH - 2,
    }
    for flags, at in moments.items():
        assert reply(composed.moment({"whereabouts", *flags}), table) == steps[at][P], flags
    unseen = [room for room in ROOMS if all(step[P] != room for step in steps[:X])]
    assert reply(composed.ranging({"r_in", "count_never", "head"}), table) == str(len(unseen))
    assert reply(composed.ranging({"r_in", "which_never", "head"}), table).replace(" and", ",").split(", ") == unseen


def test_neighbours_go_by_date():
    dates = [datetime(2024, 1, 1) + timedelta(day) for day in (3, 0, 2, 1)]
    table = certain([{"cat"}, {"dog"}, {"dog"}, set()], dates=dates)
    assert scan(Count(Shows("cat") & Previous(Shows("dog"))), table).rows == [0]
    assert scan(Count(Position("<=", 1)), table).rows == [1]
