import random
import re
from datetime import datetime

import numpy as np
import pytest

from mirage.answering.executor.execute import Reranking, execute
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
from tests.answering.executor.tables import BASE_RATE, EVEN, Table, certain

PET = Variable("pet", ["dog", "cat", "bird"], none="No pet")
DOG, CAT, BIRD = map(Shows, PET.values)
PHOTOS = [set(), {"dog"}, {"dog", "cat"}, {"cat"}, {"dog"}, set()]


@pytest.mark.parametrize(
    ("plan", "text", "rows"),
    [
        (Any(DOG), "Yes.", [1, 2, 4]),
        (Any(BIRD), "No.", []),
        (All(~BIRD), "Yes.", [0, 1, 2, 3, 4, 5]),
        (All(DOG | CAT), "No.", [0, 5]),
        (Any(CAT, where=DOG), "Yes.", [2]),
        (Any(BIRD, where=DOG), "No.", [1, 2, 4]),
        (All(CAT, where=DOG), "No.", [1, 4]),
        (All(DOG, where=DOG), "Yes.", [1, 2, 4]),
        (Count(), "6", [0, 1, 2, 3, 4, 5]),
        (Count(BIRD), "0", []),
        (Count(DOG & ~CAT), "2", [1, 4]),
        (List(CAT), "Found 2 images.", [2, 3]),
        (First(CAT), "Image 3", [2]),
        (Last(DOG, CAT), "No.", [4]),
        (Last(CAT, Read("What colour is the cat?")), "Red.", [3]),
        (First(value=Which(PET, Shows(PET))), "dog", [1]),
        (First(value=Which(PET, Shows(PET) & BIRD)), "No pet", []),
        (At(3, Which(PET, Shows(PET))), "dog and cat", [2]),
        (At(-1, Which(PET, Shows(PET))), "No pet", [5]),
        (At(3, HowMany(PET, Shows(PET), but="dog")), "1", [2]),
        (Distinct(PET, Shows(PET)), "2", [1, 2]),
        (Most(PET, Shows(PET)), "dog", [1, 2, 4]),
        (Least(PET, Shows(PET)), "bird", []),
    ],
    ids=str,
)
def test_certain_judgements(plan, text, rows):
    table = certain(PHOTOS)
    outcome = execute(plan, table, rerankings=[Reranking(table, 4)])
    assert (outcome.text, sorted(outcome.rows), outcome.found) == (text, rows, True)
    assert outcome.confidence in (None, pytest.approx(1))
    assert outcome.scores == pytest.approx([1] * len(rows))
    assert outcome.plan.startswith(f"{plan} Covered 6 images")
    assert table.passes <= 1
    assert not table.looked


def test_certain_judgements_overrule_every_prior():
    rng = random.Random(0)
    for _ in range(50):
        rates = {pet: rng.choice([0, 0.02, 0.5, 0.98, 1]) for pet in PET.values}
        photos = [{p for p in rates if rng.random() < rates[p]} for _ in range(rng.choice([1, 2, 5, 300]))]
        table, dogs = certain(photos), [photo for photo in photos if "dog" in photo]
        assert execute(Count(DOG), table).text == str(len(dogs))
        for step, truth in ((All, all), (Any, any)):
            assert (execute(step(DOG), table).text == "Yes.") == truth("dog" in photo for photo in photos)
            outcome = execute(step(CAT, where=DOG), table)
            assert outcome.found == bool(dogs)
            assert not dogs or (outcome.text == "Yes.") == truth("cat" in photo for photo in dogs)


def test_one_exception_among_a_hundred_thousand():
    dog = np.where(np.arange(100_000) % 2, 30.0, -30.0)
    cat = dog.copy()
    cat[77_777] = -30
    table = Table({"dog": dog, "cat": cat})
    outcome = execute(All(CAT, where=DOG), table)
    assert (outcome.text, outcome.rows) == ("No.", [77_777])
    assert execute(Count(CAT), table).text == "49999"


@pytest.mark.parametrize("plan", [All(CAT, BIRD), Any(CAT, BIRD), List(BIRD), First(BIRD, Read("Why?"))], ids=str)
def test_what_was_taken_for_granted_is_not_there(plan):
    table = certain(PHOTOS)
    outcome = execute(plan, table)
    assert (outcome.text, outcome.found, outcome.rows) == ('No image was found where "bird" is seen.', False, [])
    assert not table.questions
    guess = execute(plan, table, abstain=False)
    assert guess.rows
    assert not guess.found
    assert guess.text != outcome.text


@pytest.mark.parametrize("position", [7, -7])
def test_a_position_past_the_end(position):
    outcome = execute(At(position), certain(PHOTOS), abstain=False)
    assert (outcome.text, outcome.found) == ("There is no such image among 6.", False)


