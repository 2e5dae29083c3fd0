import pytest

from mirage import MirageError
from mirage.errors import check_text
from mirage.plans import All, Any, At, Count, Date, First, Shows
from mirage.query.query import Kind, Query

DOG, CAT, TRUCK = Shows("dog"), Shows("cat"), Shows("truck")


def test_find_names_the_thing_itself_or_the_image_to_look_in():
    question = Query("Is there a dog?", Kind.EXISTS, "dog", False, plan=Any(DOG))
    same, other = question.finding("Brown dog"), question.finding("truck")
    assert same == Query(question.text, Kind.EXISTS, "Brown dog", False, plan=Any(Shows("Brown dog")))
    notes = ('"truck" was taken as the image to look in.',)
    assert other == Query(question.text, Kind.YES_NO, "truck", True, asked="dog", plan=Any(DOG, TRUCK), notes=notes)
    assert question.finding(None) == question


def test_a_count_in_another_things_image_takes_that_image_for_granted():
    question = Query("How many dogs are there?", Kind.COUNT, "dogs", False)
    assert question.finding("truck").takes_for_granted
    assert not question.finding("small dogs").takes_for_granted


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
    assert Query("?", Kind.OPEN, "dog", True, True, plan=plan).finding("truck").plan == with_truck


def test_a_plan_with_no_place_for_find_says_so():
    question = Query("When was the third photo taken?", Kind.OPEN, None, True, True, plan=At(3, Date()))
    assert question.finding("truck").plan == question.plan
    assert "no use of `find`" in question.finding("truck").notes[0]


@pytest.mark.parametrize(
    ("text", "message"), [(" \n", "empty"), (None, "must be text"), ("a" * 20_001, "20,000"), ("caf\udce9", "UTF-8")]
)
def test_unusable_questions(text, message):
    with pytest.raises(MirageError, match=message):
        check_text(text, "question")
