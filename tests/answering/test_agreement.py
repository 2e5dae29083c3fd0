"""One judgement: whatever the scores, a Yes, a count, a list, a summary and a table say the same of a phrase."""

from dataclasses import replace

import numpy as np
import pytest

from mirage.answering.collection import IndexCollection
from mirage.answering.inference.finding import FAINTEST
from mirage.config.calibration import Blend, Verdict
from mirage.retrieval import zoom
from tests.dictated import cited, configure
from tests.tiny import picture

SIZE = 30


@pytest.fixture
def index(model):
    return model.index([picture(seed) for seed in range(SIZE)])


@pytest.mark.parametrize("familiarity", [0, 2])
def test_every_way_of_asking_agrees(ask, said, model, index, monkeypatch, familiarity):
    scan = replace(model.config.scan, rate_lift=0.75, far_spread=0.5)
    configure(model, scan=scan, verdict=Verdict(look=Blend(), zoom=Blend(before=0.7, reader=0.5)))
    monkeypatch.setattr(IndexCollection, "familiarity", lambda *_: familiarity)
    monkeypatch.setattr(zoom.Crop, "logit", lambda crop, _: float(crop._features.sum() * 1000 % 8 - 4))
    questions = [
        said("EXISTS", "Is there a [dog]?"),
        said("COUNT_IMAGES count _", "How many photos show a [dog]?"),
        said("WHICH_IMAGES list _", "[dog]"),
        said("SUMMARY", "What is in here?", members=("dog", "cat")),
    ]
    numbers = []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        dog = np.where(rng.random(SIZE) < rng.choice([0, 0.05, 0.4]), 1.5, -6) + rng.normal(0, 2, SIZE)
        yes, count, listed, summary = ask({"dog": dog, "cat": [9] + [-9] * (SIZE - 1)}, questions, index)
        table = model.table(index, ["dog"])
        true, probs = np.array(table["dog"]), np.array(table["dog probability"])
        assert count.value == (listed.value or 0) == true.sum()
        assert yes.value == (count.value > 0)
        assert count.interval[0] <= count.value <= count.interval[1]
        assert probs[~true].max() <= 0.5
        if count.value:
            assert cited(count) == cited(listed)
            assert sorted(cited(listed)) == np.flatnonzero(true).tolist()
            assert cited(yes)[0] in cited(listed)
            assert probs[true].min() >= probs[~true].max()
            assert count.value == 1 or probs[true].min() >= FAINTEST
        assert "dog" not in summary.value or f"dog ({count.value})" in summary.text.lower()
        numbers.append(count.value)
    assert 0 in numbers
    assert len(set(numbers)) > 5


def test_an_unfamiliar_word_gets_a_wider_interval_and_a_less_sure_yes(ask, said, index, monkeypatch):
    questions = [said("EXISTS", "Is there a [dog]?"), said("COUNT_IMAGES count _", "How many photos show a [dog]?")]
    answers = []
    for familiarity in (2, 1, 0):
        monkeypatch.setattr(IndexCollection, "familiarity", lambda *_, own=familiarity: own)
        answers.append(ask(np.linspace(-8, 5, SIZE), questions, index))
    widths = [count.interval[1] - count.interval[0] for _, count in answers]
    assert widths[0] < widths[1] <= widths[2]
    assert answers[0][0].confidence > 0.9 > answers[2][0].confidence > 0.5


def test_a_yes_claims_no_more_than_its_images_do(ask, said, model, index, monkeypatch):
    monkeypatch.setattr(model.backbone.retriever, "base_rate", lambda text: text[:, 0] * 0 - 9)
    question = said("EXISTS", "Is there a [dog]?")
    assert ask([-1] + [-14] * (SIZE - 1), question, index, prior="even").value is True
    assert ask([-1] + [-14] * (SIZE - 1), question, index).value is False
