import random
from datetime import datetime

import numpy as np
import pytest

from mirage.answering.inference.scan import Reranking, scan
from mirage.config.calibration import ScanSettings
from mirage.errors import InputError
from mirage.plans import (
    All,
    Any,
    At,
    Count,
    Date,
    Distinct,
    First,
    HowMany,
    Last,
    Least,
    List,
    Most,
    Read,
    Shows,
    Variable,
    Which,
)
from mirage.results.notes import Note
from tests.answering.inference.tables import BASE_RATE, EVEN, Table, certain

PET = Variable("pet", ["dog", "cat", "bird"], none="No pet")
DOG, CAT, BIRD = map(Shows, PET.values)
NO_BIRD = Note.NO_IMAGE_WHERE(clause='"bird" is seen')
PHOTOS = [set(), {"dog"}, {"dog", "cat"}, {"cat"}, {"dog"}, set()]


@pytest.mark.parametrize(
    ("plan", "value", "rows"),
    [
        (Any(DOG), True, [1, 2, 4]),
        (Any(BIRD), False, []),
        (All(~BIRD), True, [0, 1, 2, 3, 4, 5]),
        (All(DOG | CAT), False, [0, 5]),
        (Any(CAT, where=DOG), True, [2]),
        (Any(BIRD, where=DOG), False, [1, 2, 4]),
        (All(CAT, where=DOG), False, [1, 4]),
        (All(DOG, where=DOG), True, [1, 2, 4]),
        (Count(), 6, [0, 1, 2, 3, 4, 5]),
        (Count(BIRD), 0, []),
        (Count(DOG & ~CAT), 2, [1, 4]),
        (List(CAT), 2, [2, 3]),
        (First(CAT), None, [2]),
        (Last(DOG, CAT), False, [4]),
        (Last(CAT, Read("What colour is the cat?")), None, [3]),
        (First(value=Which(PET, Shows(PET))), "dog", [1]),
        (First(value=Which(PET, Shows(PET) & BIRD)), "No pet", []),
        (At(3, Which(PET, Shows(PET))), ["dog", "cat"], [2]),
        (At(-1, Which(PET, Shows(PET))), "No pet", [5]),
        (At(3, HowMany(PET, Shows(PET), but="dog")), 1, [2]),
        (Distinct(PET, Shows(PET)), 2, [1, 2]),
        (Most(PET, Shows(PET)), "dog", [1, 2, 4]),
        (Least(PET, Shows(PET)), "bird", []),
    ],
    ids=str,
)
def test_certain_judgements(plan, value, rows):
    table = certain(PHOTOS)
    outcome = scan(plan, table, rerankings=[Reranking(table, 4)])
    assert (outcome.value, sorted(outcome.rows), outcome.found) == (value, rows, True)
    assert outcome.confidence in (None, pytest.approx(1))
    assert outcome.scores == pytest.approx([1] * len(rows))
    assert outcome.coverage.images == 6
    assert table.passes <= 1
    assert not table.looked


def test_certain_judgements_overrule_every_prior():
    rng = random.Random(0)
    for _ in range(50):
        rates = {pet: rng.choice([0, 0.02, 0.5, 0.98, 1]) for pet in PET.values}
        photos = [{p for p in rates if rng.random() < rates[p]} for _ in range(rng.choice([1, 2, 5, 300]))]
        table, dogs = certain(photos), [photo for photo in photos if "dog" in photo]
        assert scan(Count(DOG), table).value == len(dogs)
        for step, truth in ((All, all), (Any, any)):
            assert (scan(step(DOG), table).value) == truth("dog" in photo for photo in photos)
            outcome = scan(step(CAT, where=DOG), table)
            assert outcome.found == bool(dogs)
            assert not dogs or (outcome.value) == truth("cat" in photo for photo in dogs)


def test_one_exception_among_a_hundred_thousand():
    dog = np.where(np.arange(100_000) % 2, 30.0, -30.0)
    cat = dog.copy()
    cat[77_777] = -30
    table = Table({"dog": dog, "cat": cat})
    outcome = scan(All(CAT, where=DOG), table)
    assert (outcome.value, outcome.rows) == (False, [77_777])
    assert scan(Count(CAT), table).value == 49999


@pytest.mark.parametrize("plan", [All(CAT, BIRD), Any(CAT, BIRD), List(BIRD), First(BIRD, Read("Why?"))], ids=str)
def test_what_was_taken_for_granted_is_not_there(plan):
    table = certain(PHOTOS)
    outcome = scan(plan, table)
    assert (outcome.failure, outcome.found, outcome.rows) == (NO_BIRD, False, [])
    guess = scan(plan, table, abstain=False)
    assert guess.rows
    assert not guess.found
    assert guess.failure != outcome.failure


@pytest.mark.parametrize("position", [7, -7])
def test_a_position_past_the_end(position):
    outcome = scan(At(position), certain(PHOTOS), abstain=False)
    assert (outcome.failure, outcome.found) == (Note.NO_SUCH_POSITION(size=6), False)


