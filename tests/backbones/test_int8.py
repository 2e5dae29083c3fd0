"""The 8-bit path, against the plain towers of transformers."""

import copy

import pytest
import torch
from torch import nn

from mirage.backbones.llm.files import load_language_model
from mirage.backbones.small.backbone import SmallBackbone
from mirage.backbones.vision import int8
from mirage.runtime import onednn
from tests import tiny

pytestmark = pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="the kernels need an x86 processor"
)


def error(ours, theirs):
    return float((ours - theirs).norm() / theirs.norm())


@pytest.fixture(autouse=True)
def tiny_towers_count(monkeypatch):
    monkeypatch.setattr(int8, "_MIN_WIDTH", 32)
    monkeypatch.setitem(tiny.TOWER, "intermediate_size", 64)


@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_neither_a_loud_channel_nor_a_loud_token_drowns_the_rest(seed):
    torch.manual_seed(seed)
    layers, inputs = [nn.Linear(256, 40), nn.Linear(256, 24)], torch.randn(2, 9, 256)
    inputs[..., 7] *= 60
    inputs[0, 0] *= 1000
    inputs[1, 8] = 0
    for layer in layers:
        layer.weight[:, 7] /= 60
    ours, exact = int8.Int8Linear.of(*layers)(inputs), torch.cat([layer(inputs) for layer in layers], dim=-1)
    assert max(map(error, ours.flatten(0, 1), exact.flatten(0, 1))) < 0.12  # unturned, it is above 0.2


@torch.no_grad()
def test_the_largest_values_do_not_overflow():
    assert onednn.has_int8()
    layer = nn.Linear(64, 8)
    layer.weight[:] = (torch.ones(2, 32) @ int8.rotation().T).flatten()  # all at their peak once turned
    assert error(int8.Int8Linear.of(layer)(layer.weight[:1]), layer(layer.weight[:1])) < 0.01


@pytest.mark.parametrize("kind", ["siglip", "clip"])
def test_an_encoder_stays_close_and_keeps_its_images_apart(tmp_path, kind):
    tiny.save_encoder(tmp_path, kind)
    encoder = SmallBackbone.load_encoder(str(tmp_path))
    pixels = torch.stack([encoder.preprocessing.resize(tiny.picture(seed)) for seed in range(3)])
    plain = encoder(pixels)
    encoder.fast = True
    fast = encoder(pixels)
    assert 1e-4 < error(fast, plain) < 0.05
    assert torch.equal(copy.deepcopy(encoder)(pixels[[0, 2, 2]])[0], fast[0])
    assert encoder.bfloat16()(pixels).dtype == torch.bfloat16


def test_the_detail_tower_stays_close(tmp_path):
    tiny.save_smolvlm(tmp_path)
    tower = load_language_model(tmp_path, torch.float32).detail
    plain = tower(tiny.picture(0))
    tower.fast = True
    assert 1e-4 < error(tower(tiny.picture(0)), plain) < 0.05


@pytest.mark.parametrize("through_data", [False, True])
def test_the_rounded_weights_follow_the_real_ones(tmp_path, through_data):
    tiny.save_encoder(tmp_path)
    encoder = SmallBackbone.load_encoder(str(tmp_path))
    pixels, encoder.fast = encoder.preprocessing.resize(tiny.picture(0))[None], True
    before, weight = encoder(pixels), encoder.vision.encoder.layers[1].mlp.fc2.weight
    (weight.data if through_data else weight).neg_()
    fast, encoder.fast = encoder(pixels), False
    assert error(fast, encoder(pixels)) < 0.05 < 0.3 < error(fast, before)


def test_a_phrase_stays_close_and_gets_one_vector_whatever_is_asked_before_or_with_it(tmp_path, monkeypatch):
    monkeypatch.setitem(tiny.TOWER, "hidden_size", 64)  # at 32 a token is one row to rotate, which has its own kernel
    tiny.save_encoder(tmp_path)
    encoder, phrases = SmallBackbone.load_encoder(str(tmp_path)), ["cat", "red dog", "truck", "a cat", "dog", "red"]
    plain, encoder.fast = encoder.embed_text(phrases), True
    alone = torch.cat([encoder.embed_text([phrase]) for phrase in phrases])  # its weights are reordered on the way
    assert 1e-4 < error(alone, plain) < 0.05
    encoder.forget_phrases()
    assert torch.equal(encoder.embed_text(phrases), alone)


def test_long_sequences_attend_as_short_ones_do(monkeypatch):
    monkeypatch.setattr(int8, "_LONG", 4)
    parts = torch.randn(2, 9, 3, 4, 16, generator=torch.Generator().manual_seed(0)).permute(2, 0, 3, 1, 4)
    torch.testing.assert_close(int8._attend(*parts), nn.functional.scaled_dot_product_attention(*parts))


@pytest.mark.parametrize("in_bfloat16", [False, True])
def test_what_all_keys_share_costs_attention_no_precision(monkeypatch, in_bfloat16):
    monkeypatch.setattr(onednn, "has_bfloat16", lambda: in_bfloat16)
    queries, keys, values = torch.randn(3, 2, 4, 30, 16, generator=torch.Generator().manual_seed(0))
    exact = (queries.double() @ keys.double().mT / 4).softmax(dim=-1) @ values.double()
    assert error(int8._attend(queries, keys + 100, values), exact) < 0.01
