"""The crop scorer: its data, its loss, and its place in a model."""

import itertools
import math
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from mirage import MirageModel
from mirage.errors import InputError
from mirage.losses.batch import UNKNOWN, Sample
from mirage.training.data.crops import CropData, Crops
from mirage.training.data.names import Names
from mirage.training.data.objects import PhotoSet
from mirage.training.data.views import Photo
from mirage.training.grounding import Grounding
from mirage.training.reranking import CropScoring, box_loss
from tests.training import toy


def crop_data(world):
    return CropData(PhotoSet(world / "coco.json", world), crops=2, batch_size=6)


def crop_scores(model):
    backbone = model.backbone
    pixels = torch.stack([backbone.encoder.preprocessing.resize(toy.picture(number)) for number in range(3)])
    with torch.no_grad():
        return backbone.score_crops(backbone.features(pixels), backbone.embed(list(toy.COLOURS)))


@pytest.fixture(scope="module")
def trained(world, tmp_path_factory):
    folder, grounding = tmp_path_factory.mktemp("reranking"), Grounding([world / "words.txt"])
    stage = CropScoring(grounding, export=folder, start=str(world / "small"), learning_rate=1e-2)
    toy.fit(stage, crop_data(world), max_steps=4).save_checkpoint(folder / "last.ckpt")
    return folder, crop_scores(stage.model.eval())


def test_a_crops_boxes_lie_on_the_things_pixels(tmp_path):
    pixels = np.zeros((300, 400, 3), np.uint8)
    pixels[60:150, 40:120, 0] = pixels[210:270, 200:360, 1] = 255
    Image.fromarray(pixels).save(tmp_path / "two.png")
    photo = Photo(tmp_path / "two.png", (("red", (0.1, 0.2, 0.3, 0.5)), ("green", (0.5, 0.7, 0.9, 0.9))))
    crops, labels = Crops([photo], Names(["red", "green"]), 40), set()
    for number in range(len(crops)):
        sample, picture = crops.sample(number, random.Random(0), 0), crops.picture(number)
        for channel, whole in enumerate((90 * 80, 60 * 160)):
            lit, label = picture.getchannel(channel), int(sample.labels[0, channel])
            seen, box = np.count_nonzero(lit) / whole, dict(sample.boxes).get(channel)
            labels.add(label)
            if seen > 0.03:
                assert np.clip(box, 0, 1) * (picture.size * 2) == pytest.approx(lit.getbbox(), abs=1.5)
            if seen > 0.43 or 0.03 < seen < 0.37 or box is None:
                assert label == (1 if seen > 0.4 else UNKNOWN if seen > 0.03 else 0)
    assert labels == {1, 0, UNKNOWN}


@pytest.mark.parametrize("seed", range(4))
def test_the_loss_against_a_sum_cell_by_cell(seed):
    rng = np.random.default_rng(seed)
    logits, labels = rng.normal(0, 3, (3, 3, 4)), [1, 1, UNKNOWN, 0]
    boxes = tuple((query, tuple(np.sort(rng.random((2, 2)), axis=0).ravel())) for query in (0, 0, 1, 2))
    odds = np.zeros((4, 2))  # [queries, outside and inside]
    for y, x, query in itertools.product(range(3), range(3), range(4)):
        cells = ((np.floor(np.multiply(box, 3))) for asked, box in boxes if asked == query)
        inside = any(left <= x <= right and top <= y <= bottom for left, top, right, bottom in cells)
        odds[query, int(inside)] += math.exp(logits[y, x, query])
    expected = (np.log1p(odds[:, 0]).sum() + 2 * np.log1p(1 / odds[:2, 1]).sum()) / 4
    sample = Sample((0,), labels=torch.tensor([labels]), boxes=boxes)
    assert float(box_loss(torch.tensor(logits).view(1, 9, 4), [sample])) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", ["", "last.ckpt"])
def test_training_changes_the_crops_scores_and_nothing_else(world, trained, name):
    folder, scores = trained
    before, after = toy.load(world / "small"), toy.load(folder / name)
    torch.testing.assert_close(crop_scores(after), scores)
    assert (scores - crop_scores(before)).abs().max() > 0.1
    rest = {key: tensor for key, tensor in toy.weights(after).items() if ".crop_scorer." not in key}
    torch.testing.assert_close(rest, toy.weights(before), rtol=0, atol=0)
    assert after.backbone.fingerprint == before.backbone.fingerprint


def test_a_new_scorer_sums_the_odds_of_the_models_own_cells(world):
    model = toy.load(world / "small")
    with torch.no_grad():
        for parameter in model.backbone.qformer.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.1 * parameter.requires_grad)
    model.config = replace(model.config, crop_scorer=True)
    backbone = model.backbone
    features = backbone.features(backbone.encoder.preprocessing.resize(toy.picture(0))[None])
    cells = backbone.compress(features)[0, 1:]
    alone = backbone.score(cells[:, None], backbone.embed(list(toy.COLOURS)))  # each cell as an image
    torch.testing.assert_close(crop_scores(model)[0], (alone.exp().sum(dim=0) / 2).log())


def test_a_tuned_retriever_scores_its_own_crops(world, trained, tmp_path):
    tuned, plain = toy.load(trained[0]), toy.load(world / "small")
    assert not any(parameter.requires_grad for parameter in tuned.backbone.crop_scorer.parameters())
    for model in (tuned, plain):
        model.backbone.retriever.bias.data += 1
    tuned.save_pretrained(tmp_path)
    for model in (tuned, MirageModel.from_pretrained(tmp_path)):
        torch.testing.assert_close(crop_scores(model), crop_scores(plain))
    toy.load(trained[0]).load_state_dict(tuned.state_dict())


@pytest.mark.parametrize(
    ("start", "data", "message"), [("paper", crop_data, "default architecture"), ("small", toy.objects, "CropData")]
)
def test_another_model_or_other_data_is_refused(world, tmp_path, start, data, message):
    with pytest.raises(InputError, match=message):
        toy.fit(CropScoring(export=tmp_path, start=str(world / start)), data(world), max_steps=1)


def test_a_crop_scorer_that_is_added_in_half_precision_scores_as_in_full(world):
    scores = []
    for dtype in ("bfloat16", "float32"):
        model = MirageModel.from_pretrained(world / "small", device="cpu", dtype=dtype)
        model.config = replace(model.config, crop_scorer=True)
        scores.append(crop_scores(model).sigmoid())
    torch.testing.assert_close(*scores, atol=0.05, rtol=0)
