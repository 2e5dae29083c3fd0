import contextlib
import json
import random
import re
from functools import reduce
from pathlib import Path

import pytest

from mirage import plans
from mirage.answering.inference.scan import scan
from mirage.errors import InputError
from mirage.plans import (
    All,
    Any,
    At,
    Compare,
    Count,
    Date,
    First,
    HowMany,
    Last,
    List,
    Most,
    Read,
    Shows,
    Some,
    Variable,
    Which,
)
from mirage.plans.aggregates import Aggregate
from mirage.plans.checking import check
from mirage.plans.language import MARK, phrases
from mirage.plans.vocabulary import Relation, Vocabulary
from mirage.query.grammar import MAX_TOKENS, Grammar, Token
from tests.answering.inference.tables import Table

PET, SEAT = Variable("pet", ["dog", "cat"]), Variable("seat", ["sofa", "chair", "bed"])
VOCABULARY = Vocabulary((PET, SEAT), (Relation("pet", "on a", "seat", exclusive=True),))
DOG = Shows("dog")
A, B, C = (Variable(name, [f"{name}{number}" for number in range(20)]) for name in "abc")


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ("count the dogs", "A plan starts with one of All, Any"),
        (DOG, r"not with Shows\(...\)"),
        (Count("dog"), r"Count's where must be a condition, such as Shows\('dog'\), not 'dog'"),
        (All(None), "All's condition must be a condition"),
        (Count(Count()), "Count's where must be"),
        (First(DOG, "date"), "First's value must be"),
        (Count(Shows()), "Each part of Shows"),
        (Count(Shows(" ")), "Each part of Shows"),
        (Count(Shows(["dog", "cat"])), "Each part of Shows"),
        (Count(Shows("x" * 501)), "1 to 500 characters"),
        (Count(Shows("caf\udce9")), "not UTF-8"),
        (Last(DOG, Read("")), "question of Read"),
        (At(0), "counts from 1"),
        (At(1.0), "counts from 1"),
        (At(True), "counts from 1"),
        (Count(Shows(PET)), "Nothing ranges over the variable 'pet'"),
        (Most(Variable("pet", ["fish"]), Shows(PET)), "Nothing ranges over"),
        (Most(PET, DOG), "never uses it"),
        (Most(PET, Some(PET, Shows(PET))), "never uses it"),
        (Most(["dog", "cat"], DOG), "must be a Variable"),
        (Most(PET, Shows(PET), but="fish"), "must be one of 'dog', 'cat'"),
        (Most(Variable("pet", "dog"), DOG), "needs a list"),
        (Most(Variable("pet", ["dog", "Dog"]), DOG), "a value twice"),
        (Most(Variable("pet", ["dog"]), DOG, but="dog"), "the only value"),
        (Count(Compare(HowMany(PET, Shows(PET)), "=", 1)), "sign must be one of"),
        (Count(Compare(HowMany(PET, Shows(PET)), "==", -1)), "whole number"),
        (Count(Compare(Which(PET, Shows(PET)), "==", 1)), "must be HowMany"),
        (Count(reduce(lambda inner, _: ~inner, range(5000), DOG)), "nested more than"),
        (Count(reduce(lambda inner, _: inner & inner, range(20), DOG)), "more than 5,000 tests"),
        (Most(A, Some(B, Some(C, Shows(A, B, C)))), "more than 5,000 tests"),
        (Most(A, Some(B, Shows(A, B))), "400 phrases"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_bad_plan_is_refused(plan, message):
    with pytest.raises(InputError, match=message):
        check(plan)


def test_pythons_own_and_is_refused():
    with pytest.raises(TypeError, match="with &"):
        Count(DOG and Shows("cat"))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "A stored plan is an object"),
        ({"format_version": 2, "plan": {}}, "Upgrade"),
        *(
            ({"format_version": 1, "plan": plan}, message)
            for plan, message in [
                ({"type": "eval"}, "must be one of 'Shows'"),
                ({"type": ["Count"]}, "must be one of"),
                ({"type": "Count", "were": None}, "has the fields"),
                ({"type": "Not"}, "has the fields"),
                ({"type": "List", "where": {"type": "Shows", "parts": 3}}, "Each part"),
                (reduce(lambda inner, _: [inner], range(5000), []), "nested more than"),
            ]
        ),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_bad_stored_plans_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        plans.from_dict(data)


