"""Whether a thing is visible: which reader is asked, and how its logit and the retriever's are weighed."""

import itertools
import math

import numpy as np
import pytest
import torch

from mirage.config.calibration import Blend, Verdict
from mirage.readers.llama import CompressedReader
from tests.dictated import OPEN, cited, configure

SEEN = "In the photo with the truck, is there a dog?"
REST = [-40] * 4
# The trucks' odds are 3 to 1. Less the base logit of -3, the retriever has a dog at 1 to 1 and at 9 to 1.
TWO_TRUCKS = {"truck": [12, 12 + math.log(3), *REST], "dog": [-3 + math.log(9), -3, *REST]}


@pytest.fixture(autouse=True)
def trained(model, ask):
    configure(model, compressed_trained=True, verdict=Verdict(glance=Blend(reader=0.1), look=Blend(reader=0.1)))


@pytest.mark.parametrize(
    ("question", "options", "expected"),
    [
        (SEEN, {}, "compressed"),
        (SEEN, {"choices": ["no", "yes"]}, "compressed"),
        ("Is there a dog?", {}, "compressed"),
        ("Is there a dog?", {"second_look": True}, "detail"),
        (SEEN, {"choices": ["one", "several"]}, "detail"),
        (SEEN, {"reader": "detail"}, "detail"),
        ("Is the dog asleep?", {}, "detail"),
        ("How many dogs are there?", {}, "detail"),
        (OPEN, {}, "detail"),
        (OPEN, {"reader": "compressed"}, "compressed"),
    ],
)
def test_each_kind_of_question_gets_its_reader(ask, readers, question, options, expected):
    ask([-3, -9, *REST], question, abstain=False, **options)
    assert readers[0] == expected


@pytest.mark.parametrize(
    ("question", "settings", "expected"),
    [(SEEN, {"compressed_trained": False}, "detail"), (OPEN, {"always_compressed": True}, "compressed")],
)
def test_a_checkpoint_says_what_its_tokens_are_good_for(ask, model, readers, question, settings, expected):
    configure(model, **settings)
    ask([9, -9, *REST], question)
    assert readers == [expected]


def by_enumeration(trucks, dogs):
    """The chance of Yes, from each image's odds of a truck and its likelihood ratio for a dog."""
    rate, worlds = 1 / (1 + math.exp(3)), {True: 0.0, False: 0.0}
    for meant, has_dog in itertools.product(range(len(trucks)), itertools.product([True, False], repeat=len(trucks))):
        priors = [0.5 if row == meant else rate if dog else 1 - rate for row, dog in enumerate(has_dog)]
        worlds[has_dog[meant]] += trucks[meant] * math.prod([*priors, *itertools.compress(dogs, has_dog)])
    return worlds[True] / sum(worlds.values())


@pytest.mark.parametrize(
    ("glance", "k", "said", "read", "yes", "evidence"),
    [
        (Blend(before=0, reader=1), None, [1 / 4], [0], by_enumeration([1, 3], [1 / 4, 1]), [1, 0]),
        (Blend(before=0, reader=1), None, [900], [0], by_enumeration([1, 3], [900, 1]), [0, 1]),
        (Blend(before=0, reader=1), 1, [2 / 3], [1], 2 / 5, [1]),
        (Blend(before=1, reader=2), 5, [2, 1 / 3], [0, 1], by_enumeration([1, 3], [36, 1 / 9]), [0]),
    ],
)
def test_each_candidate_counts_by_its_chance_of_being_meant(
    ask, model, reader_logits, glance, k, said, read, yes, evidence
):
    """``said`` holds Llama's odds of a dog, for the rows in ``read``."""
    configure(model, verdict=Verdict(glance=glance))
    asked = reader_logits(*map(math.log, said), 0, 0)  # it knows nothing of trucks
    answer = ask(TWO_TRUCKS, SEEN, k=k)
    assert (answer.text, answer.found, cited(answer)) == ("Yes." if yes > 0.5 else "No.", True, evidence)
    assert answer.confidence == pytest.approx(max(yes, 1 - yes), abs=1e-4)
    assert [one for one in asked if "dog" in one] == [("compressed", row, "dog") for row in read]


def test_of_a_lone_image_llama_gives_its_own_opinion_whatever_the_retriever_says(ask, model, photos):
    index = model.index(photos).subset([0])
    with torch.no_grad():
        yes, no = CompressedReader(model.backbone).choose([index.tokens(0)], "Is there any dog?", ["yes", "no"])
    own = math.log(yes / no)
    for dog in (-30, 30):
        answer = ask({"truck": [9], "dog": [dog]}, SEEN, index, strategy="all")
        assert answer.text == ("Yes." if own > 0 else "No.")
        assert answer.confidence == pytest.approx(1 / (1 + math.exp(-abs(own))), abs=1e-5)


def test_with_no_such_image_it_abstains_or_guesses_at_even_odds(ask, reader_logits):
    scores, asked = {"truck": [-9, -12, *REST], "dog": [9] * 6}, reader_logits(9)
    answer = ask(scores, SEEN)
    assert (answer.found, answer.evidence, asked) == (False, [], [])
    guess = ask(scores, SEEN, abstain=False, choices=["yes", "no"])
    assert (guess.text, guess.found, cited(guess)) == ("yes", False, [0])
    assert guess.confidence == pytest.approx(0.5, abs=0.01)


def test_a_second_look_can_change_which_image_is_meant(ask, model, reader_logits):
    configure(model, verdict=Verdict(glance=Blend(before=1, reader=1), look=Blend(reader=1)))
    asked = reader_logits(0, -10, -40, 0)
    answer = ask(TWO_TRUCKS, SEEN, second_look=True)
    assert asked == [
        *(("detail", 0, "dog"), ("detail", 1, "dog"), ("detail", 0, "truck")),
        ("compressed", 1, "dog"),
    ]
    assert (answer.text, cited(answer)) == ("No.", [1])
    assert answer.confidence == pytest.approx(1 / (1 + math.exp(-10)), abs=1e-4)


@pytest.mark.parametrize("question", [SEEN, "Is there a dog?"])
def test_without_originals_a_second_look_changes_nothing(ask, model, photos, question):
    index, logits = model.index(photos), [2, 1.5, *REST]
    expected = ask(logits, question, index)
    for file in photos.iterdir():
        file.unlink()
    answer = ask(logits, question, index, second_look=True)
    assert (answer.text, answer.confidence, answer.evidence) == (expected.text, expected.confidence, expected.evidence)
    assert "0.png: no such file" in " ".join(answer.notes)


def test_llama_can_overrule_a_doubtful_match_for_a_plain_yes(ask, reader_logits):
    asked = reader_logits(-90)
    answer = ask([-2, -9, *REST], "Is there a dog?")
    assert (answer.text, answer.evidence, asked) == ("No.", [], [("compressed", 0, "dog")])


@pytest.mark.parametrize("question", [SEEN, "Is there a dog?"])
def test_a_scan_and_retrieval_agree_on_whether_a_thing_is_visible(ask, model, question):
    configure(model, verdict=Verdict(glance=Blend(), look=Blend()))
    for seed in range(20):
        logits = dict(zip(("truck", "dog"), np.random.default_rng(seed).normal(-3, 3, (2, 6)), strict=True))
        retrieved, scanned = (ask(logits, question, strategy=one, abstain=False) for one in ("retrieve", "scan"))
        assert (retrieved.text, retrieved.confidence) == (scanned.text, pytest.approx(scanned.confidence))
