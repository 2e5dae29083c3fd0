"""Whether a thing is visible: which reader is asked, and how its logit and the retriever's are weighed."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from mirage.answering.inference.needles import Needles
from mirage.config.calibration import Blend, Verdict
from mirage.plans import All, Any, Shows
from mirage.readers.llama import CompressedReader
from tests.dictated import OPEN, UNSURE, cited, configure
from tests.tiny import picture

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
    ask([-3, -9, *REST], question, abstain=False, prior="even", **options)
    assert readers[0] == expected


@pytest.mark.parametrize(
    ("question", "settings", "expected"),
    [(SEEN, {"compressed_trained": False}, "detail"), (OPEN, {"always_compressed": True}, "compressed")],
)
def test_a_checkpoint_says_what_its_tokens_are_good_for(ask, model, readers, question, settings, expected):
    configure(model, **settings)
    ask([9, -9, *REST], question)
    assert readers == [expected]


@pytest.mark.parametrize(("dog", "cat"), list(itertools.product([False, True], repeat=2)))
@pytest.mark.parametrize("prior", ["natural", "even"])
def test_several_things_may_be_asked_about(ask, model, said, dog, cat, prior):
    configure(model, verdict=Verdict())
    question = said("YES_NO the _ and _ not _", "By the [truck], a [asked:dog] but no [asked:cat]?")
    scores = {"truck": [12, -40, *REST], "dog": [9 if dog else -12, 9, *REST], "cat": [9 if cat else -12, -12, *REST]}
    answer = ask(scores, question, prior=prior)
    assert (answer.text, cited(answer)) == ("Yes." if dog and not cat else "No.", [0])
    assert answer.read_as.endswith('"dog" is seen and "cat" is not seen.')


def by_enumeration(trucks, dogs, prior=0.5):
    """The chance of Yes, from each image's odds of a truck and its likelihood ratio for a dog."""
    rate, worlds = 1 / (1 + math.exp(3)), {True: 0.0, False: 0.0}
    for meant, has_dog in itertools.product(range(len(trucks)), itertools.product([True, False], repeat=len(trucks))):
        rates = [prior if row == meant else rate for row in range(len(trucks))]
        priors = [one if dog else 1 - one for one, dog in zip(rates, has_dog, strict=True)]
        worlds[has_dog[meant]] += trucks[meant] * math.prod([*priors, *itertools.compress(dogs, has_dog)])
    return worlds[True] / sum(worlds.values())


@pytest.mark.parametrize(
    ("glance", "k", "said", "read", "yes", "evidence"),
    [
        (Blend(before=0, reader=1), None, [1 / 40], [1], by_enumeration([1, 3], [9, 1 / 40]), [0]),
        (Blend(before=0, reader=1), None, [900], [1], by_enumeration([1, 3], [9, 900]), [1]),
        (Blend(before=0, reader=1), 1, [2 / 3], [1], 2 / 5, [1]),
        (Blend(before=1, reader=2), 5, [1 / 3, 1 / 9], [1, 0], by_enumeration([1, 3], [1 / 9, 1 / 9]), [1, 0]),
    ],
)
def test_each_candidate_counts_by_its_chance_of_being_meant(
    ask, model, reader_logits, glance, k, said, read, yes, evidence
):
    """``said`` holds Llama's odds of a dog, for the rows in ``read``."""
    configure(model, verdict=Verdict(glance=glance))
    asked = reader_logits(*map(math.log, said), 0, 0)  # it knows nothing of trucks
    answer = ask(TWO_TRUCKS, SEEN, k=k, prior="even")
    assert (answer.value, answer.found, cited(answer)) == (yes > 0.5, True, evidence)
    assert answer.confidence == pytest.approx(max(yes, 1 - yes), abs=1e-4)
    assert [one for one in asked if "dog" in one] == [("compressed", row, "dog") for row in read]


def test_by_default_a_thing_is_as_likely_as_its_base_rate_says(ask, model):
    configure(model, verdict=Verdict(glance=Blend(), look=Blend()))
    for seed in range(20):
        trucks, dogs = np.random.default_rng(seed).normal([[0], [2]], 2, (2, 3))
        answer = ask({"truck": [*trucks + 16, *REST[1:]], "dog": [*dogs - 3, *REST[1:]]}, SEEN)
        yes = by_enumeration(np.exp(trucks), np.exp(dogs), prior=1 / (1 + math.exp(3)))
        assert answer.confidence == pytest.approx(yes if answer.text.startswith("Yes") else 1 - yes, abs=1e-3)