def test_dates_give_the_order_only_if_every_image_has_one():
    dates = [datetime(2024, month, 9) for month in (6, 5, 4, 3, 2, 1)]
    outcome = execute(First(DOG, Date()), certain(PHOTOS, dates=dates))
    assert (outcome.text, outcome.rows) == ("2024-02-09", [4])
    assert "in order of date" in outcome.plan
    assert execute(At(1), certain(PHOTOS, dates=dates)).rows == [5]

    outcome = execute(First(DOG, Date()), certain(PHOTOS, dates=[*dates[:5], None]))
    assert (outcome.text, outcome.rows) == ("2024-05-09", [1])
    assert "order given" in outcome.plan

    outcome = execute(First(DOG, Date()), certain(PHOTOS))
    assert (outcome.text, outcome.notes) == ("Image 2", ["The image has no date, so it is named instead."])


def test_the_most_of_what_no_image_shows_is_not_found():
    table = Table({pet: [-20] * 4 for pet in PET.values})
    outcome = execute(Most(PET, Shows(PET)), table)
    assert (outcome.found, outcome.rows) == (False, [])
    assert outcome.text.startswith("No image was found")
    assert execute(Most(PET, Shows(PET)), table, abstain=False).text in PET.values
    assert execute(Least(PET, Shows(PET)), table).found


def test_choices_are_given_back_in_the_callers_spelling():
    table = certain(PHOTOS)
    assert execute(Any(DOG), table, choices=["no", "YES"]).text == "YES"
    assert execute(Count(DOG), table, choices=["1", "3", "many"]).text == "3"
    assert execute(Most(PET, Shows(PET)), table, choices=["Cat", "Dog"]).text == "Dog"
    for plan in (Count(DOG), First(DOG), Any(DOG)):
        with pytest.raises(InputError, match="None of the choices"):
            execute(plan, table, choices=["red", "blue"])


def test_a_counts_range_holds_the_truth_for_a_calibrated_judge():
    rng, held = np.random.default_rng(0), []
    for _ in range(20):
        truth = rng.random(400) < BASE_RATE
        ratios = rng.normal(np.where(truth, 4.5, -4.5), 3)  # a normal log likelihood ratio has mean variance / 2
        outcome = execute(Count(DOG), Table({"dog": ratios - EVEN}))
        low, high = map(int, re.search(r"Likely range: (\d+) to (\d+) \(90%\)", outcome.plan).groups())
        assert low <= int(outcome.text) == len(outcome.rows) <= high < low + 30
        held.append(low <= truth.sum() <= high)
    assert np.mean(held) >= 0.8


def test_things_that_go_together_are_not_overcounted():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        probs = np.where(
            rng.random(2000) < 0.06, rng.uniform(0.1, 0.9, 2000), 0.004
        )  # a scene in which both are likely
        logits = np.log(probs / (1 - probs))
        counted = int(execute(Count(DOG & CAT), Table({"dog": logits, "cat": logits})).text)
        assert counted == pytest.approx((probs**2).sum(), rel=0.1)


def test_a_list_without_something_shows_the_closest_unless_its_subject_is_missing():
    table = Table({"dog": [9, 9, -12], "cat": [6, 3, -12], "bird": [-12] * 3})
    outcome = execute(List(DOG & ~CAT), table)
    assert (outcome.text, outcome.rows) == ("No sure match; the closest is cited.", [1])
    assert execute(List(~CAT & BIRD), table).text == 'No image was found where "bird" is seen.'


def test_looks_go_where_the_reply_is_in_doubt():
    # Image 3 is as doubtful a cat as image 1, but has no dog.
    logits = {"dog": [9, 9, -12, -12], "cat": [9, -1.3, -12, -1.3]}
    table = Table(logits, detail={"cat": [9, -12, -12, 9]})
    assert execute(All(CAT, DOG), table).text == "Yes."
    outcome = execute(All(CAT, DOG), table, rerankings=[Reranking(table, 4)])
    assert (outcome.text, outcome.rows, table.looked) == ("No.", [1], [(1, "cat")])
    assert "with 1 look in detail" in outcome.plan


def test_a_look_can_move_the_first_image():
    table = Table({"dog": [-12, 0, 9, 0]}, detail={"dog": [-12, -12, 9, 9]})
    assert (execute(First(DOG), table, rerankings=[Reranking(table, 4)]).rows, table.looked) == ([2], [(1, "dog")])


@pytest.mark.parametrize("detail", [None, {"dog": [0.0] * 6}])
def test_looks_keep_to_their_budget_and_are_never_repeated(detail):
    table = Table({"dog": [-2.5] * 6}, detail=detail)
    outcome = execute(Count(DOG), table, rerankings=[Reranking(table, 3)])
    assert len(set(table.looked)) == len(table.looked) == 3
    assert ("in detail" in outcome.plan) == (detail is not None)


def test_scores_that_are_not_numbers_are_refused():
    with pytest.raises(InputError, match="not numbers"):
        execute(Count(DOG), Table({"dog": [0, np.nan]}))


@pytest.mark.parametrize("setting", [{"typical": 1}, {"looks": -1}, {"rate_spread": np.nan}, {"coverage": 0}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        ScanSettings(**setting)
