"""``examples=``: teaching a phrase or a name from a few marked images."""

import json

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from mirage import Match, MirageError
from mirage.answering.examples import MAX_EXAMPLES, worth_marking
from mirage.backbones import packing
from mirage.cli import main
from mirage.retrieval.lessons import MARKED, Lesson, Marked
from tests.dictated import cited
from tests.tiny import picture


def world(truth, seed=0):
    """Tokens of scenes. Where ``truth`` holds, one token, anywhere but first, shows the same thing."""
    draw = torch.Generator().manual_seed(seed)
    thing, tokens = torch.randn(256, generator=draw), torch.randn(len(truth), 8, 256, generator=draw)
    tokens[truth, torch.randint(1, 8, (int(truth.sum()),), generator=draw)] += 2.5 * thing
    return packing.pack(normalize(tokens + 0.7 * torch.randn(256, generator=draw), dim=-1))


def learn(stored, rows, logits, truth, familiarity=0, proper=False):
    tokens = packing.unpack(stored)
    marked = Marked(tokens[rows], truth[rows], tokens[::7], tokens)
    return Lesson(marked, lambda some: logits if some is tokens else logits[rows], familiarity, proper=proper)


@pytest.mark.parametrize("seed", range(3))
def test_a_name_is_learnt_from_the_token_that_its_examples_share(seed):
    truth = torch.arange(200) % 10 == 0
    stored, marked = world(truth, seed), [0, 10, 20, 1, 2, 3]
    logits = torch.where(torch.arange(200) % 10 == 5, 4.0, -7.0)  # the words suit other images
    lesson = learn(stored, marked, logits, truth)
    assert lesson.is_a_name
    learnt = lesson(stored, logits)
    assert learnt[truth].min() > learnt[~truth].max()
    assert (learnt[truth] > 0).sum() >= 15
    assert learnt[~truth].max() < -4
    assert (learnt.abs() == MARKED).nonzero().flatten().tolist() == sorted(marked)


@pytest.mark.parametrize("error", [-3, 3])
def test_twenty_marks_correct_the_level_of_words_that_rank_well(error):
    right = torch.linspace(-9, 4, 300)
    truth, stored = torch.rand(300) < right.sigmoid(), world(torch.zeros(300, dtype=torch.bool))
    marked = torch.arange(110, 300, 10)
    lesson = learn(stored, marked, right + error, truth)
    before, after = (abs(one.sigmoid().sum() - truth.sum()) for one in (right + error, lesson(stored, right + error)))
    assert not lesson.is_a_name
    assert after < before / 2


