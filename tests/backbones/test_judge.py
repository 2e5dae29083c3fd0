"""Rivals and attributes, on made-up vectors whose meanings are known."""

import pytest
import torch
from torch.nn.functional import normalize

from mirage.backbones import packing
from mirage.backbones.backbone import EVERYDAY, LABELLED
from mirage.backbones.small.attributes import Attributes
from mirage.backbones.small.judge import PhraseJudge, Thing
from mirage.backbones.small.retriever import Retriever
from mirage.backbones.small.rivals import Rivals
from mirage.config.calibration import Judging
from mirage.plans.phrases import Part

WIDTH = 256
NAMES = ["fish", "carp", "tench", "dog", "beagle", "bus", "hat", "red", "blue", "nothing"]
AXES = dict(
    zip(NAMES, torch.linalg.qr(torch.randn(WIDTH, WIDTH, generator=torch.Generator().manual_seed(0)))[0], strict=False)
)
KINDS = {"carp": "fish", "tench": "fish", "beagle": "dog"}
TEXTS = {name: normalize(axis + 1.3 * AXES[KINDS.get(name, name)], dim=0) for name, axis in AXES.items()}
NOUNS, ENDS, FAMILIAR = NAMES[:7], [3, 2, 3, 5, 5, 6, 7], [0, 0, 0, 0, 0, LABELLED, EVERYDAY]


@pytest.fixture
def rivals():
    rivals = Rivals(len(NOUNS), WIDTH)
    rivals.fill(torch.stack([TEXTS[name] for name in NOUNS]), torch.tensor(ENDS), torch.tensor(FAMILIAR))
    return rivals


def image(*regions):
    """The whole, and then a token for each region, which holds the things that it names."""
    tokens = [0.17 * sum(TEXTS[name] for name in region.split()) for region in regions]
    return normalize(torch.stack([sum(tokens) / len(tokens), *tokens]) + AXES["nothing"], dim=1)


def judged(parts, images, rivals):
    retriever, head, tokens = Retriever(WIDTH), Attributes([("red", "blue")], WIDTH), packing.pack(torch.stack(images))
    head.load_state_dict({name: one * 0 for name, one in head.state_dict().items()})
    head.look.weight.copy_(torch.stack([AXES["red"], AXES["blue"]]) * 40)
    things = [Thing(part, TEXTS[part.thing], retriever, rivals, head, Judging()) for part in parts]
    before = retriever(tokens, normalize(sum(thing.text for thing in things), dim=0)[None])[:, 0].detach()
    return before, PhraseJudge(things, retriever.logits, Judging())(tokens, before).detach()


def test_a_sibling_passes_the_retriever_and_loses_to_its_own_name(rivals):
    before, after = judged([Part("tench")], [image("tench"), image("carp")], rivals)
    assert (before > 0).tolist() == [True, True]
    assert (after > 0).tolist() == [True, False]


@pytest.mark.parametrize(("word", "others"), [("dog", {"fish", "carp", "tench"}), ("tench", {"carp", "dog", "beagle"})])
def test_a_word_is_not_rivalled_by_its_own_kinds_or_by_what_it_is_a_kind_of(rivals, word, others):
    vectors = rivals.of(rivals.standing(TEXTS[word]).nearness)
    nearest = (vectors @ torch.stack([TEXTS[name] for name in NOUNS]).T).argmax(dim=1)
    assert {NOUNS[place] for place in nearest} == others | {"bus", "hat"}


@pytest.mark.parametrize("word", ["bus", "hat"])
def test_a_familiar_word_keeps_its_logits(rivals, word):
    assert torch.equal(*judged([Part(word)], [image(word), image(f"{word} dog dog")], rivals))


def test_a_word_that_was_calibrated_on_becomes_familiar_and_the_rest_stay(rivals):
    rivals.fill(torch.cat([rivals.vectors(torch.arange(7))] * 5), torch.tensor(ENDS * 5), torch.tensor(FAMILIAR * 5))
    before = rivals.vectors(torch.arange(35))
    assert rivals.standing(TEXTS["tench"]).familiarity == 0
    rivals.add(TEXTS["tench"][None], LABELLED)
    assert [rivals.standing(TEXTS[word]).familiarity for word in ("tench", "carp")] == [LABELLED, 0]
    torch.testing.assert_close(rivals.vectors(torch.arange(35)), before, atol=0.03, rtol=0)
    Rivals(36, WIDTH).load_state_dict(rivals.state_dict())


def test_a_plain_phrase_is_compared_with_the_vocabulary_once(rivals, monkeypatch):
    before = judged([Part("bus")], [image("bus")], rivals)
    monkeypatch.setattr("mirage.backbones.small.rivals._vouching", pytest.fail)
    assert judged([Part("bus")], [image("bus")], rivals) == before


def test_a_colour_is_read_where_its_thing_is(rivals):
    images = [image("bus red", "hat blue"), image("bus blue", "hat red"), image("hat red", "hat red")]
    assert (judged([Part("bus", (("red",),))], images, rivals)[1] > 0).tolist() == [True, False, False]
    before, after = judged([Part("bus", (("red",),)), Part("hat", (("blue",),))], images, rivals)
    assert before[0] == pytest.approx(before[1], abs=0.5)
    assert (after > 0).tolist() == [True, False, False]


def test_a_description_loses_where_one_of_its_things_is_missing(rivals):
    before, after = judged([Part("bus"), Part("hat")], [image("bus", "hat"), image("bus", "bus")], rivals)
    whole, half = after / Judging().relation_trust - before
    assert whole > 0 > half


def test_reading_only_the_named_families_changes_nothing():
    torch.manual_seed(0)
    retriever, head = Retriever(WIDTH), Attributes([("red", "blue"), ("wood", "glass", "tin"), ("up", "down")], WIDTH)
    tokens, named, settings = normalize(torch.randn(5, 4, WIDTH), dim=-1), (("down",), ("tin", "wood")), Judging()
    head.look.weight.mul_(30)
    matches, described = Thing(Part("bus", named), TEXTS["bus"], retriever, None, head, settings).seen(tokens)
    shares = head.shares(
        head(tokens, retriever.directions(TEXTS["bus"][None]), matches[..., 0] * retriever.scale), named
    )
    expected = (settings.share_slope * shares.logit() + settings.share_bias).sigmoid().prod(dim=1)
    torch.testing.assert_close(described.exp(), expected)
