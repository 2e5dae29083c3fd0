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


@pytest.mark.parametrize(
    ("name", "text", "shown"),
    [
        ("May", "Show me May in May 2023", "Show me a zebra in May 2023"),
        ("May", "May I see photos of May since May?", "May I see photos of a zebra since May?"),
        ("May", "Is May there?", "Is the zebra there?"),
        ("June", "Any dogs from 3 June to 5 July?", "Any dogs from 3 June to 5 July?"),
        ("Summer", "Photos of Summer last summer", "Photos of a zebra last summer"),
        ("Friday", "Was Friday out on Friday?", "Was the zebra out on Friday?"),
        ("can", "Can you find a can?", "Can you find a zebra?"),
        ("Rex", 'Rex by a sign saying "my Rex bites"', 'zebra by a sign saying "my Rex bites"'),
        ("Rex", "Show me Rexford", "Show me Rexford"),
        ("Rex", "有Rex的照片", "有 a zebra 的照片"),
        ("小白", "小白在沙发上", "zebra 在沙发上"),
        ("ポチ", "海にいるポチの写真", "海にいる zebra の写真"),
        ("바둑이", "바둑이가 있는 사진", "zebra 가 있는 사진"),
    ],
)
def test_a_name_is_found_in_any_script_and_leaves_dates_verbs_and_quotations_alone(name, text, shown):
    seen = []
    query = read_with(text, [name], lambda words: seen.append(words) or Query(words, None), None, None)
    assert seen == [shown]
    assert taught_in(text, [name], lambda _: False)[0] == query.taught == (name,) * (shown != text)


def test_examples_that_the_question_has_no_use_for_are_named():
    query = read_with("Any dogs?", ["Biscuit"], lambda text: Query(text, lang.Any(lang.Shows("dogs"))), None, None)
    assert '"Biscuit" were not used' in query.notes[0].statement()
