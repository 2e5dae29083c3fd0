import pytest

from mirage.query.config import Tag
from mirage.query.numbers import first_number, is_number
from mirage.query.phrases import in_other_colours
from mirage.query.spelling import Spelling, slips
from mirage.query.tagged import Tagged
from mirage.query.words import MAX_WORDS, Word, excerpt, places, recognise, split
from mirage.training.planner.mmred_plans import VOCABULARY


def test_split():
    assert split("What\u2019s in Bo's T-shirt... w/ it??") == [
        "what's",
        "in",
        "bo's",
        "t-shirt",
        ".",
        "w",
        "/",
        "it",
        "?",
    ]


@pytest.mark.parametrize(
    ("word", "value"),
    [("mary's", "Mary"), ("jonh", "John"), ("bathrom", "Bathroom"), ("many", None), ("army", None), ("room", None)],
)
def test_declared_values_are_recognised_through_a_slip(word, value):
    assert recognise([word], VOCABULARY)[0].value == value


@pytest.mark.parametrize(
    "text",
    [
        "It was a fine day. " * 500 + "Find the truck. Is there a dog? " + "Be brief. " * 500,
        "Find the truck. Is there a dog\n" + "It was a fine day. " * 500,
        "so " * 5000 + "find the truck. is there a dog",
        "find the truck is there a dog " + "so " * 5000,
    ],
)
def test_an_excerpt_keeps_the_question(text):
    part = excerpt(text).lower()
    assert len(split(part)) <= MAX_WORDS
    assert "is there a dog" in part
    assert "find the truck" in part


@pytest.mark.parametrize(("word", "number"), [("12", 12), ("23rd", 23), ("twenty-first", 21), ("fortieth", 40)])
def test_positions(word, number):
    assert is_number(word)
    assert first_number(word, ordinals=True) == number
    assert not is_number(f"{word}ish")


def test_every_slip_of_a_noun_is_mended_unless_it_is_a_word():
    spelling = Spelling(["giraffe", "calm", "clam", "dairy"], others=["diary"])
    assert {spelling.mend(slip) for slip in slips("giraffe")} == {"giraffe"}
    assert [spelling.mend(word) for word in ("diary", "clam", "okapi", "dary")] == ["diary", "clam", "okapi", "dary"]


@pytest.mark.parametrize("phrase", ["orange", "orange on a table", "black and white cat", "great white sharks", "bus"])
def test_only_a_thing_that_is_given_one_colour_has_rivals(phrase):
    assert in_other_colours(phrase) == ()
    assert {"big red bus", "big white bus"} < set(in_other_colours("big Gray bus"))


@pytest.mark.parametrize(
    ("text", "tags", "names"),
    [
        ("Mr DIY (M) Sdn Bhd", "SS...SS", ["Mr DIY (M) Sdn Bhd"]),
        ("Old Town Kopitiam", "PPS", ["Old Town Kopitiam"]),
        ("Aeon and Tesco in Leeds", "S.S.P", ["Aeon", "Tesco"]),
    ],
)
def test_a_written_name_goes_on_until_a_link_ends_it(text, tags, names):
    words = list(map(Word, split(text)))
    tagged = Tagged(
        text, words, places(text, words), [{"S": Tag.SAYS, "P": Tag.PLACE, ".": Tag.NONE}[one] for one in tags]
    )
    tagged.close_gaps()
    assert list(map(tagged.typed, tagged.runs(Tag.SAYS))) == names
