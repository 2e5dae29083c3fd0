"""Words that nothing can check are never dropped, and leave no plain Yes or number."""

import shutil

import pytest

from tests.dictated import cited
from tests.tiny import picture

TWO = [9, -9, 8, -9, -9, -9]


@pytest.mark.parametrize(
    ("heading", "line", "words"),
    [
        ("EXISTS", "Did we see a [train] in [place:Oslo]?", "Oslo"),
        ("EXISTS", "Any [train] photos [unchecked:that I already posted]?", "that I already posted"),
        ("EXISTS", "Was there a [train] at [name:Mum's 70th]?", "Mum's 70th"),
        ("EXISTS", "Is there a [train] [date:on a Friday]?", "on a Friday"),
        ("EXISTS", "Is there a [train] [date:in 2019]?", "in 2019"),  # no file has a date
        ("COUNT_IMAGES count _", "How many [train] photos are [field:rated five stars]?", "rated five stars"),
        ("COUNT_IMAGES count _", "How many [train] photos are [not:not] from [place:Oslo]?", "not Oslo"),
        ("WHICH_IMAGES list _", "Which have [number:about ten] [train]?", "about ten"),
        ("OPEN best _ place", "Where was the [train] photo taken?", "where it was taken"),
    ],
)
def test_the_images_that_fit_the_rest_are_given_in_place_of_a_verdict(ask, said, heading, line, words):
    answer = ask(TWO, said(heading, line))
    assert answer.text == f'I found 2 images of "train", but could not check "{words}".'
    assert (answer.value, answer.confidence, answer.interval, answer.unchecked) == (None, None, None, [words])
    assert (cited(answer), words in answer.read_as, answer.to_dict()["unchecked"]) == ([0, 2], True, [words])
    assert ask([-9] * 6, answer.question).text == f'I found no image of "train", and could not check "{words}".'


def test_other_steps_say_what_they_left_aside(ask, said):
    question = said("MORE", "More [other:cats] or [other:dogs] in [place:Oslo]?")
    answer = ask({"cats": TWO, "dogs": [-9] * 6}, question)
    assert (answer.text.startswith('I could not check "Oslo". Leaving that aside: Cats.'), answer.value) == (True, None)


def test_a_name_alone_is_tried_as_a_look(ask, said):
    answer = ask({"Madrid": TWO}, said("WHICH_IMAGES list everywhere", "photos of [place:Madrid]"))
    assert (answer.found, answer.unchecked, cited(answer)[:2]) == (False, ["Madrid"], [0, 2])


def test_a_guess_is_given_only_on_request_and_still_names_the_words(ask, said):
    question = said("EXISTS", "Did we see a [train] in [place:Oslo]?")
    assert "could not check" in ask(TWO, question, choices=["yes", "no"]).text
    guess = ask(TWO, question, choices=["yes", "no"], abstain=False)
    assert (guess.text, guess.unchecked, 'Could not check "Oslo".' in guess.notes) == ("yes", ["Oslo"], True)


def test_a_lone_image_is_not_asked_what_it_cannot_show(ask, said):
    answer = ask([9], said("EXISTS", "Did I [unchecked:post] this [train]?"), [picture(0)])
    assert (answer.value, answer.text.startswith('I could not check "post"')) == (None, True)


def test_among_undated_photos_a_decade_may_be_a_look(ask, said):
    answer = ask({"car from the 1950s": TWO}, said("EXISTS", "Is there a [car] [date:from the 1950s]?"))
    assert (answer.value, answer.unchecked, cited(answer)[0]) == (True, [], 0)
    assert ask(TWO, said("EXISTS", "Was a [car] shot [date:in the 1950s]?")).unchecked == ["in the 1950s"]


def test_choices_do_not_bring_back_the_images_that_a_filter_left_out(ask, said):
    answer = ask(TWO, said("COUNT_IMAGES count _", "How many [video:videos] show a [dog]?"), choices=["one", "two"])
    assert (answer.found, answer.evidence) == (False, [])


def test_the_reader_of_a_lone_image_reads_and_counts_for_itself(ask, said):
    for line in ("Is there a [sign] that says [says:open]?", "Is there [number:more than one] [dog]?"):
        answer = ask([9], said("EXISTS", line), [picture(0)])
        assert (type(answer.value), answer.unchecked) == (bool, [])


def test_all_photos_and_duplicates_need_no_score(ask, said, photos):
    assert ask({}, said("WHICH_IMAGES list everywhere", "Show me my photos")).value == 6
    question = said("EXISTS", "Do I have any [copy:duplicates]?")
    assert (ask({}, question).value, ask({}, question).evidence) == (False, [])
    shutil.copy(photos / "2.png", photos / "again.png")
    answer = ask({}, question)
    assert [(match.path.name, [one.name for one in match.copies]) for match in answer.evidence] == [
        ("2.png", ["again.png"])
    ]
    assert answer.value is True


def test_a_question_that_names_nothing_is_cut_by_tokens_and_says_so(ask, said):
    answer = ask(TWO, said("OPEN", "why " * 90))
    assert any("as much was searched for as the encoder takes" in note for note in answer.notes)
    assert len(ask(TWO, said("OPEN", "why " * 3)).notes) < len(answer.notes)


def test_a_search_reads_an_exclusion_as_an_answer_does(ask, said, model, photos):
    question = said("WHICH_IMAGES list and _ not _", "a [dog] without a [person]")
    answer = ask({"dog": [9, 9, 5, -9, -9, -9], "person": [9, -9, -9, -9, 9, 9]}, question)
    matches = model.search(photos, question, 2)
    assert [match.position for match in matches] == cited(answer) == [1, 2]
    assert [match.score for match in matches] == pytest.approx([match.score for match in answer.evidence])
