"""Questions about what the files say, alone and with what the pictures show."""

import io

import pytest

from mirage.plans.filters import Field, Labelled
from mirage.query.labels import field_of
from tests.dictated import cited
from tests.tagged import BELEM, COLOSSEUM, COLUMBUS, EIFFEL, PARIS_TEXAS, UFFIZI, photo
from tests.tiny import picture

NONE = [-9] * 8
LIST = "WHICH_IMAGES list everywhere"


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "Anna"  # as her home folder would be
    photo(folder / "0.jpg", 0, at=COLOSSEUM, taken="2019:05:01 10:00:00", people=["Anna Rossi"], xmp_Rating=5)
    photo(folder / "1.jpg", 1, at=UFFIZI, taken="2021:05:01 10:00:00", people=["Anna Rossi", "Ben"], xmp_Rating=3)
    photo(folder / "2.jpg", 2, at=EIFFEL, people=["Marie Curie"], camera=("Apple", "iPhone 6"), title="Elder Park")
    photo(folder / "3.jpg", 3, at=PARIS_TEXAS, keywords=["Weddings"], camera=("Apple", "iPhone 6"))
    photo(folder / "4.jpg", 4, at=COLUMBUS, keywords=["turkey"], caption="Hannah carves", camera=("Canon", "EOS R5"))
    photo(folder / "a Lisbon trip" / "5.jpg", 5)
    photo(folder / "b" / "6.jpg", 6, at=BELEM, people=["Sydney"])
    photo(folder / "Mum's 70th 2020" / "7.jpg", 7)
    return folder


@pytest.mark.parametrize(
    ("line", "rows", "read_as"),
    [
        ("photos from [place:Italia]", [0, 1], "in Italy"),
        ("photos from [place:Italy] [date:in 2019]", [0], "in Italy"),
        ("photos from [place:Lisbon]", [5, 6], 'in Lisbon, Portugal or in the folder "a Lisbon trip"'),
        ("photos from [place:Paris], [place:Texas]", [3], "in Paris, Texas"),
        ("photos from [place:Rome], [place:Florence] and [place:Ohio]", [0, 1, 4], "Ohio"),
        ("photos from [place:Europe]", [0, 1, 2, 6], "in Europe"),
        ("photos [not:outside] [place:Europe]", [3, 4], "not in Europe"),
        ("photos from [place:Turkey]", [], "in Türkiye"),
        ("photos of [place:Sydney]", [6], 'tagged with the person "Sydney"'),
        ("photos of [name:Anna]", [0, 1], 'tagged with the person "Anna Rossi".'),
        ("photos of [name:Anna] and [name:Ben]", [1], '"Ben"'),
        ("photos of [name:Ben] or [name:Sydney]", [1, 6], '"Sydney"'),
        ("photos of [name:Anna] [not:without] [name:Ben]", [0], 'not tagged with the person "Ben"'),
        ("photos of [name:Anna] except [name:Ben]", [0], "not tagged"),
        ("find [name:2.jpg]", [2], "file name"),
        ("photos [field:shot on a Leica]", [], 'taken with "leica"'),
        ("photos from [name:mum's 70th]", [7], "in the folder"),
        ("the folder [name:Mum's 70th] [date:2020]", [7], "in the folder"),
        ("photos from [name:our Lisbon trip]", [5], "in the folder"),
        ("photos tagged [name:wedding]", [3], 'with the keyword "Weddings"'),
        ("photos tagged [name:Lisbon]", [], 'with the keyword "Lisbon"'),
        ("the photo titled [name:Elder] [unchecked:Park]", [2], 'titled "Elder Park"'),
        ("photos [field:rated three or more]", [0, 1], "rated 3 or more"),
        ("my [field:favourites]", [0], "rated 5"),
        ("photos [field:taken with my iPhone]", [2, 3], 'taken with "Apple iPhone 6"'),
        ("photos [field:with no location]", [5, 7], "not with a place"),
    ],
)
def test_the_reading_shows_what_a_name_was_taken_for(ask, said, line, rows, read_as):
    answer = ask(NONE, said(LIST, line))
    assert (sorted(cited(answer)), answer.unchecked, read_as in answer.read_as) == (rows, [], True), answer.read_as


def test_a_name_that_the_planner_cut_is_whole_again(ask, said):
    question = said("WHICH_IMAGES list _", "[name:Marie] [Curie on a bridge]")
    assert cited(ask({"bridge": [9] * 8}, question)) == [2]


