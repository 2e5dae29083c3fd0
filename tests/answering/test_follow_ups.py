"""A follow-up is answered as the whole question that it stands for is."""

import json

import pytest

from mirage import MirageError
from tests.answering.test_documents import dated  # noqa: F401
from tests.dictated import cited

SCORES = {
    "dog": [9, 9, -9, 9],
    "cat": [-9, 9, 9, -9],
    "hat": [9, -9, 9, -9],
    "horse": [-9] * 4,
}
COUNT = "COUNT_IMAGES count _", "How many photos show a [dog]?"
LIST = "WHICH_IMAGES list _", "Show me a [dog]"
COLOUR = "OPEN", "What colour is the [dog]?"


@pytest.mark.parametrize(
    ("turns", "whole"),
    [
        ([COUNT, ("SAME", "and a [cat]?")], ("COUNT_IMAGES count _", "How many show a [cat]?")),
        ([COLOUR, ("SAME", "and the [cat]?")], ("OPEN", "What colour is the [cat]?")),
        (
            [("YES_NO", "By the [dog], any [asked:cat]?"), ("SAME", "a [hat]?")],
            ("YES_NO", "By the [dog], any [asked:hat]?"),
        ),
        (
            [("MORE", "[other:dog] or [other:cat]?"), ("SAME", "and [horse]?")],
            ("MORE", "[other:dog] or [other:horse]?"),
        ),
        (
            [COUNT, ("NARROW", "without a [other:hat]"), ("SAME", "and a [cat]?")],
            ("COUNT_IMAGES count and _ not _", "How many show a [cat] and no [hat]?"),
        ),
        (
            [LIST, ("COUNT_IMAGES count _", "How many of [those:those] have a [hat]?")],
            ("COUNT_IMAGES count and _ _", "How many show a [dog] and a [hat]?"),
        ),
        ([COUNT, ("SAME", "and without a [other:dog]?")], ("COUNT_IMAGES count not _", "How many have no [dog]?")),
        (
            [("EXISTS any everywhere and _ _", "A [dog] with a [hat]?"), ("SAME", "a [cat] and a [horse]?")],
            ("EXISTS any everywhere and _ _", "A [cat] with a [horse]?"),
        ),
        (
            [("OPEN last _ date", "When was the last [dog]?"), ("EXISTS", "Is a [cat] in [those:it]?")],
            ("YES_NO last _ _", "Has the last [dog] photo a [asked:cat]?"),
        ),
        (
            [("YES_NO", "Is the [dog] asleep [date:on a Friday]?"), ("SAME", "and [date:in 2008]?")],
            ("YES_NO", "Is the [dog] asleep [date:in 2008]?"),
        ),
        ([COUNT, ("WHICH_IMAGES list everywhere", "Show me [those:them]")], LIST),
        (
            [LIST, ("EXISTS all everywhere _", "Do [those:they] all have a [hat]?")],
            ("YES_NO all _ _", "Does every [dog] have a [asked:hat]?"),
        ),
        ([COUNT, ("EXISTS", "Is there a [cat]?")], ("EXISTS", "Is there a [cat]?")),  # it follows nothing
    ],
)
def test_a_follow_up_stands_for_a_whole_question(ask, said, dated, turns, whole):  # noqa: F811
    answer = None
    for turn in turns:  # through JSON, as the API's clients pass it
        answer = ask(SCORES, said(*turn), dated, after=answer and json.loads(json.dumps(answer.to_dict())))
    expected = ask(SCORES, said(*whole), dated)
    assert (answer.text, answer.read_as, answer.evidence) == (expected.text, expected.read_as, expected.evidence)


def test_another_time_takes_the_place_of_the_last(ask, said, dated):  # noqa: F811
    first = ask([9], said("COUNT_IMAGES count _", "How many show a [dog] [date:in 2001]?"), dated)
    second = ask([9, -9], said("SAME", "and [date:in 2008]?"), dated, after=first)
    assert (cited(first), cited(second), "2001" in second.read_as, '"dog"' in second.read_as) == ([1], [0], False, True)
    third = ask([9, -9], said("SAME", "and [date:in October]?"), dated, after=second)
    assert "from 2008-10-01 to 2008-10-31" in third.read_as
    assert ask(SCORES, said("SAME", "no, [date:any time]"), dated, after=third).value == 3


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("and [cats]?", "cats on a beach"),
        ("[white] ones now", "white dog on a beach"),
        ("[in the snow] instead", "black dog in the snow"),
        ("what about a [cat in a box]?", "cat in a box"),
    ],
)
def test_a_follow_up_changes_only_the_part_that_it_names(ask, said, line, phrase):
    first = ask([9] * 6, said("WHICH_IMAGES list _", "Show me a [black dog on a beach]"))
    assert ask([9] * 6, said("SAME", line), after=first).read_as == f'List the images where "{phrase}" is seen.'


def test_what_was_unchecked_stays_so(ask, said):
    first = ask([9] * 6, said("EXISTS", "A [dog] [unchecked:that I posted]?"))
    assert ask([9] * 6, said("SAME", "and a [cat]?"), after=first).unchecked == ["that I posted"]


def test_with_nothing_before_it_says_so(ask):
    answer = ask([9] * 6, "And cats?")
    assert (answer.value, "no earlier question" in answer.notes[0]) == (6, True)


@pytest.mark.parametrize("after", ["dog", {}, {"query": {"format_version": 2}}, {"query": 3}])
def test_after_must_be_an_answer(ask, encoded, after):
    with pytest.raises(MirageError, match="`after` must be an earlier answer"):
        ask([9] * 6, after=after)
    assert not encoded
