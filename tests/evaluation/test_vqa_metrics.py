import random

import pytest
from sklearn.metrics import precision_recall_fscore_support

from mirage.evaluation.vqa import metrics


@pytest.mark.parametrize(
    ("answer", "normal"),
    [
        ("The Two dogs.\n", "2 dogs"),
        ("None?", "0"),
        ("1,000.50", "1000.50"),
        ("a man's hat", "man 's hat"),
        ("dont, couldnt've; its", "don't couldn't've its"),
        ("black-and-white", "black and white"),
        ("black-and-white - old", "blackandwhite old"),
        ("10:30", "10:30"),
        ("x" + "." * 33, "x."),
    ],
)
def test_normal_form(answer, normal):
    assert metrics.normalise(answer) == normal


def test_soft_accuracy_by_the_number_who_agree():
    scores = [metrics.soft_accuracy("Two.", ["2"] * agree + ["3"] * (10 - agree)) for agree in (0, 1, 2, 3, 4, 10)]
    assert scores == pytest.approx([0, 0.3, 0.6, 0.9, 1, 1])


def test_pope_takes_all_but_a_denial_for_yes():
    assert {metrics.pope_answer(reply) for reply in ("No, none.", "There is not", "no")} == {"no"}
    assert {metrics.pope_answer(reply) for reply in ("Yes. It is not big", "NO", "No!", "Nothing", "")} == {"yes"}


def test_precision_recall_and_f1_agree_with_scikit_learn():
    draw = random.Random(0)
    for size in (1, 1, 1, 2, 2, 3, 10, 50):
        predicted, true = ([draw.random() < 0.5 for _ in range(size)] for _ in range(2))
        expected = precision_recall_fscore_support(true, predicted, average="binary", zero_division=0)[:3]
        found = metrics.precision_recall_f1(list(zip(predicted, true, strict=True)))
        assert tuple(found.values()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("reply", "answer", "share"),
    [("Red!", "the red bus", 0.5), ("red", "red red", 0.5), ("It is 25.", "2.5", 0), ("2.5.", "2.5", 1), ("a", "A", 1)],
)
def test_word_overlap(reply, answer, share):
    assert metrics.word_overlap(reply, answer) == share


def test_an_option_is_picked_by_letter_or_by_its_whole_text():
    options = ["A cat", "A dog."]
    for reply in ("B", " B. A dog", "(B)", "**B**", "Answer: B", "The answer is B.", "A dog"):
        assert metrics.option_letter(reply, options) == "B"
    for reply in ("C", "A big dog", "Both", ""):
        assert metrics.option_letter(reply, options) is None
