"""Taking a phrase apart, and reading a question that holds a phrase with examples."""

import pytest

from mirage import MirageError
from mirage.plans import language as lang
from mirage.plans.phrases import Part
from mirage.query.phrases import COLOURS, take_apart
from mirage.query.query import Query
from mirage.query.taught import read_with, taught_in

FAMILIES = COLOURS, ("wooden", "glass"), ("sitting", "lying")


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("dog", [Part("dog")]),
        ("dog running", [Part("dog running")]),
        ("an orange", [Part("an orange")]),
        ("wine glass", [Part("wine glass")]),
        ("great white sharks", [Part("great white sharks")]),
        ("big Gray bus", [Part("big bus", (("grey",),))]),
        ("black and white cat", [Part("cat", (("black", "white"),))]),
        ("the bus is red", [Part("bus", (("red",),))]),
        ("white wood table", [Part("table", (("white",), ("wooden",)))]),
        ("dog riding a horse", [Part("dog"), Part("horse")]),
        ("a tall building and a tree", [Part("tall building"), Part("tree")]),
        ("A cat is laying on a glass table.", [Part("cat", (("lying",),)), Part("table", (("glass",),))]),
        (
            "man in a blue shirt and black shorts",
            [Part("man"), Part("shirt", (("blue",),)), Part("shorts", (("black",),))],
        ),
        ("man lying a card down", [Part("man lying"), Part("card")]),
        ("red, white and blue kite", [Part("kite", (("red", "white", "blue"),))]),
        ("a black man", [Part("a black man")]),
        ("river or lake", []),
        ("a boy without a hat", []),
        ("...", [Part("...")]),
    ],
)
def test_each_attribute_goes_with_its_own_thing(text, parts):
    assert list(take_apart(text, FAMILIES).parts) == parts


def test_a_model_without_attributes_keeps_them_in_the_thing():
    assert take_apart("red bus", ()).parts == (Part("red bus"),)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("biscuit", (("Biscuit",), "")),
        ("the Industrial  Areas", (("industrial area",), "")),
        ("Biscuit on the red sofa", (("Biscuit",), "red sofa")),
        ("Biscuit in an industrial area", (("industrial area", "Biscuit"), "")),
        ("a plate of biscuits", ((), "")),
        ('"Biscuit"', ((), "")),
        ("a hot dog", ((), "")),
        ("two puppies", (("puppy",), "two")),
        ("R2.D2 (old)", (("R2.D2 (old)",), "")),
    ],
)
def test_a_taught_phrase_is_found_as_whole_words(text, found):
    assert taught_in(text, ["Biscuit", "industrial area", "R2.D2 (old)", "dog", "puppy"], "hot dog".__eq__) == found


def test_the_planner_sees_a_noun_that_the_question_lacks_and_the_plan_gets_the_name_back():
    def read(text):
        assert text == "Is the elephant near a zebra?"
        return Query(text, lang.Best(lang.Shows("elephant"), lang.Shows("elephant near a zebra")))

    before = Query("Any giraffes?", lang.Any(lang.Shows("giraffes")))
    query = read_with("Is Biscuit near a zebra?", ["Biscuit", "Rex"], read, before, None)
    assert query.plan == lang.Best(lang.Shows("Biscuit"), lang.Shows("Biscuit near a zebra"))
    assert query.prompt == "Is Biscuit near a zebra?"
    with pytest.raises(MirageError, match="Pass `examples` again"):
        read_with("Show me them", [], lambda text: Query(text, query.plan), Query.from_dict(query.to_dict()), None)


def test_examples_that_the_question_has_no_use_for_are_named():
    query = read_with("Any dogs?", ["Biscuit"], lambda text: Query(text, lang.Any(lang.Shows("dogs"))), None, None)
    assert '"Biscuit" were not used' in query.notes[0].statement()
