"""Comparisons, summaries, "A or B?" and refusals, with the reading of the question and the logits dictated."""

import pytest

from mirage.query.query import Kind, Query
from tests.dictated import cited
from tests.tiny import picture

PETS = {"cats": [9, -9, -9, -9, -9, -9], "dogs": [-9, 7, 9, 8, -9, -9], "mice": [-9] * 6, "fish": [-9] * 5 + [9]}


@pytest.fixture
def read_as(model, monkeypatch):
    def read_as(kind, *alternatives, subject=None, asked=None, without=(), scan=True):
        scans = kind not in (Kind.CHOICE, Kind.FOREIGN, Kind.OFF_TOPIC) and scan
        query = Query("Why?", kind, subject, True, scans, asked, alternatives=alternatives, without=without)
        monkeypatch.setattr(model.pipeline, "parse", lambda _, find: query.finding(find))

    return read_as


@pytest.mark.parametrize(
    ("kind", "things", "text"),
    [
        (Kind.MORE, ("cats", "dogs"), "Dogs. 3 images with dogs and 1 image with cats."),
        (Kind.FEWER, ("dogs", "cats"), "Cats. 1 image with cats and 3 images with dogs."),
        (Kind.MORE, ("mice", "cats", "dogs"), "Dogs. 3 images with dogs, 1 image with cats and 0 images with mice."),
        (Kind.MORE, ("cats", "fish"), "They are level. 1 image with cats and 1 image with fish."),
        (Kind.MORE_THAN, ("cats", "dogs"), "No. 1 image with cats and 3 images with dogs."),
        (Kind.MORE_THAN, ("dogs", "cats"), "Yes. 3 images with dogs and 1 image with cats."),
        (Kind.MORE_THAN, ("cats", "fish"), "No. 1 image with cats and 1 image with fish."),
        (Kind.FEWER_THAN, ("cats", "dogs"), "Yes. 1 image with cats and 3 images with dogs."),
    ],
)
def test_a_comparison_gives_the_winner_and_every_count(ask, read_as, readers, kind, things, text):
    read_as(kind, *things)
    answer = ask(PETS)
    assert (answer.text, readers) == (text, [])
    shown = {(row, thing) for thing in things for row, logit in enumerate(PETS[thing]) if logit > 0}
    assert {(match.position, match.reply) for match in answer.evidence} == shown
    assert all(thing in answer.read_as for thing in things)


def test_a_comparison_keeps_to_the_choices(ask, read_as):
    read_as(Kind.MORE, "cats", "dogs")
    answer = ask(PETS, choices=["CATS", "DOGS"])
    assert (answer.text, answer.notes[-1]) == ("DOGS", "3 images with dogs and 1 image with cats.")


def test_a_summary_lists_what_is_there_and_cites_each_kind_early(ask, read_as):
    read_as(Kind.SUMMARY, *PETS, "wolves", subject="animals")
    answer = ask(PETS | {"wolves": [-9, 3, 4, 3, -9, -9]}, k=3)  # they only resemble the dogs
    assert answer.text == "Dogs (3), cats (1) and fish (1)."
    assert [(match.position, match.reply) for match in answer.evidence] == [(2, "dogs"), (0, "cats"), (5, "fish")]


def test_a_summary_can_be_of_some_images_and_may_find_nothing(ask, read_as):
    read_as(Kind.SUMMARY, *PETS, subject="animals", asked="garden")
    assert ask(PETS | {"garden": [5, 5, -5, -5, -5, -5]}).text == "Cats (1) and dogs (1)."
    nothing = ask(PETS | {"garden": [-5] * 6})
    assert (nothing.found, nothing.evidence) == (False, [])


def test_a_summary_leaves_out_an_excepted_kind_but_not_what_is_seen_with_it(ask, read_as):
    read_as(Kind.SUMMARY, "cat", "pony", "donkey", subject="animals", without=("ponies",))
    answer = ask({"cat": [9, 8, -9, -9, -9, -9], "pony": [-9, 9, 9, -9, -9, -9], "donkey": [-9, -9, 4, -9, -9, -9]})
    assert (answer.text, answer.read_as) == ("Cat (2).", "Count the images that show each of: cat, donkey.")


def test_a_summary_can_be_of_the_images_without_something(ask, read_as):
    read_as(Kind.SUMMARY, *PETS, subject="animals", without=("people",))
    answer = ask(PETS | {"people": [5, 5, 5, -5, -5, -5]})
    assert (answer.text, cited(answer)) == ("Dogs (1) and fish (1).", [3, 5])
    assert 'without "people"' in answer.read_as


def test_an_open_question_reads_the_image_without_the_unwanted_thing(ask, read_as):
    read_as(Kind.OPEN, subject="dogs", without=("leash",), scan=False)
    answer = ask(PETS | {"leash": [-9, -9, 6, 6, -9, -9]})
    assert (cited(answer), answer.read_as.startswith('Find "dogs" without "leash"')) == ([1], True)
    nothing = ask(PETS | {"leash": [20] * 6})
    assert (nothing.found, nothing.text) == (False, 'Nothing was found that matches "dogs" without "leash".')


def test_a_or_b_picks_one(ask, read_as):
    read_as(Kind.CHOICE, "red", "blue", subject="dogs")
    answer = ask(PETS, k=1)
    assert (answer.text in ("Red.", "Blue."), cited(answer)) == (True, [2])
    assert "red, blue" in answer.read_as


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        (Kind.FOREIGN, "English"),
        (Kind.OFF_TOPIC, "not seem to be about what the images show"),
        (Kind.MORE, "what to compare"),
        (Kind.SUMMARY, 'kinds of "dogs"'),
        (Kind.OPEN, "no plan"),
    ],
)
def test_what_is_not_understood_is_refused_before_encoding_unless_a_guess_is_wanted(ask, read_as, encoded, kind, cause):
    read_as(kind, subject="dogs")
    answer = ask(PETS)
    assert (answer.found, answer.confidence, answer.evidence, bool(encoded)) == (False, None, [], False)
    assert cause in answer.text
    assert cited(ask(PETS, abstain=False, k=1)) == [2]
    assert cited(ask(PETS, images=[picture(0)])) == [0]
