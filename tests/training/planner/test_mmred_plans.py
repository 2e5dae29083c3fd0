import numpy as np
import pytest

import mmred_env
from mirage.answering.inference.scan import scan
from mirage.query.grammar import Grammar
from mirage.results.notes import Note
from mirage.training.planner.mmred_plans import PERSON, ROOM, VOCABULARY, gold_plan
from tests.answering.inference.tables import Table


def plan_of(sample):
    return gold_plan(sample.qtype, **sample.params)


def judge_of(sample, margin, noise=0.0):
    rng = np.random.default_rng(0)
    return Table(
        {
            f"{person} in the {room}": [
                rng.normal(margin if state.room_of(person) == room else -margin, noise) for state in sample.states
            ]
            for person in mmred_env.PEOPLE
            for room in mmred_env.ROOMS
        }
    )


def test_the_vocabulary_is_the_worlds():
    assert (PERSON.values, ROOM.values, PERSON.none) == (mmred_env.PEOPLE, mmred_env.ROOMS, mmred_env.NOBODY)


@pytest.mark.parametrize(("length", "per_task"), [(4, 2), (16, 2), (128, 1)])
def test_gold_plans_agree_with_the_solver(length, per_task):
    samples, grammar = mmred_env.generate([length], per_task), Grammar(VOCABULARY)
    assert len({sample.qtype for sample in samples}) == 24
    for sample in samples:
        plan = grammar.parse(grammar.tokens(plan_of(sample)))
        outcome = scan(plan, judge_of(sample, np.inf), vocabulary=VOCABULARY)
        assert str(outcome.value) == str(mmred_env.solve(sample.states, sample.question)), sample.question
        assert outcome.found
        assert Note.APPROXIMATE() not in outcome.notes


def test_one_room_each_outweighs_judgements_that_lean_to_no():
    for sample in mmred_env.generate([16], 1):
        judge = judge_of(sample, 5, noise=0.5)
        judge.table = {phrase: np.array(logits) - 8 for phrase, logits in judge.table.items()}
        assert str(scan(plan_of(sample), judge, vocabulary=VOCABULARY).value) == str(sample.answer), sample.question
