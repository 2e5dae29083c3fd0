"""``mirage calibrate``, its labels and its regression."""

import csv
import json

import numpy as np
import pytest
import torch
from scipy.optimize import brentq, minimize
from scipy.special import expit

from mirage import MirageError, MirageModel
from mirage.cli import main
from mirage.formats.labels import read_labels
from mirage.training.calibration import fit
from mirage.training.calibration.logistic import logistic, shifts_to_count
from tests.tiny import picture

CLEAN = 'image,label\nZürich.jpg,dog\nZürich.jpg,"cat, black"\nb/2.jpg,dog\n3.jpg,\n'


def test_the_regression_finds_the_penalised_likelihoods_maximum():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        features = rng.normal(0, 3, (300, 2))
        truth = rng.logistic(features @ rng.normal(size=2) - 1) > 0

        def loss(weights, features=features, truth=truth):
            logits = weights[0] + features @ weights[1:]
            return np.logaddexp(0, logits).sum() - logits[truth].sum() + weights[1:] @ weights[1:] / 2

        assert logistic(features, truth) == pytest.approx(minimize(loss, np.zeros(3)).x, abs=1e-3)


def test_a_shift_makes_probabilities_sum_to_the_count():
    rng = np.random.default_rng(0)
    logits, counts = rng.normal([-9, -4, 0, 6], 2, (200, 4)), np.array([0.5, 120, 3, 199])
    exact = [brentq(lambda by, n=n: expit(logits[:, n] + by).sum() - counts[n], -20, 20) for n in range(4)]
    assert shifts_to_count(logits, counts) == pytest.approx(exact, abs=1e-4)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.rstrip(",\n").encode(),
        f"\n{CLEAN}\n,\n".encode(),
        f"```csv\n{CLEAN}\n```\n".encode(),
        CLEAN.replace("g,", "g;").replace("e,", "e;").encode(),
        CLEAN.replace("g,", "g\t").replace("e,", "e\t").encode(),
        CLEAN.replace("image,label", "Image, Label ").replace(",dog", ", Dog").replace("/", "\\").encode(),
    ],
)
def test_labels_read_alike_however_they_were_saved(tmp_path, saved):
    (tmp_path / "labels.csv").write_bytes(saved)
    photos = read_labels(tmp_path / "labels.csv")
    assert (photos.paths, photos.classes) == (["Zürich.jpg", "b/2.jpg", "3.jpg"], ["cat, black", "dog"])
    assert photos.holds.tolist() == [[True, True], [False, True], [False, False]]


@pytest.mark.parametrize(
    ("text", "cause"), [("", "first row"), ("file,label\na,b", "first row"), ("image,label\n,dog", "no image")]
)
def test_bad_labels_are_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(MirageError, match=cause):
        read_labels(tmp_path / "labels.csv")


@pytest.fixture
def labelled(model, tmp_path):
    """Labels that follow the model's own order, but at a rate of its scores' that is wrong."""
    files = [tmp_path / f"{seed}.png" for seed in range(80)]
    for seed, file in enumerate(files):
        picture(seed).save(file)
    logits = model.score(model.encode(files), ["dog", "cat"]).detach().numpy()
    holds = logits > np.quantile(logits, 0.8)
    with (tmp_path / "labels.csv").open("w", newline="") as out:
        rows = [
            (file.name, name if holds[n, m] else "") for n, file in enumerate(files) for m, name in enumerate(NAMES)
        ]
        csv.writer(out).writerows([("image", "label"), *rows])
    model.save_pretrained(tmp_path / "before")
    return files, holds, ["calibrate", "--labels", str(tmp_path / "labels.csv"), "--model", str(tmp_path / "before")]


NAMES = ["dog", "cat"]


def test_a_calibrated_model_claims_the_labels_rate_and_keeps_its_indexes(model, labelled, tmp_path, capsys):
    files, holds, command = labelled
    assert main([*command, "--out", str(tmp_path / "after"), "--crops", "0", "--looks", "0", "--json"]) == 0
    (step,) = json.loads(capsys.readouterr().out)
    assert (step["cases"], step["after"] < step["before"]) == (160, True)
    after = MirageModel.from_pretrained(tmp_path / "after")
    assert float(after.score(after.encode(files), NAMES).detach().sigmoid().mean()) == pytest.approx(
        holds.mean(), abs=0.01
    )
    assert (after.config.calibrated, after.backbone.fingerprint) == (True, model.backbone.fingerprint)


def test_a_softer_maximum_leaves_each_things_count_as_it_was(model, labelled, monkeypatch):
    files, _, _ = labelled
    index, retriever, tokens = model.index(files, ocr=False), model.backbone.retriever, model.encode(files)
    with torch.no_grad():  # so that the two lean differently on the whole image
        retriever.phrase_head[-1].weight[0].normal_(0, 0.1, generator=torch.Generator().manual_seed(0))
    before = model.score(tokens, NAMES).detach().numpy()
    holds = before > np.quantile(before, 0.7)
    bias, weight = logistic(before.ravel(), holds.ravel())
    scores = iter([0, 1])
    monkeypatch.setattr(fit, "_SHARPNESSES", (30.0,))
    monkeypatch.setattr(fit, "_mean_reciprocal_rank", lambda *_: next(scores))
    fit.Calibration(model, index, NAMES, holds).run(crops=0, glances=0, looks=0)
    assert retriever.sharpness == 30
    counts = model.score(tokens, NAMES).detach().sigmoid().sum(dim=0).numpy()
    assert counts == pytest.approx(expit(bias + weight * before).sum(axis=0), abs=1)


def test_what_cannot_be_calibrated_writes_nothing(labelled, tmp_path, capsys):
    files, _, command = labelled
    assert main([*command, "--out", str(tmp_path / "before")]) != 0
    assert "not empty" in capsys.readouterr().err
    files[0].write_bytes(b"damaged")
    assert main([*command, "--out", str(tmp_path / "after")]) != 0
    assert "0.png" in capsys.readouterr().err
    (tmp_path / "labels.csv").write_text("image,label\n1.png,dog\n")
    assert main([*command, "--out", str(tmp_path / "after")]) != 0
    assert "Label more images" in capsys.readouterr().err
    assert not (tmp_path / "after").exists()
