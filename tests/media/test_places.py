import pytest

from mirage.media.names import folded, holds, stems
from mirage.media.places import Position, areas_named, place_at
from tests.tagged import COLOSSEUM, EIFFEL, OPERA_HOUSE


@pytest.mark.parametrize(
    ("position", "town", "country"),
    [
        ((51.5036, -0.1318), "London", "United Kingdom"),  # and not Westminster
        (EIFFEL, "Paris", "France"),
        ((48.8049, 2.1204), "Versailles", "France"),
        ((41.9022, 12.4539), "Vatican City", "Vatican City"),
        ((42.3170, -83.0390), "Windsor", "Canada"),  # across the river from Detroit
        ((-16.80, 179.99), "", "Fiji"),
        ((23.0, 10.0), None, "Algeria"),
        ((30.0, -40.0), None, None),
    ],
)
def test_a_position_has_its_usual_names(position, town, country):
    place = place_at(Position(*position))
    assert (place.get("town") if town != "" else "", place.get("country")) == (town, country)


@pytest.mark.parametrize(
    "names",
    [
        "Munich, München, muenchen, ミュンヘン",
        "Bavaria, Bayern",
        "Tuscany, Toscana",
        "Germany, Deutschland",
        "United Kingdom, the UK, U.K., Britain",
        "Türkiye, Turkey",
        "The Hague, Den Haag",
        "Saint Petersburg, St. Petersburg",
    ],
)
def test_english_and_local_names_are_of_one_area(names):
    assert set.intersection(*(set(areas_named(name)) for name in names.split(", ")))


def test_distances_are_those_of_the_great_circle():
    assert Position(*COLOSSEUM).kilometres_to(*EIFFEL) == pytest.approx(1109, abs=3)
    assert Position(*EIFFEL).kilometres_to(*OPERA_HOUSE) == pytest.approx(16_963, abs=20)


def test_names_match_as_people_type_them():
    assert folded("St. James\u2019s Park") == folded("saint_james-park") == folded("St James' Park")
    assert (folded("Łódź"), folded("TROMSØ"), folded("हिन्दी")) == ("lodz", "tromso", "हिन्दी")
    assert [holds("hanna at home", "anna"), holds("anna at home", "anna"), holds("京都旅行", "京都")] == [
        False,
        True,
        True,
    ]
    for one, other in (("puppy", "Puppies"), ("beach", "beaches"), ("horse", "horses"), ("Mum's 70th", "mum 70th")):
        assert stems(one) == stems(other)
    assert (stems("selfies"), stems("Mary") == stems("Marie"), stems("glass") == stems("glasses")) == (
        ("selfie",),
        False,
        False,
    )
