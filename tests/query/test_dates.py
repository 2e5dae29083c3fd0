from datetime import date

import pytest

from mirage import MirageError
from mirage.query.dates import find, read
from mirage.query.words import split

TODAY = date(2024, 7, 17)  # a Wednesday


@pytest.mark.parametrize(
    ("question", "rest", "period"),
    [
        ("photos from October 2008", "photos", "from 2008-10-01 to 2008-10-31"),
        ("Any dogs last summer?", "Any dogs?", "from 2023-06-01 to 2023-08-31"),
        ("beaches this summer", "beaches", "from 2024-06-01 to 2024-08-31"),
        ("snow from last winter", "snow", "from 2023-12-01 to 2024-02-29"),
        ("cats before 2002", "cats", "up to 2001-12-31"),
        ("cats after Feb. 2020", "cats", "from 2020-03-01 on"),
        ("cats taken since 3rd of March 2021", "cats", "from 2021-03-03 on"),
        ("cats until 2002", "cats", "up to 2002-12-31"),
        ("cars between 2004 and 2006", "cars", "from 2004-01-01 to 2006-12-31"),
        ("cars from November to February 2020", "cars", "from 2019-11-01 to 2020-02-29"),
        ("cars after 2004 but before 2006", "cars", "from 2005-01-01 to 2005-12-31"),
        ("cars not from 2008", "cars", "up to 2007-12-31 or from 2009-01-01 on"),
        (
            "In 2004 or 2006, was it red?",
            ", was it red?",
            "from 2004-01-01 to 2004-12-31 or from 2006-01-01 to 2006-12-31",
        ),
        ("food in August", "food", "from 2023-08-01 to 2023-08-31"),
        ("food last week", "food", "from 2024-07-08 to 2024-07-14"),
        ("food from last weekend", "food", "from 2024-07-13 to 2024-07-14"),
        ("food in the last 10 days", "food", "from 2024-07-07 to 2024-07-17"),
        ("food from two years ago", "food", "from 2022-01-01 to 2022-12-31"),
        ("yesterday's food", "food", "on 2024-07-16"),
        ("food on 2024-02-29", "food", "on 2024-02-29"),
        ("hair in the 1980s", "hair", "from 1980-01-01 to 1989-12-31"),
        ("cats before 2002 and after 2010", "cats", "on no day at all"),
    ],
)
def test_a_period_is_taken_out(question, rest, period):
    start, end = min(find(question))[0], max(find(question))[1]
    assert split(question[:start] + " " + question[end:]) == split(rest)
    assert read(question[start:end], TODAY).period == period


@pytest.mark.parametrize(
    "question",
    [
        "Is the dog in the last photo?",
        "trees in the fall",
        "a bus with 2008 on it",
        "Who was in the Kitchen between steps 1990 and 2000?",
        "This may be a dog",
        "food in mayonnaise",
        "a man in 20 photos",
        "a woman in her 30s",
    ],
)
def test_other_words_are_left_alone(question):
    assert not list(find(question))


def test_a_day_that_never_was_is_refused():
    with pytest.raises(MirageError, match="not a date"):
        read("from 31 February 2020", TODAY)


@pytest.mark.parametrize(
    ("words", "period"),
    [
        ("2019", "from 2019-01-01 to 2019-12-31"),
        ("March", "from 2024-03-01 to 2024-03-31"),
        ("for 2015", "from 2015-01-01 to 2015-12-31"),
        ("excluding 2015", "up to 2014-12-31 or from 2016-01-01 on"),
        ("from Monday", "on 2024-07-15"),
        ("two summers ago", "from 2022-06-01 to 2022-08-31"),
        ("the year before last", "from 2022-01-01 to 2022-12-31"),
        ("2018 to 2019", "from 2018-01-01 to 2019-12-31"),
        ("from 1.6.2024 to 15.6.2024", "from 2024-06-01 to 2024-06-15"),
        ("on 1.6.2024", "on 2024-06-01"),
        ("from 1/6/2024 to 15/6/2024", "from 2024-06-01 to 2024-06-15"),
        ("from 6/1/2024 to 6/15/2024", "from 2024-06-01 to 2024-06-15"),
        ("from 01/02/2024", "on 2024-02-01 or on 2024-01-02"),
    ],
)
def test_words_that_the_planner_has_marked_need_no_preposition_and_no_guess(words, period):
    assert read(words, TODAY).period == period


@pytest.mark.parametrize("words", ["on a Friday evening", "the day before yesterday", "early 2019", "the year before"])
def test_words_that_are_understood_only_in_part_are_no_period(words):
    assert read(words, TODAY) is None


@pytest.mark.parametrize(
    ("before", "words", "period"),
    [
        ("2019", "the year before", "from 2018-01-01 to 2018-12-31"),
        ("January 2020", "the following month", "from 2020-02-01 to 2020-02-29"),
        ("summer 2019", "the summer after that", "from 2020-06-01 to 2020-08-31"),
        ("2019", "in March", "from 2019-03-01 to 2019-03-31"),
        ("2019", "last year", "from 2023-01-01 to 2023-12-31"),
    ],
)
def test_a_follow_up_counts_from_the_period_before(before, words, period):
    assert read(words, TODAY, read(before, TODAY)).period == period


@pytest.mark.parametrize(
    ("words", "span"),
    [
        ("befor 2010", (date.min, date(2009, 12, 31))),
        ("2020 or later", (date(2020, 1, 1), date.max)),
        ("in 2020 or earlier", (date.min, date(2020, 12, 31))),
        ("on the twenty-first of April 2015", (date(2015, 4, 21),) * 2),
    ],
)
def test_slips_open_ends_and_days_in_words(words, span):
    assert read(words).spans == (span,)