def test_a_yes_a_count_a_list_and_a_search_agree_within_a_place(ask, said, model, photos):
    trains = [9, -9, 9, 9, -9, -9, -9, 9]
    assert ask(trains, said("EXISTS", "Did we see a [train] in [place:Italy]?")).value is True
    assert ask(trains, said("COUNT_IMAGES count _", "How many [trains] photos from [place:Italy]?")).value == 1
    assert cited(ask(trains, line := said("WHICH_IMAGES list _", "[trains] in [place:Italy]"))) == [0]
    assert {match.position for match in model.search(photos, line)} == {0, 1}
    no = ask(NONE, said("EXISTS", "Did we see a [train] in [place:Ohio]?"))
    assert (no.value, no.text) == (False, "No. This says nothing of 2 files with no position.")
    assert ask(trains, said("SAME", "and in [place:France]?"), after=no).value is True


@pytest.mark.parametrize("line", ["[name:Hanna] on a [bridge]", "a [bridge] in [place:Narnia]"])
def test_what_no_file_names_is_unchecked(ask, said, line):
    answer = ask([9] * 8, said("WHICH_IMAGES list _", line))
    assert (answer.value, len(answer.unchecked), answer.notes[0].startswith("No tag, caption")) == (None, 1, True)


def test_a_keyword_counts_as_showing_it(ask, said):
    logits = [9, *NONE[1:]]
    answer = ask(logits, said("WHICH_IMAGES list _", "[wedding] photos"))
    assert (sorted(cited(answer)), 'keyword "Weddings" count as showing' in answer.read_as) == ([0, 3], True)
    assert ask(NONE, said("EXISTS", "Is there a [wedding]?")).value is True


@pytest.mark.parametrize(
    ("heading", "line", "value"),
    [
        ("OPEN best _ place", "Where was the [tram] photo taken?", "Florence, Tuscany, Italy"),
        ("OPEN best _ place", "In which country was the [tram] photo taken?", "Italy"),
        ("OPEN tally everywhere place", "Which countries?", ["Italy", "United States", "France", "Portugal"]),
        ("OPEN tally everywhere place", "How many different countries have I seen?", 4),
        ("OPEN tally everywhere place", "Which cities in [place:Italy]?", ["Rome, Italy", "Florence, Italy"]),
        (
            "OPEN best everywhere place",
            "Where was the photo titled [name:Elder Park] taken?",
            ["Paris, Île-de-France, France"],
        ),
        ("OPEN best _ <question>", "[value:Who] is in the [tram] photo?", ["Anna Rossi", "Ben"]),
        ("OPEN best _ <question>", "What is the [value:rating] of the [tram] photo?", 3),
        ("OPEN tally everywhere <question>", "Which [value:camera] did I use most?", "Apple iPhone 6"),
        ("OPEN best _ <question>", "What [value:folder] is the [tram] in?", "Anna"),
        ("OPEN tally _ <question>", "Which [value:folder] has the most [tram]?", "Anna"),
        ("WHICH_IMAGES", "Which folders have a [tram]?", ["Anna"]),
        ("COUNT", "How many [folders] are there?", 4),
        ("OPEN tally _ date", "Which year has the most [tram]?", 2021),
        ("OPEN tally everywhere <question>", "[value:Who] appears most?", "Anna Rossi"),
        ("OPEN compare _ _ place same", "Are the [tram] and the [arch] from the same country?", True),
        ("OPEN compare _ _ place same", "Are the [tram] and the [arch] from the same city?", False),
        ("MORE", "More photos in [place:France] or in [place:Italy]?", "Italy"),
        ("MORE_THAN", "More [arch] photos in [place:Rome] than in [place:Japan]?", True),
    ],
)
def test_values_come_from_the_files(ask, said, heading, line, value):
    answer = ask({"tram": [-9, 9, *NONE[2:]], "arch": [9, *NONE[1:]]}, said(heading, line))
    assert (answer.value, answer.unchecked) == (value, []), answer.read_as


def test_a_tally_of_places_says_how_many_files_have_none(ask, said):
    answer = ask(NONE, said("OPEN tally everywhere place", "Which countries?"))
    assert answer.text == "Italy (2), United States (2), France (1) and Portugal (1)."
    assert answer.notes == ["This says nothing of 2 files with no position."]


