import pytest

from mirage import MirageError
from mirage.errors import check_text
from mirage.plans import All, Any, At, Best, Count, Date, First, Read, Shows
from mirage.query.query import Query
from mirage.results.notes import Note

DOG, CAT, TRUCK = Shows("dog"), Shows("cat"), Shows("truck")


def test_find_names_the_thing_itself_or_the_image_to_look_in():
    query = Query("Is there a dog?", Any(DOG))
    assert query.finding("Brown dog") == Query(query.prompt, Any(Shows("Brown dog")))
    assert query.finding("truck") == Query(query.prompt, Best(TRUCK, DOG), notes=(Note.LOOKED_IN(find="truck"),))
    assert query.finding(None) == query


def test_a_count_in_another_things_image_takes_that_image_for_granted():
    query = Query("How many?", Best(Shows("dogs"), Read("How many?", "number"), granted=False))
    assert query.finding("truck").plan.granted
    assert not query.finding("small dogs").plan.granted


@pytest.mark.parametrize(
    ("plan", "with_truck"),
    [
        (Count(), Count(TRUCK)),
        (Count(~DOG), Count(~TRUCK)),
        (Count(DOG & ~CAT), Count(TRUCK & ~CAT)),
        (All(CAT, DOG), All(CAT, TRUCK)),
        (First(DOG, Date()), First(TRUCK, Date())),
    ],
)
def test_find_takes_the_subjects_place_in_a_plan(plan, with_truck):
    assert Query("?", plan).finding("truck").plan == with_truck


def test_a_plan_with_no_place_for_find_says_so():
    question = Query("When was the third photo taken?", At(3, Date()))
    assert question.finding("truck").plan == question.plan
    assert question.finding("truck").notes == (Note.FIND_UNUSED(),)


@pytest.mark.parametrize(
    ("text", "message"), [(" \n", "empty"), (None, "must be text"), ("a" * 20_001, "20,000"), ("caf\udce9", "UTF-8")]
)
def test_unusable_questions(text, message):
    with pytest.raises(MirageError, match=message):
        check_text(text, "question")
