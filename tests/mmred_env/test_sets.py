import hashlib
import os
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

import mmred_env
from mmred_env import MMReDError, add_noise, constant_guess, examples, generate, published_test_set
from tests.mmred_env import naive


def moves(before, after):
    return sum(a != b for a, b in zip(before, after, strict=True))


@pytest.fixture(scope="module")
def new_set():
    return generate([1, 8], 12)


def test_the_published_set_has_the_known_digest():
    samples, digest = published_test_set(), hashlib.sha256()
    for sample in samples:
        digest.update(f"{sample.as_text()}\n{sample.answer}\n".encode())
    assert digest.hexdigest() == "f8a814cd941f43fbc31a3e80a5846fc3887d62eab782f0eb8a6af56b4b8b6604"
    worked_example = samples[7553]
    assert (worked_example.qid, worked_example.answer) == ("0007553", "Mary")
    assert worked_example in published_test_set([64], ["FA-RCFA-C"])
    guess = constant_guess(samples)
    assert [guess[1], guess[16], guess[128]] == pytest.approx([0.482, 0.340, 0.362], abs=0.001)


def test_a_new_set_is_legal_unique_and_rightly_labelled(new_set):
    assert len({sample.states for sample in new_set}) == len({sample.qid for sample in new_set}) == 2 * 24 * 12
    for sample in new_set:
        assert all(moves(*pair) == 1 for pair in pairwise(sample.states))
        assert sample.answer == naive.solve([state.rooms() for state in sample.states], sample.qtype, **sample.params)
        assert sample.wording == 3
        assert not any(words in sample.question for words in ("final appearance", "How many times", "last to appear"))


def test_answers_are_balanced(new_set):
    for qtype in mmred_env.TASKS:
        counts = Counter(sample.answer for sample in new_set if (sample.qtype, sample.seq_len) == (qtype, 8))
        assert max(counts.values()) <= 3, qtype
    # In the published set these are 100% "Nobody" and 97% six rooms.
    assert constant_guess(s for s in new_set if s.qtype == "first_at_room")[1] == pytest.approx(1 / 6)
    assert constant_guess(generate([300], 12, tasks=["rooms_visited"]))[300] == pytest.approx(1 / 6)


def test_training_never_meets_a_test_sequence_whatever_the_seed(new_set):
    train = {sample.states for sample in generate([1], 150, tasks=["FA-FA-R", "FX-CF-R"], split="train", seed=5)}
    assert not train & {sample.states for sample in new_set + published_test_set([1])}


def test_another_process_makes_the_same_set_without_torch():
    make = "[(s, s.states) for s in mmred_env.generate([9], 3, tasks=['DC'], seed=7)]"
    code = f"import sys, mmred_env; print({make}); assert not {{'torch', 'mirage'}} & set(sys.modules)"
    env = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, cwd=Path(__file__).parents[2], text=True)
    here = generate([9], 3, tasks=["DC"], seed=7)
    assert printed.strip() == str([(s, s.states) for s in here])
    assert here != generate([9], 3, tasks=["DC"], seed=8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lengths": [1], "per_task": 400, "tasks": ["room_empty"]}, "ran out"),
        ({"lengths": [0]}, "at least 1"),
        ({"lengths": [10**9]}, "at most"),
        ({"tasks": ["dc"]}, "No task is called 'dc'"),
        ({"split": "val"}, "'train' or 'test'"),
        ({"wording": 4}, "wording"),
    ],
)
def test_an_impossible_set_is_refused(options, message, monkeypatch):
    monkeypatch.setattr("mmred_env.generation._PATIENCE", 200)
    with pytest.raises(MMReDError, match=message):
        generate(**options)


def test_noise_misplaces_one_person_in_a_twentieth_of_the_steps():
    clean = published_test_set([16])[:400]
    noisy = [add_noise(sample) for sample in clean]
    errors = Counter(
        moves(*pair) for a, b in zip(clean, noisy, strict=True) for pair in zip(a.states, b.states, strict=True)
    )
    assert set(errors) == {0, 1}
    assert errors[1] / errors.total() == pytest.approx(0.05, abs=0.01)
    assert [sample.answer for sample in noisy] == [sample.answer for sample in clean]
    assert noisy == [add_noise(sample) for sample in clean] != [add_noise(sample, seed=1) for sample in clean]
    with pytest.raises(MMReDError, match="probability"):
        add_noise(clean[0], 5)


def test_examples_are_short_of_the_same_task_and_never_the_question():
    sample = published_test_set([32], ["who_spend"])[0]
    shown = examples(sample, 5)
    assert [(example.qtype, example.seq_len, example.wording) for example in shown] == [("who_spend", 16, 1)] * 5
    assert len(others := examples(shown[0], 5)) == 5
    assert shown[0] not in others
    text = mmred_env.prompt(sample, shots=2).user
    assert f'{shown[1].as_text()}\n{{"answer": "{shown[1].answer}"}}' in text
    assert text.endswith(sample.as_text())
    assert "step_id" not in mmred_env.prompt(sample, pictures=True).user
