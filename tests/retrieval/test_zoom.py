"""Reranking by crops: where they are cut, how many, and what is left when the originals are gone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from mirage.config.calibration import Blend, Verdict
from mirage.retrieval import zoom
from tests.dictated import cited, configure

DOUBTFUL = [-1.0, -1.1, -1.2, -9, -9, -9]


@pytest.fixture
def crops(ask, model, monkeypatch):
    """Has the crops score these logits in turn. Returns a list that grows by each crop."""
    configure(model, verdict=Verdict(look=Blend(), zoom=Blend(reader=1)))
    monkeypatch.setattr(
        model.backbone, "locate", lambda tokens, subject: torch.tensor([[0.2, 0.2, 0.8, 0.8]] * len(tokens))
    )

    def crops(*logits):
        asked = []
        monkeypatch.setattr(zoom.Crop, "logit", lambda *_: asked.append(1) or logits[len(asked) - 1])
        return asked

    return crops


@pytest.mark.parametrize("question", ["Is there a dog?", "What is the dog doing?"])
def test_a_crop_can_lift_a_later_match_to_the_top(ask, crops, question):
    crops(-9, -9, 12, -9, -9, -9)
    assert cited(ask(DOUBTFUL, question, k=1)) == [2]


def test_a_sure_answer_needs_no_crop_and_a_doubtful_one_keeps_to_the_budget(ask, model, crops):
    asked = crops(*[0] * 6)
    assert (ask([15] + [-15] * 5, "Is there a dog?").text, asked) == ("Yes.", [])
    configure(model, scan=replace(model.config.scan, zooms=2))
    ask(DOUBTFUL, "Is there a dog?")
    assert len(asked) == 2


def test_without_originals_the_tokens_decide(ask, model, photos, crops):
    index, asked = model.index(photos), crops(*[-20] * 6)
    for file in photos.iterdir():
        file.unlink()
    answer = ask(DOUBTFUL, "Is there a dog?", index, prior="even")
    assert (cited(answer)[0], asked) == (0, [])


@pytest.mark.parametrize("size", [(200, 100), (37, 400), (1, 1)])
def test_a_crop_holds_its_centre_and_stays_inside_the_image(model, monkeypatch, size):
    boxes, crop, (dog,) = [], Image.Image.crop, model.backbone.embed(["dog"])
    monkeypatch.setattr(Image.Image, "crop", lambda image, box: boxes.append(box) or crop(image, box))
    for centre in [(0, 0), (1, 1), *np.random.default_rng(0).random((8, 2))]:
        boxes.clear()
        assert np.isfinite(zoom.Crop(model.backbone, Image.new("RGB", size), torch.tensor([*centre] * 2)).logit(dog))
        for at, side, (start, end) in zip(centre, size, np.reshape(boxes[0], (2, 2)).T, strict=True):
            assert 0 <= start <= at * side <= end <= side
            assert 0 < end - start <= side / 2 + 1
