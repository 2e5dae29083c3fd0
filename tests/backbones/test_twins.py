"""Replying with fewer bits, against the plain Llama of transformers."""

import copy

import pytest
import torch
import transformers

from mirage.backbones.llm import lora, twins
from mirage.backbones.llm.files import load_language_model
from mirage.backbones.llm.language_model import LanguageModel
from mirage.config import Lora
from tests import tiny

pytestmark = pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="it is used on x86 processors only"
)


@pytest.fixture
def reader(tmp_path):
    tiny.save_smolvlm(tmp_path)
    reader = load_language_model(tmp_path, torch.float32)
    reader.fast = True
    return reader


@torch.no_grad()
def test_a_prompt_is_read_exactly_and_each_further_token_closely(reader):
    ids = reader.prompt.words("What is the red cat doing?")
    exact = reader.llama(torch.tensor([ids])).logits[0]
    twin = reader._writer()
    first, cache = reader._begin(twin, [ids[:3]])
    rest = torch.cat([reader._continue(twin, [token], cache) for token in ids[3:]])
    torch.testing.assert_close(first[0], exact[2], atol=1e-4, rtol=1e-4)
    assert 1e-4 < (rest - exact[3:]).norm() / exact[3:].norm() < 0.05


def test_the_twin_copies_no_parameter(reader):
    assert set(map(id, twins.in_bfloat16(reader.llama).parameters())) == set(map(id, reader.llama.parameters()))


@torch.no_grad()
def test_writing_leaves_the_likelihoods_and_the_saved_tensors_alone(reader):
    pieces, replies = reader.prompt.turn([], "What is it?"), [[20, 21], [22]]
    before, names = reader.log_likelihoods(pieces, replies), set(reader.state_dict())
    text = reader.generate(pieces, 4)
    assert torch.equal(reader.log_likelihoods(pieces, replies), before)
    assert set(reader.state_dict()) == names
    assert copy.deepcopy(reader).generate(pieces, 4) == text


@pytest.mark.parametrize(
    "change",
    [
        lambda reader: tiny.shaken(reader.llama, 1),
        lambda reader: (lora.attach(reader.llama, Lora()), reader.requires_grad_(False)),
        lambda reader: reader.bfloat16(),
    ],
    ids=["tuned", "lora on layers too small for 8 bits", "cast"],
)
def test_a_llama_that_has_changed_writes_for_itself(reader, change):
    assert reader._writer() is not reader.llama
    change(reader)
    assert reader._writer() is reader.llama


@torch.no_grad()
def test_the_twin_follows_a_single_changed_weight(reader):
    def next_logits(llama):
        return reader._continue(llama, [20], reader._begin(llama, [[21, 22]])[1])

    before = next_logits(reader._writer())
    reader.llama.model.layers[0].mlp.down_proj.weight[-1, 1] += 30  # outside the sample that would mark it as tuned
    assert reader._writer() is not reader.llama
    torch.testing.assert_close(next_logits(reader._writer()), next_logits(reader.llama), atol=0.1, rtol=0)
    assert not torch.allclose(next_logits(reader.llama), before, atol=0.3)


@torch.no_grad()
def test_with_lora_off_the_twin_writes_as_the_plain_llama_did(reader):
    pieces = reader.prompt.turn([], "What is it?")
    plain = reader.generate(pieces, 6)
    lora.attach(reader.llama, Lora(rank=2, dropout=0.0))
    for parameter in lora.parameters(reader.llama).values():
        parameter.normal_(std=0.1)
    reader = copy.deepcopy(reader)  # which makes its twin afresh
    assert reader.generate(pieces, 6) != plain
    with reader.without_lora():
        assert (reader._writer() is reader.llama, reader.generate(pieces, 6)) == (False, plain)


@pytest.fixture
def wide(reader):
    """With a LoRA, and just wide enough for 8 bits."""
    torch.manual_seed(0)
    settings = tiny.llama_settings() | {"hidden_size": 256, "intermediate_size": 288}
    wide = LanguageModel(transformers.LlamaForCausalLM(transformers.LlamaConfig(**settings)), reader.prompt, None, [2])
    lora.attach(wide.llama, Lora(rank=2, dropout=0.0))
    return wide.requires_grad_(False).eval()


def test_in_8_bits_the_lora_is_merged_and_its_changes_are_followed(wide):
    def likelihoods(fast):
        wide.fast = fast
        return wide.log_likelihoods([[30, 31, 32]], [[token, 20] for token in range(40, 60)])

    before = likelihoods(False)
    for _ in range(2):
        for parameter in lora.parameters(wide.llama).values():
            parameter.normal_(std=0.05)
        exact = likelihoods(False)
        assert 0 < (likelihoods(True) - exact).norm() < 0.1 * (before - exact).norm()
        before = exact


def test_a_llama_in_training_makes_no_copy(wide):
    wide.fast = True
    assert wide._writer() is not wide.llama
    assert wide.train()._writer() is wide.llama
