import random
import re
import tarfile

import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback
from PIL import Image

from mirage.errors import InputError
from mirage.training.alignment import Alignment
from mirage.training.data.captions import CaptionData, CaptionSource
from mirage.training.data.features import FeatureCache, Pixels
from mirage.training.data.frames import FrameData
from mirage.training.data.views import Photo, View
from mirage.training.retrieval import RetrieverWarmUp
from tests.training import toy


def batches(stage, data, **trainer):
    seen = []
    watch = LambdaCallback(on_train_batch_start=lambda _, __, batch, ___: seen.append(batch))
    toy.fit(stage, data, callbacks=[watch], **trainer)
    return seen


def test_each_epoch_holds_every_sample_once_in_a_new_order(world, tmp_path):
    stage = RetrieverWarmUp(export=tmp_path, start=str(world / "small"))
    seen = batches(stage, toy.conversations(world), max_epochs=2)
    needles = [batch.images[sample.pictures[0]].numpy().tobytes() for batch in seen for sample in batch.samples]
    assert len(set(needles[:12])) == 12
    assert sorted(needles[:12]) == sorted(needles[12:])
    assert needles[:12] != needles[12:]


def test_a_caption_mix_anneals_over_the_run_and_passes_over_damaged_images(world, tmp_path):
    (text := tmp_path / "web.txt").write_text("web")
    (damaged := tmp_path / "damaged.png").write_bytes((world / "0.png").read_bytes()[:200])
    with tarfile.open(tmp_path / "web.tar", "w") as shard:
        for number, image in enumerate([damaged, world / "0.png", text]):
            shard.add(image, f"{number}.png")
            shard.add(text, f"{number}.txt")
    sources = [CaptionSource(tmp_path / "web.tar", None, 1, 0), CaptionSource(world / "coco.json", world, 0, 1)]
    stage = Alignment(export=tmp_path / "model", start=str(world / "small"))
    seen = batches(stage, CaptionData(sources, samples=48, batch_size=16), max_epochs=1)
    first, _, last = (sum(sample.caption == "web" for sample in batch.samples) for batch in seen)
    assert first > 8 > last


def test_the_cache_holds_the_encoders_features_and_is_filled_once(world, tmp_path, monkeypatch):
    encoder, (corpus, _) = toy.load(world / "paper").backbone.encoder, toy.conversations(world).corpora()
    pixels, read, real = Pixels(corpus, encoder), [], corpus.picture
    features = encoder(pixels.take(list(range(toy.PHOTOS)))).half()

    def picture(number):
        if number == 9 and 9 not in read:
            read.append(9)
            raise KeyboardInterrupt
        return read.append(number) or real(number)

    monkeypatch.setattr(corpus, "picture", picture)
    with pytest.raises(KeyboardInterrupt):
        FeatureCache(tmp_path, corpus, encoder).fill(pixels, encoder, 0)
    for _ in range(2):
        (cache := FeatureCache(tmp_path, corpus, encoder)).fill(pixels, encoder, 0)
    assert read.count(0) == read.count(11) == 1
    torch.testing.assert_close(cache.take(list(range(toy.PHOTOS))), features)
    other = toy.load(world / "small").backbone.encoder
    FeatureCache(tmp_path, corpus, other).fill(Pixels(corpus, other), other, 0)
    assert read.count(0) == 2


@pytest.mark.parametrize("architecture", ["small", "paper"])
def test_cached_features_train_as_pixels_do(world, tmp_path, architecture):
    losses = []
    for cache in (None, tmp_path / "features"):
        stage = RetrieverWarmUp(export=tmp_path / "model", start=str(world / architecture))
        data = toy.conversations(world, "uneven", validate=True, batch_size=1, cache=cache)
        losses.append(toy.fit(stage, data, max_epochs=1).callback_metrics["val/relevance"])
    torch.testing.assert_close(*losses, rtol=1e-2, atol=0)


def test_a_missing_image_is_named(world, tmp_path):
    (tmp_path / "colours.json").write_bytes((world / "colours.json").read_bytes())
    with pytest.raises(InputError, match=r"\d\.png cannot be read"):
        toy.fit(RetrieverWarmUp(export=tmp_path, start=str(world / "small")), toy.conversations(tmp_path), max_steps=1)


def test_labels_follow_the_pixels_in_every_view(tmp_path):
    """Each photo is black but for a box in a colour of its own."""
    boxes = {"red": (10, 50, 60, 90), "lime": (150, 0, 190, 30), "blue": (0, 0, 30, 100)}
    photos, outcomes = [], set()
    for name, box in boxes.items():
        (image := Image.new("RGB", (200, 100))).paste(name, box)
        image.save(tmp_path / f"{name}.png")
        photos.append(Photo(tmp_path / f"{name}.png", ((name, tuple(np.divide(box, image.size * 2))),)))
    for number in range(60):
        view = View(photos, number % 3, number // 3)
        for name, channel in zip(boxes, np.asarray(view.picture()).T, strict=True):
            label = "shown" if name in view.shown else "doubtful" if name in view.doubtful else "absent"
            outcomes.add((label, view.is_mosaic))
            assert label == "doubtful" or (channel > 128).any() == (label == "shown"), (number, name)
    assert len(outcomes) == 6


def test_labels_and_answers_about_objects_are_true_and_balanced(world):
    corpus, _ = toy.objects(world, questions=4).corpora()
    answers = []
    for seed in range(240):
        sample = corpus.sample(seed % toy.PHOTOS, random.Random(seed), seed)
        colours = [max(zip(corpus.picture(n).getpixel((0, 0)), toy.COLOURS, strict=True))[1] for n in sample.pictures]
        assert sample.labels.tolist() == [[colour in query for query in sample.queries] for colour in colours]
        assert colours[0] not in colours[1:]
        for question, answer in sample.turns:
            named = re.findall("red|green|blue", question)
            if answer in ("Yes", "No") and named:
                answers.append(answer)
                assert (answer == "Yes") == (named[-1] == colours[0]), question
    assert 0.4 < answers.count("Yes") / len(answers) < 0.6


def test_a_class_that_is_left_out_is_never_named(world):
    photos = toy.PhotoSet(world / "coco.json", world)
    corpus, _ = toy.ObjectData(photos, questions=4, leave_out=["blue"]).corpora()
    samples = [corpus.sample(seed % toy.PHOTOS, random.Random(seed), seed) for seed in range(120)]
    words = str([(sample.queries, sample.turns) for sample in samples])
    assert "green" in words
    assert "blue" not in words


def test_a_frame_is_labelled_with_who_is_where():
    corpus, _ = FrameData([2], per_task=1, validation_per_task=0).corpora()
    sample = corpus.sample(0, random.Random(0), 0)
    for state, row in zip(corpus.sequences[0].states, sample.labels, strict=True):
        true = [query.lower() for query, label in zip(sample.queries, row, strict=True) if label]
        assert len(true) == 5
        for room in state.rooms():
            for person in state.occupants(room):
                assert any(person.lower() in query and room.lower() in query for query in true)