def test_dates_give_the_order_only_if_every_image_has_one():
    dates = [datetime(2024, month, 9) for month in (6, 5, 4, 3, 2, 1)]
    outcome = scan(First(DOG, Date()), certain(PHOTOS, dates=dates))
    assert (outcome.rows, outcome.coverage.by_date) == ([4], True)
    assert scan(At(1), certain(PHOTOS, dates=dates)).rows == [5]

    outcome = scan(First(DOG, Date()), certain(PHOTOS, dates=[*dates[:5], None]))
    assert (outcome.rows, outcome.coverage.by_date) == ([1], False)


def test_the_most_of_what_no_image_shows_is_not_found():
    table = Table({pet: [-20] * 4 for pet in PET.values})
    outcome = scan(Most(PET, Shows(PET)), table)
    assert (outcome.found, outcome.rows) == (False, [])
    assert outcome.failure.note is Note.NO_IMAGE_WHERE
    assert scan(Most(PET, Shows(PET)), table, abstain=False).value in PET.values
    assert scan(Least(PET, Shows(PET)), table).found


def test_choices_are_given_back_in_the_callers_spelling():
    table = certain(PHOTOS)
    assert scan(Any(DOG), table, choices=["no", "YES"]).choice == "YES"
    assert scan(Count(DOG), table, choices=["1", "3", "many"]).choice == "3"
    assert scan(Most(PET, Shows(PET)), table, choices=["Cat", "Dog"]).choice == "Dog"
    for plan in (Count(DOG), Any(DOG)):
        with pytest.raises(InputError, match="None of the choices"):
            scan(plan, table, choices=["red", "blue"])


def test_a_counts_range_holds_the_truth_for_a_calibrated_judge():
    rng, held = np.random.default_rng(0), []
    for _ in range(20):
        truth = rng.random(400) < BASE_RATE
        ratios = rng.normal(np.where(truth, 4.5, -4.5), 3)  # a normal log likelihood ratio has mean variance / 2
        outcome = scan(Count(DOG), Table({"dog": ratios - EVEN}))
        low, high = outcome.interval
        assert low <= int(outcome.value) == len(outcome.rows) <= high < low + 30
        held.append(low <= truth.sum() <= high)
    assert np.mean(held) >= 0.8


def test_things_that_go_together_are_not_overcounted():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        probs = np.where(
            rng.random(2000) < 0.06, rng.uniform(0.1, 0.9, 2000), 0.004
        )  # a scene in which both are likely
        logits = np.log(probs / (1 - probs))
        counted = int(scan(Count(DOG & CAT), Table({"dog": logits, "cat": logits})).value)
        assert counted == pytest.approx((probs**2).sum(), rel=0.1)


def test_a_list_without_something_shows_the_closest_unless_its_subject_is_missing():
    table = Table({"dog": [9, 9, -12], "cat": [6, 3, -12], "bird": [-12] * 3})
    outcome = scan(List(DOG & ~CAT), table)
    assert (outcome.failure, outcome.rows) == (Note.NO_SURE_MATCH(), [1])
    assert scan(List(~CAT & BIRD), table).failure == NO_BIRD


def test_looks_go_where_the_reply_is_in_doubt():
    # Image 3 is as doubtful a cat as image 1, but has no dog.
    logits = {"dog": [9, 9, -12, -12], "cat": [9, -1.3, -12, -1.3]}
    table = Table(logits, detail={"cat": [9, -12, -12, 9]})
    assert scan(All(CAT, DOG), table).value is True
    outcome = scan(All(CAT, DOG), table, rerankings=[Reranking(table, 4)])
    assert (outcome.value, outcome.rows, table.looked) == (False, [1], [(1, "cat")])
    assert outcome.coverage.looks == 1


def test_a_look_can_move_the_first_image():
    table = Table({"dog": [-12, 0, 9, 0]}, detail={"dog": [-12, -12, 9, 9]})
    assert (scan(First(DOG), table, rerankings=[Reranking(table, 4)]).rows, table.looked) == ([2], [(1, "dog")])


@pytest.mark.parametrize("detail", [None, {"dog": [0.0] * 6}])
def test_looks_keep_to_their_budget_and_are_never_repeated(detail):
    table = Table({"dog": [-2.5] * 6}, detail=detail)
    outcome = scan(Count(DOG), table, rerankings=[Reranking(table, 3)])
    assert len(set(table.looked)) == len(table.looked) == 3
    assert bool(outcome.coverage.looks) == (detail is not None)


def test_scores_that_are_not_numbers_are_refused():
    with pytest.raises(InputError, match="not numbers"):
        scan(Count(DOG), Table({"dog": [0, np.nan]}))


@pytest.mark.parametrize("setting", [{"typical": 1}, {"looks": -1}, {"rate_spread": np.nan}, {"coverage": 0}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        ScanSettings(**setting)


def test_a_count_is_zero_exactly_when_there_is_probably_none():
    rng, seen = np.random.default_rng(0), set()
    for middle in np.linspace(-9, -1, 60):
        logits, detail = rng.normal(middle, 1.5, (2, 40))
        table = Table({"dog": logits}, detail={"dog": detail})
        some, count = (scan(step(DOG), table, rerankings=[Reranking(table, 3)], even=False) for step in (Any, Count))
        assert some.value == (count.value > 0)
        assert count.unsure == (not some.value and bool(some.rows))
        assert count.interval[0] <= count.value <= count.interval[1]
        seen.add(some.value)
    assert seen == {True, False}