@pytest.mark.parametrize(
    ("dog", "text", "evidence"),
    [(4, "Yes.", [0]), (0.3, f"Yes. {UNSURE}", [0]), (-0.3, f"No. {UNSURE}", [0]), (-4, "No.", [])],
)
def test_near_even_odds_it_says_so_and_shows_the_best_candidate(ask, model, dog, text, evidence):
    configure(model, verdict=Verdict(glance=Blend()), scan=replace(model.config.scan, background=0))
    answer = ask([dog], "Is there a dog?", [picture(0)], reader="compressed")
    assert (answer.text, cited(answer)) == (text, evidence)
    assert answer.confidence == pytest.approx(1 / (1 + math.exp(-abs(dog))), abs=1e-3)
    chosen = ask([dog], "Is there a dog?", [picture(0)], reader="compressed", choices=["yes", "no"])
    assert (chosen.text, UNSURE in chosen.notes) == ("yes" if dog > 0 else "no", UNSURE in text)


@pytest.mark.parametrize("strategy", ["retrieve", "scan"])
def test_faint_matches_that_add_up_are_no_yes_since_none_could_be_shown(ask, model, strategy):
    configure(model, verdict=Verdict(glance=Blend()), scan=replace(model.config.scan, background=0))
    spread, gathered = [-3 + math.log(5)] * 12 + [-20] * 28, [-3 + math.log(200)] + [-20] * 39
    for logits in (spread, gathered):  # either way, a dog is more likely than not
        assert 0.1 < Needles(np.add(logits, 3), model.config.scan).evidence < 1.5
    no, yes = (ask(one, "Is there a dog?", [picture(0)] * 40, strategy=strategy) for one in (spread, gathered))
    assert (no.text, no.confidence, cited(no)) == (f"No. {UNSURE}", 0.5, [0])
    assert (yes.value, cited(yes)) == (True, [0])


def test_there_is_none_exactly_when_there_is_not_one(ask, model):
    configure(model, verdict=Verdict(glance=Blend()), scan=replace(model.config.scan, background=0.3))
    rng, replies = np.random.default_rng(0), set()
    for middle in np.linspace(-9, -1, 25):
        logits, dog = rng.normal(middle, 1, 40), Shows("dog")
        some, none = (ask(logits, "Why?", [picture(0)] * 40, plan=plan) for plan in (Any(dog), All(~dog)))
        assert {some.value, none.value} == {True, False}
        assert some.confidence == pytest.approx(none.confidence)
        assert cited(some) == cited(none) or some.text == "No."
        replies.add(some.text)
    assert len(replies) > 2


@pytest.mark.parametrize("question", [OPEN, "Is the dog asleep?"])
def test_a_subject_at_near_even_odds_is_read_with_a_warning(ask, model, question):
    configure(model, verdict=Verdict(look=Blend()), scan=replace(model.config.scan, background=0, granted=0.5))
    answers = [ask([best, -20], question, [picture(0)] * 2) for best in (-4, -2.1, -1.4, 4)]
    assert [(one.found, cited(one)) for one in answers] == [(False, []), (False, [0]), (True, [0]), (True, [0])]
    assert [f"{one.text} {one.notes}".count(UNSURE) for one in answers[:3]] == [0, 1, 1]
    assert answers[1].text.endswith(UNSURE)


def test_a_count_of_none_at_near_even_odds_shows_the_best_candidate(ask, model):
    configure(model, verdict=Verdict(look=Blend()), scan=replace(model.config.scan, background=0))
    sure, unsure = (ask([best, -20], "How many dogs are there?", [picture(0)] * 2) for best in (-6, -2.1))
    assert (sure.text, cited(sure), UNSURE in sure.notes) == ("0", [], False)
    assert (unsure.text, cited(unsure), UNSURE in unsure.notes) == ("0", [0], True)


def test_the_same_match_means_less_among_more_images(ask, model):
    configure(model, verdict=Verdict(glance=Blend()))
    sure = [ask([5] + [-7] * size, "Is there a dog?", [picture(0)] * (size + 1)).confidence for size in (20, 200)]
    assert sure[0] > sure[1] + 0.03


def test_llama_is_not_asked_when_its_opinion_has_no_weight(ask, model, readers):
    configure(model, verdict=Verdict(glance=Blend()))
    assert (ask(TWO_TRUCKS, SEEN).found, ask([0] * 6, "Is there a dog?").found, readers) == (True, True, [])


