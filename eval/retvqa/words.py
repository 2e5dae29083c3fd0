"""The names of COCO's classes, and which of people's answers are alike."""

import re

from mirage.training.data import names

COLOURS = {"black", "blue", "brown", "gray", "green", "orange", "pink", "purple", "red", "white", "yellow"}
VAGUE = {"nothing", "something", "food", "ground", "floor", "toy", "clothe", "outside", "air", "playing"}
PEOPLE = ("man", "woman", "boy", "girl", "child", "kid", "baby", "lady", "guy")

_SYNONYMS = {
    "airplane": ("plane", "jet"),
    "bicycle": ("bike",),
    "cat": ("kitten", "kitty"),
    "cell phone": ("phone", "cellphone"),
    "couch": ("sofa",),
    "cup": ("mug",),
    "dog": ("puppy",),
    "fire hydrant": ("hydrant",),
    "handbag": ("purse",),
    "motorcycle": ("bike", "motorbike"),
    "person": PEOPLE,
    "refrigerator": ("fridge",),
    "sports ball": ("ball",),
    "suitcase": ("luggage",),
    "teddy bear": ("bear",),
    "tennis racket": ("racket",),
    "baseball bat": ("bat",),
    "tv": ("television",),
}
_SPOKEN = {"mouse": "computer mouse", "remote": "remote control", "sports ball": "ball", "tv": "TV"}
_PLURALS = {
    **{"bus": "buses", "giraffe": "giraffes", "knife": "knives", "mouse": "mice", "computer mouse": "computer mice"},
    **{"person": "people", "man": "men", "woman": "women", "child": "children"},
}
# Answers that share a line may be one kind of thing, or may both be true of one subject.
_ALIKE = """
    bench chair couch sofa seat stool recliner armchair ottoman cushion
    bed blanket pillow mattress sheet quilt cushion couch sofa
    table desk counter shelf
    carpet rug mat blanket
    grass hay straw leave leaf plant tree branch bush field dirt
    dirt sand beach rock stone gravel mud field
    road street sidewalk pavement concrete court track step
    water ocean sea lake river wave
    board skateboard surfboard snowboard ski
    bike bicycle motorcycle scooter
    horse pony donkey
    laptop computer keyboard tv television screen
    phone cellphone camera remote controller
    bag suitcase luggage backpack purse
    fridge refrigerator
    cart carriage wagon
    hat cap helmet
    tie bowtie bow collar
    ball frisbee
    standing walking running eating grazing drinking looking watching waiting posing smiling
    sitting laying lying resting sleeping relaxing eating looking watching waiting posing smiling
"""
_FAMILIES = [set(line.split()) for line in _ALIKE.strip().splitlines()]


def plural(noun: str) -> str:
    return _PLURALS.get(noun) or names.plural(noun)


def spoken(name: str) -> str:
    """A class, as a question calls it."""
    return _SPOKEN.get(name, name)


def is_called(name: str, noun: str) -> bool:
    return any(noun in (word, plural(word)) for word in (name, *_SYNONYMS.get(name, ())))


def plain(answer: str) -> str:
    """One spelling for the singular and the plural, and for grey."""
    return re.sub(r"(?:(?<=ch|sh|ss)es|(?<![su])s)$", "", answer).replace("grey", "gray")


def plainly_differ(one: str, other: str) -> bool:
    ours, theirs = ({plain(word) for word in answer.split()} for answer in (one, other))
    return not ours & theirs and not any(ours & family and theirs & family for family in _FAMILIES)