def test_the_title_of_a_thing_in_a_photo_is_for_the_reader(ask, said):
    answer = ask([-9, -9, 9, *NONE[3:]], said("OPEN best _ <question>", "What is the [value:title] of the [book]?"))
    assert "ask of it" in answer.read_as


def test_a_question_can_name_a_records_field_and_a_table_has_its_id(ask, said, model):
    def record(number, shop, price):
        picture(number).save(content := io.BytesIO(), "PNG")
        return {"image": content, "id": number + 10, "shop": shop, "price": price}

    index = model.index([record(0, "Leeds", 1.1), record(1, "York", 2.2), record(2, "York", 4)])
    assert [one.id for one in ask([9] * 3, said(LIST, "photos from [place:the Leeds shop]"), index).evidence] == [10]
    most = said("OPEN tally _ <question>", "Which [value:shop] has the most [chairs]?")
    total = said("OPEN sum _ <question>", "Add up the [value:prices] of the [chairs]")
    assert (ask([9] * 3, most, index).value, ask([9, 9, -9], total, index).to_dict()["value"]) == ("York", "3.3")
    assert model.table(index, [said("WHICH_IMAGES list _", "[chairs]")])["id"].to_pylist() == ["10", "11", "12"]


@pytest.mark.parametrize(
    ("words", "least", "most"),
    [
        ("five-star", 5, 5),
        ("that I gave 3 stars", 3, 3),
        ("rated 4 or higher", 4, None),
        ("with 4+ stars", 4, None),
        ("with at least two stars", 2, None),
        ("with three stars and up", 3, None),
        ("whose rating is above three", 4, None),
        ("under two stars", 1, 1),
        ("rated two or lower", 1, 2),
        ("rated between 2 and 4", 2, 4),
        ("top-rated", 4, None),
        ("starred", None, None),
    ],
)
def test_ratings_in_words(words, least, most):
    assert field_of(words, negated=False) == Field("rating", words, False, least, most)


def test_other_fields_in_words():
    assert field_of("unrated", negated=False) == Field("rating", "unrated", True)
    assert field_of("rated about four", negated=False) == Labelled("field", "rated about four")


@pytest.mark.parametrize(
    ("line", "rows", "unchecked"),
    [
        ("photos [not:outside] the [place:USA] and [place:Italy]", [2, 6], []),
        ("photos [not:without] [name:Anna] and [name:Sydney]", [2, 3, 4, 5, 7], []),
        ("photos in [place:Rome] or [date:from 2021]", [0], ["or from 2021"]),
        ("photos of [name:Ben] or [field:five stars]", [1], ["or five stars"]),
        ("photos of [name:Anna] taken after [place:Rome]", [0, 1], ["after Rome"]),
        ("photos of [name:Anna] [place:north] of [place:Rome]", [0, 1], ["north of Rome"]),
        ("photos of [name:Anna] alone", [0, 1], ["alone"]),
        ("photos of [name:Anna] from [place:the Middle East]", [0, 1], ["the Middle East"]),
        ("US photos", [3, 4], []),
        ("photos of [name:Ben] [field:from my Canon camreas]", [1], ["from my Canon camreas"]),
        ("photos of [name:Ben's]", [1], ["Ben's"]),
    ],
)
def test_no_word_around_a_name_is_dropped(ask, said, line, rows, unchecked):
    answer = ask(NONE, said(LIST, line))
    assert (sorted(cited(answer)), answer.unchecked) == (rows, unchecked)


def test_and_needs_each_place_and_or_takes_a_person_beside_a_look(ask, said):
    assert ask(NONE, said("EXISTS", "Have I been to [place:Italy] and [place:Japan]?")).value is False
    assert ask(NONE, said("EXISTS", "Have I been to [place:Italy] and [place:France]?")).value is True
    either = said("WHICH_IMAGES list or _ _", "photos of a [dog] or [Ben]")
    assert sorted(cited(ask({"dog": [9, *NONE[1:]], "ben": [9] * 8}, either))) == [0, 1]
    nothing = ask(NONE, said(LIST, "photos of [name:Ben] in [place:France]"))
    assert nothing.text == 'No image is all of these: tagged with the person "Ben"; in France.'


def test_us_is_a_country_only_in_capitals(ask, said):
    assert sorted(cited(ask(NONE, said(LIST, "photos from the [unchecked:US]")))) == [3, 4]
    assert cited(ask([9, *NONE[1:]], said("WHICH_IMAGES list _", "photos of [us]"))) == [0]