def test_of_a_lone_image_llama_gives_its_own_opinion_whatever_the_retriever_says(ask, model, photos):
    index = model.index(photos).subset([0])
    with torch.no_grad():
        yes, no = CompressedReader(model.backbone).choose([index.tokens(0)], "Is there any dog?", ["yes", "no"])
    own = math.log(yes / no)
    for dog in (-30, 30):
        answer = ask({"truck": [9], "dog": [dog]}, SEEN, index, strategy="all")
        assert answer.value == (own > 0)
        assert answer.confidence == pytest.approx(1 / (1 + math.exp(-abs(own))), abs=1e-5)


def test_on_the_papers_path_the_retriever_picks_and_llama_alone_replies(ask, model, photos):
    index = model.index(photos)
    with torch.no_grad():
        yes, no = CompressedReader(model.backbone).choose([index.tokens(2)], "Is there any dog?", ["yes", "no"])
    for dog in (-30, 30):
        scores = {"truck": [-40, -40, 20, -40, -40, -40], "dog": [dog] * 6}
        answer = ask(scores, SEEN, index, strategy="retrieve", reader="compressed")
        assert (answer.value, cited(answer)) == (yes > no, [2])
        assert answer.confidence == pytest.approx(max(yes, no), abs=1e-3)
        assert ask(scores, SEEN, index, reader="compressed").value == (dog > 0)


def test_with_no_such_image_it_abstains_or_guesses_at_even_odds(ask, reader_logits):
    scores, asked = {"truck": [-9, -12, *REST], "dog": [9] * 6}, reader_logits(9)
    answer = ask(scores, SEEN)
    assert (answer.found, answer.evidence, asked) == (False, [], [])
    guess = ask(scores, SEEN, abstain=False, choices=["yes", "no"])
    assert (guess.text, guess.found, cited(guess)) == ("yes", False, [0])
    assert guess.confidence == pytest.approx(0.5, abs=0.01)


def test_a_second_look_can_change_which_image_is_meant(ask, model, reader_logits):
    configure(model, verdict=Verdict(glance=Blend(), look=Blend(reader=1)))
    scores = {"truck": [4, 5, *REST], "dog": [9, -9, *REST]}
    assert ask(scores, SEEN, prior="even").text.startswith("Yes.")
    asked = reader_logits(-40, 0, 0, 0, 0)
    answer = ask(scores, SEEN, second_look=True, prior="even")
    assert asked[0] == ("detail", 0, "truck")
    assert (answer.text, cited(answer)) == ("No.", [1])


@pytest.mark.parametrize("question", [SEEN, "Is there a dog?"])
def test_without_originals_a_second_look_changes_nothing(ask, model, photos, question):
    index, logits = model.index(photos), [2, 1.5, *REST]
    expected = ask(logits, question, index)
    for file in photos.iterdir():
        file.unlink()
    answer = ask(logits, question, index, second_look=True)
    assert (answer.text, answer.confidence, cited(answer)) == (expected.text, expected.confidence, cited(expected))
    assert "0.png: no such file" in " ".join(answer.notes)


def test_llama_can_overrule_a_doubtful_match_for_a_plain_yes(ask, reader_logits):
    asked = reader_logits(-90)
    answer = ask([-2, -9, *REST], "Is there a dog?", prior="even")
    assert (answer.text, answer.evidence, asked) == ("No.", [], [("compressed", 0, "dog")])


@pytest.mark.parametrize("question", [SEEN, "Is there a dog?"])
def test_a_scan_and_retrieval_agree_on_whether_a_thing_is_visible(ask, model, question):
    configure(model, verdict=Verdict(glance=Blend(), look=Blend()))
    for seed in range(20):
        logits = dict(zip(("truck", "dog"), np.random.default_rng(seed).normal(-3, 3, (2, 6)), strict=True))
        retrieved, scanned = (ask(logits, question, strategy=one, abstain=False) for one in ("retrieve", "scan"))
        assert (retrieved.text, retrieved.confidence) == (scanned.text, pytest.approx(scanned.confidence))


def test_scores_that_are_too_high_do_not_lift_each_other(ask, model):
    logits, images = [4] * 20 + [-1.5] * 80, [picture(0)] * 100
    assert ask(logits, "How many photos show a dog?", images).value == 20
    assert ask(logits, "How many photos show a dog?", images).interval[1] > 70
    configure(model, scan=replace(model.config.scan, rate_lift=0.75))
    assert ask(logits, "How many photos show a dog?", images).interval[1] < 60
