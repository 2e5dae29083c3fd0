"""Comparisons, summaries, "A or B?" and what is not understood. Readings and logits are dictated."""

import numpy as np
import pytest

from tests.dictated import cited
from tests.tiny import picture

PETS = {"cats": [9, -9, -9, -9, -9, -9], "dogs": [-9, 7, 9, 8, -9, -9], "mice": [-9] * 6, "fish": [-9] * 5 + [9]}


@pytest.mark.parametrize(
    ("kind", "things", "text"),
    [
        ("MORE", ("cats", "dogs"), "Dogs. 3 images with dogs and 1 image with cats."),
        ("FEWER", ("dogs", "cats"), "Cats. 1 image with cats and 3 images with dogs."),
        ("MORE", ("mice", "cats", "dogs"), "Dogs. 3 images with dogs, 1 image with cats and 0 images with mice."),
        ("MORE", ("cats", "fish"), "They are level. 1 image with cats and 1 image with fish."),
        ("MORE_THAN", ("cats", "dogs"), "No. 1 image with cats and 3 images with dogs."),
        ("MORE_THAN", ("dogs", "cats"), "Yes. 3 images with dogs and 1 image with cats."),
        ("MORE_THAN", ("cats", "fish"), "No. 1 image with cats and 1 image with fish."),
        ("FEWER_THAN", ("cats", "dogs"), "Yes. 1 image with cats and 3 images with dogs."),
    ],
)
def test_a_comparison_gives_the_winner_and_every_count(ask, said, readers, kind, things, text):
    answer = ask(PETS, said(kind, " or ".join(f"[other:{thing}]" for thing in things)))
    assert (answer.text, readers) == (text, [])
    shown = {(row, thing) for thing in things for row, logit in enumerate(PETS[thing]) if logit > 0}
    assert {(match.position, match.reply) for match in answer.evidence} == shown
    assert all(thing in answer.read_as for thing in things)


def test_a_comparison_keeps_to_the_choices(ask, said):
    answer = ask(PETS, said("MORE", "more [other:cats] or [other:dogs]"), choices=["CATS", "DOGS"])
    assert (answer.text, answer.value, answer.notes[-1]) == (
        "DOGS",
        "dogs",
        "3 images with dogs and 1 image with cats.",
    )


def test_a_summary_lists_what_is_there_and_cites_each_kind_early(ask, said):
    question = said("SUMMARY", "what [animals]?", (*PETS, "wolves"))
    answer = ask(PETS | {"wolves": [-9, 3, 4, 3, -9, -9]}, question, k=3)  # they only resemble the dogs
    assert (answer.text, answer.value) == ("Dogs (3), cats (1) and fish (1).", ["dogs", "cats", "fish"])
    assert [(match.position, match.reply) for match in answer.evidence] == [(2, "dogs"), (0, "cats"), (5, "fish")]


def test_a_summary_gives_the_number_that_a_count_does(ask, said):
    rng, images = np.random.default_rng(0), [picture(0)] * 40
    for _ in range(5):
        logits = {"dog": [9, *rng.normal(-1, 3, 39)], "cat": [-9, 20, *rng.normal(-1, 3, 38)]}
        summary = ask(logits, said("SUMMARY", "what [animals]?", ("dog", "cat")), images)
        assert f"dog ({ask(logits, 'How many photos show a dog?', images).value})" in summary.text.lower()


def test_a_summary_can_be_of_some_images_and_may_find_nothing(ask, said):
    question = said("SUMMARY", "what [animals] are in the [asked:garden] photos?", tuple(PETS))
    assert ask(PETS | {"garden": [9, 9, -9, -9, -9, -9]}, question).text == "Cats (1) and dogs (1)."
    nothing = ask(PETS | {"garden": [-5] * 6}, question)
    assert (nothing.found, nothing.evidence) == (False, [])


def test_a_summary_leaves_out_an_excepted_kind_but_not_what_is_seen_with_it(ask, said):
    question = said("SUMMARY", "what [animals] besides [other:ponies]?", ("cat", "pony", "donkey"))
    logits = {"cat": [9, 8, -9, -9, -9, -9], "pony": [-9, 9, 9, -9, -9, -9], "donkey": [-9, -9, 4, -9, -9, -9]}
    answer = ask(logits, question)
    assert (answer.text, answer.read_as) == ("Cat (2).", "Count the images that show each of: cat, donkey.")


def test_a_summary_can_be_of_the_images_without_something(ask, said):
    question = said("SUMMARY", "what [animals] are seen without [other:people]?", tuple(PETS))
    answer = ask(PETS | {"people": [9, 9, 9, -9, -9, -9]}, question)
    assert (answer.text, cited(answer)) == ("Dogs (1) and fish (1).", [3, 5])
    assert '"people" is not seen' in answer.read_as


def test_an_open_question_reads_the_image_without_the_unwanted_thing(ask, said):
    question = said("OPEN", "What are the [dogs] with no [other:leash] doing?")
    answer = ask(PETS | {"leash": [-9, -9, 6, 6, -9, -9]}, question)
    assert (cited(answer), answer.read_as.startswith('Find "dogs" without "leash"')) == ([1], True)
    nothing = ask(PETS | {"leash": [20] * 6}, question)
    assert (nothing.found, nothing.text) == (False, 'Nothing was found that matches "dogs" without "leash".')


def test_a_or_b_picks_one(ask, said):
    answer = ask(PETS, said("CHOICE", "Are the [dogs] [other:red] or [other:blue]?"), k=1)
    assert ((answer.text, answer.value) in (("Red.", "red"), ("Blue.", "blue")), cited(answer)) == (True, [2])
    assert "red, blue" in answer.read_as


@pytest.mark.parametrize(
    ("heading", "line", "cause"),
    [
        ("FOREIGN", "Hunde", "English"),
        ("OFF_TOPIC", "Hunde", "not seem to be about what the images show"),
        ("MORE", "more [dogs]", "what to compare"),
        ("SUMMARY", "what [dogs]", 'kinds of "dogs"'),
        ("OPEN unplanned", "most [dogs]", "not understood"),
    ],
)
def test_what_is_not_understood_says_so_and_shows_the_closest(ask, said, readers, heading, line, cause):
    question, logits = said(heading, line), PETS["dogs"]
    answer = ask(logits, question)
    assert (answer.found, answer.value, answer.unchecked, readers) == (False, None, [question], [])
    assert (cause in answer.text, cited(answer)[:3]) == (True, [2, 3, 1])
    assert cited(ask(logits, question, abstain=False, k=1)) == [2]
    assert cited(ask([9], question, images=[picture(0)])) == [0]
    assert readers
