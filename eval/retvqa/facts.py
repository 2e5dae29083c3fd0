"""What COCO's boxes and people's answers say of one thing in one photo: its number, its colour, or what it is doing."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from eval.coco import NEEDLE_AREA
from eval.retvqa import words
from mirage.evaluation.statistics import grouped
from mirage.evaluation.vqa.metrics import normalise
from mirage.formats.files import located, read_json, read_records
from mirage.training.data.views import Area, share

MOST_BOXES = 5
# One box may hold a pair, a bunch or a shelf of these. People are in so many photos that few would be distractors.
_UNCOUNTED = {"apple", "banana", "book", "broccoli", "carrot", "orange", "person", "scissors", "skis"}
_FURNITURE = ("bed", "bench", "couch", "dining table")
_PUT_ON = {"backpack", "book", "cake", "cat", "cell phone", "cup", "dog", "laptop", "remote", "suitcase", "teddy bear"}
_WITHIN = 0.8  # of a box
_THE = r"(?:is|are) (?:the|this|that|these) (?P<noun>[a-z ]+?)"
_COLOUR = re.compile(rf"what colou?r {_THE}")
_RELATION = re.compile(rf"what {_THE} (?P<relation>[a-z]+ing(?: (?:on|in|at|with|against|over))?|on|in)")
_RESTING = re.compile(r"^(?:sitting|standing|laying|lying|resting|sleeping|riding|walking) (?=(?:on|in)$)")


@dataclass(frozen=True)
class Photo:
    path: str
    """Relative to the COCO folder."""
    boxes: dict[str, list[float]]
    """For each class that it holds, the share of it that each box covers. A crowd region has 0."""
    corners: dict[str, list[Area]] = field(default_factory=dict)
    """Of those boxes, in pixels."""


@dataclass(frozen=True)
class Fact:
    photo: Photo
    subject: str
    """One of COCO's classes."""
    value: str | int
    noun: str = ""
    """What the person who asked called it."""
    relation: str = ""

    @property
    def broad_relation(self) -> str:
        """Whatever is sitting on a bench, or lying on one, is on it."""
        return _RESTING.sub("", self.relation)


def read_photos(coco: Path, part: str) -> dict[int, Photo]:
    """By id. "dev" is the photos of val2017 whose id divides by 3, and "test" the others."""
    labels = read_json(path := coco / "annotations" / "instances_val2017.json")
    with located(path, "read as COCO instances"):
        names = {category["id"]: category["name"] for category in labels["categories"]}
        images = {image["id"]: image for image in labels["images"] if (image["id"] % 3 == 0) == (part == "dev")}
        photos = {number: Photo(f"val2017/{images[number]['file_name']}", {}) for number in sorted(images)}
        for box in labels["annotations"]:
            if image := images.get(box["image_id"]):
                photo, name, (left, top, width, height) = photos[image["id"]], names[box["category_id"]], box["bbox"]
                covered = width * height / max(image["width"] * image["height"], 1)
                photo.boxes.setdefault(name, []).append(0 if box.get("iscrowd") else covered)
                photo.corners.setdefault(name, []).append((left, top, left + width, top + height))
    return photos


def counts(photos: Iterable[Photo]) -> list[Fact]:
    """A tiny box leaves the number in doubt. So do many, since the labellers then marked the rest as a crowd."""
    return [
        Fact(photo, name, len(shares))
        for photo in photos
        for name, shares in sorted(photo.boxes.items())
        if name not in _UNCOUNTED and len(shares) <= MOST_BOXES and min(shares) >= NEEDLE_AREA
    ]


def colours(photos: dict[int, Photo], path: Path) -> list[Fact]:
    facts = _agreed(_answered(_COLOUR, photos, path))
    return [fact for fact in facts if fact.value in words.COLOURS and fact.subject != "person"]


def relations(photos: dict[int, Photo], path: Path) -> list[Fact]:
    """People seldom ask the same of two kinds of subject, so the boxes also say what each thing is on."""
    said = [fact for fact in _agreed(_answered(_RELATION, photos, path)) if fact.value not in words.VAGUE]
    known = {(fact.photo.path, fact.subject) for fact in said}
    return said + [one for photo in photos.values() for one in _on(photo) if (photo.path, one.subject) not in known]


def _on(photo: Photo) -> Iterator[Fact]:
    """Each lone thing whose box lies within that of one kind of furniture."""
    for name in sorted(photo.boxes.keys() & _PUT_ON):
        if len(photo.boxes[name]) == 1 and photo.boxes[name][0] >= NEEDLE_AREA:
            (box,) = photo.corners[name]
            under = [one for one in _FURNITURE if any(share(box, its) > _WITHIN for its in photo.corners.get(one, ()))]
            if len(under) == 1:
                yield Fact(photo, name, under[0], name, "on")


def _answered(pattern: re.Pattern[str], photos: dict[int, Photo], path: Path) -> Iterator[Fact]:
    """From the questions of that form whose subject has a box, and to which most people gave one answer."""
    for number, entry in enumerate(read_records(path), 1):
        with located(path, f"entry {number}"):
            asked = pattern.fullmatch(entry["question"].lower().strip(" ?"))
            if not asked or not (photo := photos.get(entry["image_id"])):
                continue
            subjects = [name for name in photo.boxes if words.is_called(name, asked["noun"])]
            answer, votes = Counter(words.plain(normalise(one)) for one in entry["answers"]).most_common(1)[0]
            if len(subjects) == 1 and answer and 2 * votes > len(entry["answers"]):
                yield Fact(photo, subjects[0], answer, asked["noun"], asked.groupdict().get("relation", ""))


def _agreed(facts: Iterable[Fact]) -> list[Fact]:
    """One for each thing that was asked of a photo, unless its askers got different answers."""
    groups = grouped(facts, lambda fact: (fact.photo.path, fact.subject, fact.broad_relation)).values()
    return [
        min(group, key=lambda fact: (fact.noun, fact.relation))
        for group in groups
        if len({fact.value for fact in group}) == 1
    ]