def test_the_first_stored_format_stays_readable():
    pet = {"type": "Variable", "name": "pet", "values": ["dog", "cat"], "none": "None"}
    stored = {"type": "Most", "over": pet, "condition": {"type": "Shows", "parts": [pet, "asleep"]}}
    assert plans.from_dict({"format_version": 1, "plan": stored}) == Most(PET, Shows(PET, "asleep"))


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        (All(Shows("hat"), where=DOG), 'Check whether in every image where "dog" is seen, "hat" is seen.'),
        (List(DOG & (~DOG | DOG)), 'List the images where "dog" is seen and ("dog" is not seen or "dog" is seen).'),
        (First(Shows("{crane}"), Date()), 'Take the first image where "{crane}" is seen, and give its date.'),
        (At(-1, Read("Why?")), 'Take the last image, and ask of it "Why?".'),
        (Most(PET, Shows(PET), "cat"), 'Find the <pet> other than cat with the most images where "<pet>" is seen.'),
    ],
)
def test_plans_in_words(plan, words):
    assert str(plan) == words


def test_tokens_are_in_prefix_order():
    assert Grammar().tokens(Any(~Shows("hat"), where=DOG)) == [
        ("any", None), ("<phrase>", "dog"), ("not", None), ("<phrase>", "hat"),
    ]  # fmt: skip
    tokens = [Token("count"), Token("pet on a seat"), Token("<pet>", "DOG"), Token("<seat>", "Bed")]
    assert Grammar(VOCABULARY).parse(tokens) == Count(Shows("dog", "on a", "bed"))


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        ([("count",)], "stops short"),
        ([("count",), ("$pet",)], "Expected"),
        ([("count",), ("everywhere",), ("date",)], "the end of the plan"),
        ([("count",), ("<phrase>",)], "is empty"),
        ([("count",), ("pet on a seat",), ("<pet>", "fish")], "no known pet"),
        ([("count",), *[("not",)] * MAX_TOKENS], "at most"),
    ],
)
def test_bad_tokens_are_refused(tokens, message):
    with pytest.raises(InputError, match=message):
        Grammar(VOCABULARY).parse([Token(*token) for token in tokens])


def test_a_plan_outside_the_vocabulary_has_no_tokens():
    with pytest.raises(InputError):
        Grammar().tokens(Most(PET, Shows(PET)))


@pytest.mark.parametrize("vocabulary", [Vocabulary(), VOCABULARY])
def test_whatever_the_grammar_allows_round_trips_and_runs(vocabulary):
    grammar, rng, used, ran = Grammar(vocabulary), random.Random(0), set(), 0
    slots = {"<phrase>": "ball", "<question>": "Why?", "<number>": 2, "<pet>": "cat", "<seat>": "bed"}
    for _ in range(1500 if vocabulary.variables else 300):
        kinds = []
        while (following := grammar.following(kinds)) and len(kinds) < 14:
            kinds.append(rng.choice([kind for kind in following if kind[0] in "$<"] * 4 + list(following)))
        assert set(kinds) <= set(grammar.kinds)
        used |= set(kinds)
        tokens, plan = [Token(kind, slots.get(kind)) for kind in kinds], None
        with contextlib.suppress(InputError):  # too long, or a range that ignores its variable
            plan = grammar.parse(tokens)
        if plan is not None:
            assert grammar.tokens(plan) == tokens or isinstance(plan, plans.Best)  # "the" and "best" overlap
            assert grammar.parse(grammar.tokens(plan)) == plan
            assert plans.from_dict(json.loads(json.dumps(plans.to_dict(plan)))) == plan
            every = [
                *(test.partition(MARK)[0] for test in phrases(plan)),
                *(phrase for group in vocabulary.alternatives() for phrase in group),
                "ball",
            ]
            if isinstance(plan, plans.Best | plans.SideBySide | Aggregate):  # these need an index
                continue
            outcome = scan(plan, Table({p: [rng.gauss(0, 9) for _ in "abc"] for p in every}), vocabulary=vocabulary)
            assert outcome.value is not None or outcome.rows or outcome.failure
            assert outcome.confidence is None or 0 <= outcome.confidence <= 1
            ran += 1
    assert ran > 80
    assert not vocabulary.variables or used == set(grammar.kinds)


def test_a_bad_vocabulary_is_refused():
    with pytest.raises(InputError, match="different names"):
        Vocabulary((PET, PET))
    with pytest.raises(InputError, match="place must be one of 'pet'"):
        Vocabulary((PET,), (Relation("pet", "on a", "seat"),))


def test_the_manuals_plans_are_valid():
    manual = (Path(__file__).parents[2] / "docs" / "scan.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(from mirage\.plans .*?)```", manual, re.DOTALL)[1], names)
    assert [check(plan) for plan in names["plans"]]
    assert all(name in manual for name in plans.__all__ if name != "Plan")
