"""Steps that read a value from each image and combine them. The reader's words are dictated."""

from dataclasses import dataclass

import pytest

from mirage import Reader
from mirage.plans import Each, Highest, Mean, Number, Property, Shows, SideBySide, Sum, Tally
from mirage.plans import language as lang
from mirage.plans.aggregates.aggregate import Aggregate, Combined
from mirage.query.grammar import Grammar, Token
from tests.dictated import cited
from tests.tiny import picture

SHEEP, SCORES = Shows("sheep"), {"sheep": [9, -9, 8, 7, -9, -9], "bus": [-9, 9, -9, -9, -9, -9], "cow": [-9] * 6}


class InTurn(Reader):
    def __init__(self, *replies):
        self.replies, self.prompts = replies, []

    def generate(self, images, prompt, max_new_tokens):
        self.prompts.append(prompt)
        return self.replies[len(self.prompts) - 1]


@pytest.mark.parametrize(
    ("plan", "replies", "value", "text", "evidence"),
    [
        (Sum(SHEEP, Number()), ["Two.", "5", "1"], 8, "8, in 3 images.", [0, 2, 3]),
        (Sum(SHEEP, Number()), ["Two.", "Lots.", "1"], 3, "3, in 2 images.", [0, 3]),
        (Mean(SHEEP, Number()), ["2", "5", "2"], 3, "3.00, in 3 images.", [0, 2, 3]),
        (Highest(SHEEP, Number()), ["2", "5", "1"], 5, "5, in 2.png.", [2, 0, 3]),
        (
            Tally(SHEEP, Property("colour")),
            ["Black.", "White.", "white"],
            "white",
            "White (2) and black (1).",
            [2, 3, 0],
        ),
        (Each(SHEEP, Property("colour")), ["A.", "B.", "C."], ["a", "b", "c"], "a, b and c", [0, 2, 3]),
        (
            SideBySide(SHEEP, Shows("bus"), Property("colour")),
            ["White.", "Red."],
            ["white", "red"],
            "Sheep: white. Bus: red.",
            [0, 1],
        ),
    ],
)
def test_values_are_combined_in_code(ask, model, plan, replies, value, text, evidence):
    model.pipeline.vlm = InTurn(*replies)
    answer = ask(SCORES, plan=plan)
    assert (answer.value, answer.text, cited(answer)) == (value, text, evidence)
    assert ("Nothing could be read from 1 other image." in answer.notes) == ("Lots." in replies)


def test_a_side_that_is_missing_is_named(ask, model):
    model.pipeline.vlm = InTurn("White.")
    answer = ask(SCORES, plan=SideBySide(SHEEP, Shows("cow"), Property("colour")))
    assert (answer.found, answer.text) == (False, 'Nothing was found that matches "cow".')


def test_many_images_are_read_only_on_request_and_never_in_part(ask, model):
    model.pipeline.vlm, images = InTurn(*"1" * 13), [picture(seed) for seed in range(13)]
    answer = ask([9] * 13, images=images, plan=Sum(SHEEP, Number()))
    assert (answer.value, model.pipeline.vlm.prompts, answer.notes) == (None, [], ["`k=13` reads them all."])
    assert ask([9] * 13, images=images, plan=Sum(SHEEP, Number()), k=13).value == 13


def test_a_new_step_is_one_class(ask, model):
    body = {
        "__module__": "mirage.plans.aggregates.spread",
        "verb": "take the spread of",
        "combine": lambda _, values: Combined(max(values.values()) - min(values.values()), list(values)),
    }
    spread = dataclass(frozen=True)(type("Spread", (Aggregate,), body))
    try:
        plan = Grammar().parse([Token("spread"), Token("<phrase>", "sheep"), Token("number")])
        model.pipeline.vlm = InTurn("2", "5", "1")
        answer = ask(SCORES, plan=plan)
        assert (answer.value, "take the spread of the number" in answer.read_as) == (4, True)
    finally:
        lang.NODES.remove(spread)
