"""Fitting the locator, the attributes and the rivals, and keeping them in a checkpoint."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch

from mirage import MirageModel
from mirage.backbones.backbone import EVERYDAY, LABELLED, Subject
from mirage.runtime.console import warn_once
from mirage.training import wordnet
from mirage.training.counting import Case
from mirage.training.data.views import Photo
from mirage.training.locating import fit_locator
from mirage.training.vocabulary import described, fit_attributes, fit_rivals
from tests.tiny import picture

BOXES = [(0.0, 0.0, 0.3, 0.4), (0.6, 0.1, 0.9, 0.3), (0.2, 0.5, 1.0, 1.0)]
COLOURS = ["red", "blue", "red"]
PHOTOS = [Photo(Path("x.jpg"), (), (f"A {colour} cat in a hat.",)) for colour in COLOURS]


@pytest.fixture
def index(model):
    return model.index([picture(seed) for seed in range(3)])


def stored(index):
    return torch.stack([index.stored(row) for row in range(len(index))])


def test_the_locator_learns_and_a_match_carries_its_box(model, index, said):
    before, words = model.backbone.fingerprint, said("WHICH_IMAGES list _", "[cat]")
    fit_locator(model.backbone, stored(index), [Case(row, ["cat"], 1, [box]) for row, box in enumerate(BOXES)], 80)
    matches = model.search(index, words, examples={"cat": dict.fromkeys(range(3), True)})
    assert {match.position: match.box for match in matches} == {
        row: pytest.approx(box, abs=0.08) for row, box in enumerate(BOXES)
    }
    assert model.backbone.fingerprint == before


@pytest.mark.parametrize("locator", [False, True])
def test_of_two_things_alike_the_box_is_on_the_one_of_that_colour(model, locator):
    backbone = model.backbone
    backbone.configure(replace(backbone.config, locator=locator, attributes=(("red", "blue"),)))
    (bus,), cells = backbone.embed(["bus"]), backbone.config.grids[-1]
    thing, redness = torch.linalg.qr(torch.stack([backbone.retriever.directions(bus), bus.roll(1)], dim=1))[0].T
    backbone.attributes.look.weight.copy_(torch.stack([redness, -redness]) * 20)
    tokens = (thing * thing.dot(backbone.retriever.directions(bus))).repeat(1, backbone.tokens_per_image, 1)
    tokens[0, -(cells**2) :] += torch.linspace(1, -1, cells).repeat(cells)[:, None] * redness  # red on the left
    red, blue = (backbone.locate(tokens, Subject(bus, ((colour,),)))[0] for colour in ("red", "blue"))
    assert red[::2].mean() < 0.5 < blue[::2].mean()


def test_attributes_are_taken_from_captions_and_from_answers():
    asked = ("What color is the kite?", "Blue"), ("What color is the sky?", "Blue and red"), ("Who is it?", "Red")
    photo = Photo(Path("x.jpg"), (), ("A red bus and a red bus", "A red and blue flag"), asked)
    assert list(described(photo, [("red", "blue")])) == [("bus", "red"), ("kite", "blue")]


def test_fitted_heads_are_saved_and_are_dropped_when_the_retriever_changes(model, index, tmp_path, caplog):
    backbone, phrases, tokens = model.backbone, ["red cat", "blue cat", "dog", "cat in a hat"], stored(index).float()
    plain = model.score(tokens, phrases)
    fit_attributes(backbone, tokens, PHOTOS, [("red", "blue")])
    fit_rivals(backbone, [wordnet.Noun("dog", 1), wordnet.Noun("hat", 2)], PHOTOS * 4, {"cat"})
    assert backbone.rivals.familiarities[:3].tolist() == [0, EVERYDAY, pytest.approx(0.67, abs=0.01)]  # then "blue"
    assert LABELLED in backbone.rivals.familiarities
    judged = model.score(tokens, phrases)
    assert not torch.allclose(judged, plain)
    model.save_pretrained(tmp_path / "model")
    torch.testing.assert_close(
        MirageModel.from_pretrained(tmp_path / "model", device="cpu").score(tokens, phrases), judged
    )
    warn_once.cache_clear()
    with torch.no_grad():
        backbone.retriever.bias.add_(1)
    assert (model.config.rivals, model.config.attributes) == (0, ())
    assert "switched off: rivals, attributes." in caplog.text
    torch.testing.assert_close(model.score(tokens, phrases), plain + 1)


def test_a_nouns_kinds_follow_it(tmp_path):
    senses = {  # offset: the lexicographer's file, the name, and the pointers
        1: ("03", "entity", []),
        2: ("05", "dog", ["@ 1"]),
        3: ("06", "hat", ["~ 9", "@ 1"]),
        4: ("05", "genus_Canis", ["@ 2"]),
        5: ("05", "Irish_terrier", ["@ 4"]),
        6: ("05", "Lassie", ["@i 2"]),
        7: ("18", "man", ["@ 1"]),
        8: ("18", "shirker", ["@ 7"]),
    }
    lines = [
        f"{offset} {file} n 01 {name} 0 {len(links):03} {' '.join(f'{link} n 0000' for link in links)} | a gloss"
        for offset, (file, name, links) in senses.items()
    ]
    (tmp_path / "data.noun").write_text("  licence\n" + "\n".join(lines))
    (tmp_path / "index.noun").write_text("man n 1 1 @ 1 1 7\nshirker n 1 1 @ 1 0 8\n")
    assert wordnet.nouns(tmp_path) == [("dog", 2), ("irish terrier", 2), ("hat", 3), ("man", 4)]
