from pathlib import Path

import torch

from mirage.training.counting import Case, cases_of, fit_counter
from mirage.training.data.names import Names
from mirage.training.data.views import Photo
from tests.tiny import picture


def test_cases_are_the_visible_boxes_and_peoples_plain_questions():
    boxes = ("cat", (0, 0, 0.5, 0.5)), ("cat", (0.5, 0.5, 1, 1)), ("cat", (0, 0, 0.01, 0.01))
    asked = ("How many lamps are there?", "3"), ("How many cats are asleep?", "1"), ("How many owls?", "0")
    cases = cases_of([Photo(Path("0.jpg"), boxes, asked=asked)], Names(["cat", "dog"]))
    assert [(case.names, case.number) for case in cases] == [(["cat", "cats"], 2), (["lamps"], 3)]


def test_the_counter_learns_and_the_tokens_stay(model):
    backbone, before, numbers = model.backbone, model.backbone.fingerprint, [1, 4, 2, 8]
    index = model.index([picture(seed) for seed in range(4)])
    stored = torch.stack([index.stored(row) for row in range(4)])
    fit_counter(backbone, stored, [Case(row, ["cats"], number) for row, number in enumerate(numbers)], steps=60)
    assert (backbone.count(stored, backbone.embed(["cats"])[0]).argmax(dim=1) + 1).tolist() == numbers
    assert (model.config.counter, backbone.fingerprint) == (True, before)
