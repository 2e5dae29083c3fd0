import pytest

from mirage.plans import Any, Shows
from mirage.query.config import Tag
from mirage.query.joining import whether_seen
from mirage.query.words import Word

TRUCK, DOG, CAT, BIRD = map(Shows, ("truck", "dog", "cat", "bird"))
TAGS = {"truck": Tag.FIND, "dog": Tag.ASKED, "cat": Tag.OTHER, "bird": Tag.OTHER}


@pytest.mark.parametrize(
    ("text", "plan"),
    [
        ("by the truck , is there a dog", Any(DOG, TRUCK)),
        ("by the truck , is there a dog and a cat", Any(DOG & CAT, TRUCK)),
        ("is there a dog , a cat or a bird by the truck", Any(DOG | CAT | BIRD, TRUCK)),
        ("by the truck , is there a dog but no cat or bird", Any(DOG & ~CAT & ~BIRD, TRUCK)),
        ("by the truck , is there a dog or cat but no bird", Any((DOG | CAT) & ~BIRD, TRUCK)),
        ("by the truck without a cat , is there a dog and a bird", Any(DOG & BIRD, TRUCK & ~CAT)),
        ("is there a dog by the truck , or a cat", Any(DOG | CAT, TRUCK)),
        ("is there a truck with no cat", Any(TRUCK & ~CAT)),
    ],
)
def test_and_or_and_without_attach_to_the_right_thing(text, plan):
    words = text.split()
    tags = [TAGS.get(word, Tag.NONE) for word in words]
    assert whether_seen("truck", "dog" if "dog" in words else None, list(map(Word, words)), tags) == plan