@pytest.mark.parametrize("rate", [0.05, 0.15, 0.85])
@pytest.mark.parametrize("by_label", [True, False])
def test_a_level_that_is_right_stays_so_whether_marks_are_chosen_by_label_or_at_random(rate, by_label):
    truth, ratios = torch.arange(300) < 300 * rate, []
    stored = world(torch.zeros_like(truth))
    for rng in map(np.random.default_rng, range(9)):
        # Bayes' rule gives these logits for two normal classes, 2 standard deviations apart.
        logits = 2 * (torch.from_numpy(rng.normal(size=300)).float() + 2 * truth - 1) + np.log(rate / (1 - rate))
        kinds = [np.flatnonzero(truth), np.flatnonzero(~truth)] if by_label else [np.arange(300)]
        rows = np.concatenate([rng.choice(kind, 20 // len(kinds), replace=False) for kind in kinds])
        counted = learn(stored, rows, logits, truth, familiarity=1)(stored, logits).sigmoid().sum()
        right = logits.sigmoid().sum() + (truth[rows].float() - logits[rows].sigmoid()).sum()
        ratios.append(float(counted / right if rate < 0.5 else (300 - counted) / (300 - right)))
    assert 0.7 < np.median(ratios) < 1.4  # fitted as a fair sample, ten of each give nearly 3 at the lowest rate


@pytest.mark.parametrize("familiarity", [0, 1, 2])
@pytest.mark.parametrize(("rows", "fits"), [([299], False), ([297, 298, 299], False), ([140, 141], True)])
def test_correcting_a_few_errors_leaves_the_other_images_nearly_as_they_were(familiarity, rows, fits):
    logits, stored = torch.linspace(-9, 4, 300), world(torch.zeros(300, dtype=torch.bool))
    lesson = learn(stored, rows, logits, torch.full((300,), fits), familiarity, proper=familiarity > 0)
    assert abs(lesson(stored, logits).sigmoid().sum() / logits.sigmoid().sum() - 1) < 0.1


@pytest.mark.parametrize("size", [1, 9, 12, 500])
def test_the_offer_is_of_distinct_unmarked_images_where_the_doubt_is(size):
    logits = np.random.default_rng(0).normal(-4, 4, size)
    logits[size // 2] = MARKED
    rows = worth_marking(logits)
    assert len(set(rows)) == len(rows) == min(10, size - 1)
    assert size // 2 not in rows
    assert size < 500 or (abs(logits[rows]).max() < 6 and logits[rows].min() < -1 and logits[rows].max() > 1)


def test_marks_hold_in_answers_searches_and_tables_however_the_image_is_named(model, photos, said, encoded):
    index = model.index(photos)
    listing, counting = said("WHICH_IMAGES list _", "[dog]"), said("COUNT_IMAGES count _", "How many show a [dog]?")
    examples = {
        "Dog": {"1.png": True, photos / "4.png": True, 0: False, Match(None, 2, 0.5): False, 3: False, 5: False}
    }
    before = len(encoded)
    count = model.answer(index, counting, examples=examples)
    assert (count.value, sorted(cited(count)), count.worth_marking) == (2, [1, 4], [])
    assert sorted(match.position for match in model.search(index, listing, 2, examples=examples)) == [1, 4]
    assert np.flatnonzero(model.table(index, ["dog"], examples=examples)["dog"]).tolist() == [1, 4]
    assert len(encoded) == before
    assert len(model.answer(index, counting).worth_marking) == 6


def test_an_example_may_lie_outside_the_view_or_the_collection(model, photos, said, tmp_path):
    picture(3).save(outside := tmp_path / "outside.png")
    view, listing = model.index(photos).subset([2, 3]), said("WHICH_IMAGES list _", "[dog]")
    examples = {"dog": {outside: True, "0.png": False, 0: False}}
    assert cited(model.answer(view, listing, examples=examples)) == [1]


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        (["0.png"], "a dict of images"),
        ({"dog": ["0.png"]}, "a dict of images"),
        ({"": {0: True}}, "phrase in examples"),
        ({"dog": {0: "yes"}}, "True or False"),
        ({"dog": {1.5: True}}, "a path, a position or a Match"),
        ({"dog": {6: True}}, "no image at position 6"),
        ({"dog": {"gone.png": True}}, "neither in the collection nor a file"),
        ({"dog": {0: True, "0.png": False}}, "marked both yes and no"),
        ({"dog": {0: True}, "Dog": {1: True}}, "two spellings"),
        ({"dog": dict.fromkeys(range(MAX_EXAMPLES + 1), True)}, f"takes {MAX_EXAMPLES}"),
    ],
)
def test_bad_examples_are_refused_with_the_cause(model, photos, examples, message):
    with pytest.raises(MirageError, match=message):
        model.search(model.index(photos), "dog", examples=examples)


def test_the_command_line_marks_photos(photos, tiny_folder, capsys):
    words = ["search", str(photos), "dog", "--model", str(tiny_folder), "--json", "-k", "6"]
    assert main([*words, "--yes", "dog", "4.png", "--no", "Dog", str(photos / "1.png")]) == 0
    found = [match["position"] for match in json.loads(capsys.readouterr().out)]
    assert (found[0], found[-1]) == (4, 1)
    assert main([*words, "--yes", "4.png"]) != 0
    assert "a phrase and then photos" in capsys.readouterr().err
