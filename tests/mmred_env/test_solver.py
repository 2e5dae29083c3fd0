import json
from random import Random

import pytest

from mmred_env import PEOPLE, ROOMS, TASKS, InvalidQuestionError, MMReDError, solve
from mmred_env.world import walk
from tests.mmred_env import naive

TOGETHER = ["Kitchen"] * 5
APART = list(ROOMS[:5])


def test_agrees_with_every_record_of_the_authors(golden):
    records = json.loads((golden / "authors-sample.json").read_text())
    assert {record["qtype"] for record in records} == set(TASKS)
    for record in records:
        assert solve(record["sequence"], record["question"]) == record["answer"], record["qid"]
        assert TASKS[record["qtype"]].atype == record["atype"]


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_agrees_with_a_naive_solver_in_every_wording(task):
    rng, valid = Random(task.qtype), 0
    for _ in range(60):
        states = walk(rng, rng.choice([1, 2, 3, 7, 20, 60]))
        values = [*rng.sample(PEOPLE, 2), *rng.sample(ROOMS, 2), rng.randint(1, len(states)), rng.random() < 0.5]
        drawn = dict(zip(["person", "other_person", "room", "other_room", "step", "most"], values, strict=True))
        params = {name: drawn[name] for name in task.parameters}
        question = task.word(params, rng.randint(1, 3))
        expected = naive.solve([state.rooms() for state in states], task.qtype, **params)
        if expected is None:
            with pytest.raises(InvalidQuestionError):
                solve(states, question)
        else:
            valid += 1
            assert solve(states, question) == expected
    assert valid >= 10


@pytest.mark.parametrize(
    ("question", "why"),
    [
        ("Who was in the Kitchen at step 1?", "not one person: Sandra and Mary"),
        ("Who spent the most time in the Garden?", "tie between Sandra and Mary"),
        ("In which room was Mary when John first appeared in the Office?", "John is never in the Office"),
        ("In which room was Mary at step 0?", "no step 0"),
        ("In which room was Mary at step 2?", "no step 2"),
        ("How many different rooms did Mary visit between steps 1 and 2?", "not a range"),
        ("In which room was Bob at step 1?", "none of MMReD's questions"),
    ],
)
def test_a_question_without_one_answer_says_why(question, why):
    with pytest.raises(InvalidQuestionError, match=why):
        solve([TOGETHER], question)


def test_a_window_includes_both_ends():
    states = [TOGETHER, APART, TOGETHER, TOGETHER, TOGETHER]
    assert solve(states, "How many steps did Mary spend in the Kitchen between steps 2 and 4?") == 2


@pytest.mark.parametrize(
    "states",
    [
        [],
        [APART[:4]],
        [["Attic"] * 5],
        [{"Kitchen": ["Mary"]}],
        [{"Kitchen": list(PEOPLE), "Garden": ["Mary"]}],
        [{"step_id": 2, "rooms": {"Kitchen": list(PEOPLE)}}],
        [{"rooms": 3}],
        "Kitchen",
    ],
)
def test_impossible_states_are_refused(states):
    with pytest.raises(MMReDError):
        solve(states, "In which room did Mary first appear?")
