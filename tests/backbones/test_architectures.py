"""What training relies on, for both architectures: building afresh, gradients, LoRA, quantizing and saving."""

from dataclasses import replace

import pytest
import torch
from PIL import Image, ImageOps

from mirage import MirageError, MirageModel
from mirage.backbones.llm import lora
from mirage.backbones.llm.prompt import ChatPrompt
from mirage.backbones.vision.compressors import FixedCompressor
from mirage.bench.gpu import memory_cap
from mirage.config import Lora, MirageConfig, PaperSizes
from mirage.model import save
from mirage.query.planner import StoredPlanner
from mirage.runtime import devices
from tests import tiny
from tests.conftest import CUDA

SIZES = PaperSizes(qformer_width=16, qformer_feed_forward=8, retriever_layers=1, retriever_feed_forward=8)
LORA = Lora(rank=2, alpha=4, dropout=0.0)
QUESTION = "What is the red cat doing?"


@pytest.fixture(scope="module")
def configs(tiny_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    tiny.save_encoder(folder / "clip", "clip")
    tiny.save_llama(folder / "llama")
    return {
        "small": MirageConfig(str(tiny_folder / "encoder"), str(tiny_folder / "llm")),
        "paper": MirageConfig(str(folder / "clip"), str(folder / "llama"), architecture="paper", paper=SIZES),
    }


@pytest.fixture(params=["small", "paper"])
def build(request, configs, planner_folder):
    def build(quantize=None, device="cpu", dtype=None, **settings):
        torch.manual_seed(0)
        config = replace(configs[request.param], **settings)
        model = MirageModel(config, device=device, dtype=dtype, quantize=quantize)
        model.config = replace(model.config, compressed_trained=True)
        model.pipeline.planner = model.pipeline.planner and StoredPlanner(planner_folder)
        return model

    return build


def outputs(model):
    """The retriever's logits and Llama's, by the calls that training makes."""
    pixels = torch.stack([model.backbone.encoder.preprocessing.resize(tiny.picture(seed)) for seed in range(3)])
    tokens, reader = model.backbone.qformer(model.backbone.encoder(pixels)), model.backbone.load_llm()
    assert tokens.shape[:2] == (3, model.backbone.tokens_per_image)
    context, target = reader.prompt.caption(reader.prompt.image(model.backbone.project(tokens)[0]), "a cat")
    return model.backbone.score(tokens, model.backbone.embed(["cat", "a red dog"])), reader.llama(
        inputs_embeds=reader.embed([*context, target])
    ).logits


def learns(module):
    return any(one.grad is not None and one.grad.abs().sum() > 0 for one in module.parameters())


@pytest.mark.parametrize("quantize", [None, "4bit"])
def test_gradients_reach_every_trained_part_and_no_other(build, quantize):
    model = build(lora=LORA, quantize=quantize)
    relevance, logits = outputs(model)
    assert relevance.shape == (3, 2)
    (relevance.sum() + logits.square().mean()).backward()
    assert all(
        map(learns, (model.backbone.qformer, model.backbone.retriever, model.backbone.projector, model.backbone.llm))
    )
    assert not learns(model.backbone.encoder)
    assert all("lora_" in name for name, one in model.backbone.llm.named_parameters() if one.requires_grad)


@pytest.mark.parametrize(("compressor", "count"), [("qformer", 32), ("max_pool", 16), ("average", 1), ("none", 100)])
def test_each_compressor_answers_and_is_saved(build, photos, tmp_path, compressor, count):
    model = build(compressor=compressor)
    model.save_pretrained(tmp_path / "saved")
    again = MirageModel.from_pretrained(tmp_path / "saved", device="cpu", dtype="float32")
    index = model.index(photos, tmp_path / "index")
    assert len(index.tokens(0)) == model.backbone.tokens_per_image == count
    first, second = (one.answer(index, QUESTION, k=1, abstain=False, max_new_tokens=2) for one in (model, again))
    assert first == second
    assert len(first.evidence) == 1


def test_another_compressors_index_is_refused(build, photos):
    with pytest.raises(MirageError, match="other model weights"):
        build(compressor="average").search(build(compressor="max_pool").index(photos), "cat")


def test_max_pooling_takes_each_window_of_the_grid(loaded):
    patches = torch.randn(2, 10, 10, 4, generator=torch.Generator().manual_seed(0))
    windows = [patches[:, y : y + 3, x : x + 3].amax(dim=(1, 2)) for y in range(0, 10, 3) for x in range(0, 10, 3)]
    assert torch.equal(
        FixedCompressor("max_pool", loaded.backbone.encoder)(patches.flatten(1, 2)), torch.stack(windows, dim=1)
    )


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_a_tuned_llama_is_saved(build, tmp_path, tuning):
    model = build(lora=LORA if tuning == "lora" else None)
    before, reader = outputs(model), model.backbone.load_llm()
    if tuning == "full":
        reader.llama.requires_grad_(True)
    with torch.no_grad():
        for parameter in (one for one in reader.parameters() if one.requires_grad):
            parameter += 0.1 * torch.randn_like(parameter)
    reader.requires_grad_(False)
    assert not torch.allclose(outputs(model)[1], before[1], atol=0.05)
    save(model, tmp_path / "half", whole=False, dtype=torch.float16)
    torch.testing.assert_close(
        outputs(MirageModel.from_pretrained(tmp_path / "half", device="cpu")), outputs(model), atol=0.05, rtol=0
    )
    model.save_pretrained(tmp_path / "saved")
    MirageModel.from_pretrained(tmp_path / "saved", device="cpu").save_pretrained(tmp_path / "again")
    torch.testing.assert_close(outputs(MirageModel.from_pretrained(tmp_path / "again", device="cpu")), outputs(model))


def test_lora_is_off_for_the_detail_reader(model, photos):
    def confidences():
        ask = {"abstain": False, "choices": ["red", "blue"]}
        return [model.answer(photos, QUESTION, reader=one, **ask).confidence for one in ("detail", "compressed")]

    model.config = replace(model.config, compressed_trained=True)
    detail, compressed = confidences()
    model.config = replace(model.config, lora=LORA)
    parameters = lora.parameters(model.backbone.load_llm().llama).values()
    for parameter in parameters:
        parameter.data.normal_(std=0.3)
    now = confidences()
    assert now[0] == detail
    assert now[1] != compressed
    assert all(parameter.requires_grad for parameter in parameters)


@pytest.mark.parametrize(("quantize", "kind", "error"), [("4bit", "Linear4bit", 0.5), ("8bit", "Linear8bitLt", 0.1)])
def test_quantizing_touches_llamas_blocks_alone(build, photos, quantize, kind, error):
    model = build(quantize=quantize)
    with torch.no_grad():
        rough, exact = outputs(model)[1], outputs(build())[1]
    changed = [name for name, module in model.named_modules() if type(module).__name__ == kind]
    assert len(changed) == 2 * 7
    assert all(name.startswith("backbone.llm.llama.model.layers.") for name in changed)
    assert 0 < (rough - exact).norm() / exact.norm() < error
    assert model.answer(photos, QUESTION, abstain=False, choices=["red", "blue"]).text in ("red", "blue")


def test_later_turns_follow_the_chat_template():
    words = tiny.tokenizer()
    words.chat_template = (
        "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<image>|{% endfor %}"
        "<|im_start|>assistant\n{{ '' }}"
    )
    prompt = ChatPrompt(words, smolvlm=False)
    pieces = [*prompt.turn([], "One?"), prompt.reply("Yes"), prompt.end_of_reply, prompt.next_turn("Two?")]
    turns = [
        {"role": role, "content": text} for role, text in (("user", "One?"), ("assistant", "Yes"), ("user", "Two?"))
    ]
    assert words.decode([one for piece in pieces for one in piece]) == words.apply_chat_template(turns, tokenize=False)
    assert words.decode(prompt.end_of_reply) == "<image>"


def on_cuda(test):
    return CUDA[0](CUDA[1](test))


def scores(model, images):
    return [match.score for match in sorted(model.search(images, "cat", k=10_000), key=lambda match: match.position)]


@pytest.mark.parametrize(("dtype", "error"), [("float32", 5e-3), ("bfloat16", 0.06), ("float16", 0.02)])
def test_a_gpu_agrees_with_the_cpu_and_shares_its_index(build, device, photos, tmp_path, dtype, error):
    model = build(lora=LORA)
    model.save_pretrained(tmp_path / "saved")
    gpu = MirageModel.from_pretrained(tmp_path / "saved", device=device, dtype=dtype)
    index = gpu.index(photos, tmp_path / "index")
    exact = model.index(photos)
    for row in range(len(index)):
        assert (index.tokens(row) - exact.tokens(row)).float().norm() < error * exact.tokens(row).float().norm()
    assert scores(gpu, index) == pytest.approx(scores(model, index), abs=4 * error)
    for reader in ("compressed",) if model.config.architecture == "paper" else ("compressed", "detail"):
        ask = {"strategy": "all", "reader": reader, "choices": ["red", "blue"]}
        ours, theirs = (one.answer(index.subset([0, 1]), QUESTION, **ask) for one in (gpu, model))
        assert ours.confidence == pytest.approx(theirs.confidence, abs=4 * error)
    assert {parameter.device.type for parameter in gpu.parameters()} == {device.type}


@pytest.mark.parametrize("quantize", [None, "4bit", "8bit"])
def test_a_gpu_trains_and_answers(build, device, photos, quantize):
    if quantize and device.type != "cuda":
        pytest.skip("bitsandbytes' kernels need a real device")
    if quantize:
        pytest.importorskip("bitsandbytes")
    model = build(device=device, lora=LORA, quantize=quantize)
    relevance, logits = outputs(model)
    (relevance.sum() + logits.float().square().mean()).backward()
    assert all(
        map(learns, (model.backbone.qformer, model.backbone.retriever, model.backbone.projector, model.backbone.llm))
    )
    assert len(model.answer(photos, QUESTION, k=1, abstain=False, max_new_tokens=4).evidence) == 1


@on_cuda
def test_a_full_gpu_really_halves_the_batch(build, monkeypatch, capsys):
    model, images = build(device="cuda", dtype="float32"), [tiny.picture(seed) for seed in range(64)]
    expected = scores(model, images)
    # Each image now takes 50 MB, in a GPU with room for twenty.
    model.backbone.encoder.register_forward_pre_hook(lambda _, given: _allocate(len(given[0]) * 50_000_000))
    monkeypatch.setitem(devices._BATCH_SIZES, "cuda", 64)
    torch.cuda.empty_cache()
    with memory_cap(torch.device("cuda"), torch.cuda.memory_reserved() / 1e9 + 1):
        assert scores(model, images) == pytest.approx(expected, abs=0.02)
    assert "batches of 16" in capsys.readouterr().err


def _allocate(size):
    torch.empty(size, dtype=torch.uint8, device="cuda")


@pytest.mark.parametrize("reader", ["auto", "detail", "compressed"])
def test_a_language_model_that_can_read_no_image_gives_one_cause(configs, tiny_folder, photos, reader):
    model = MirageModel.from_pretrained(tiny_folder, llm=configs["paper"].llm)
    with pytest.raises(MirageError, match=r"cannot read images.*no vision tower.*not been trained") as refusal:
        model.answer(photos, QUESTION, reader=reader)
    assert "reader=" not in str(refusal.value)


@pytest.mark.parametrize("orientation", [3, 5, 6])
def test_a_photo_is_seen_upright(build, tmp_path, orientation):
    (exif := Image.Exif()).update({0x0112: orientation})
    tiny.picture(0).save(tmp_path / "turned.png", exif=exif)
    with Image.open(tmp_path / "turned.png") as stored:
        tokens = build().encode([tmp_path / "turned.png", ImageOps.exif_transpose(stored)])
    torch.testing.assert_close(tokens[0], tokens[1])
