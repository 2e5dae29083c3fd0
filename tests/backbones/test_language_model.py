"""The reader, against transformers' own processor and generation."""

import pytest
import torch
import transformers
from PIL import Image

from mirage.backbones.llm.files import load_language_model
from mirage.backbones.vision.detail import tile_grid
from tests import tiny

QUESTION = "What is the red cat doing?"


@pytest.fixture
def reader(model):
    return model.backbone.llm


@pytest.mark.parametrize(("size", "tiles"), [((32, 32), 1), ((64, 64), 4), ((64, 32), 2)])
def test_the_reply_is_that_of_stock_smolvlm(tiny_folder, reader, size, tiles):
    images = [tiny.picture(seed, size) for seed in range(2)]
    pictures = transformers.Idefics3ImageProcessorPil(
        size={"longest_edge": size[0]}, max_image_size={"longest_edge": 32}, **tiny.IMAGE_SETTINGS
    )
    processor = transformers.Idefics3Processor(pictures, tiny.tokenizer(), image_seq_len=4)
    text = f"<|im_start|>User:<image><image>{QUESTION}<end_of_utterance>\nAssistant:"
    inputs = processor(text=text, images=[images], return_tensors="pt")
    stock = transformers.Idefics3ForConditionalGeneration.from_pretrained(tiny_folder / "llm")
    ids = stock.generate(**inputs, max_new_tokens=8, do_sample=False)[0, inputs.input_ids.shape[1] :]

    shown = [reader.prompt.image(reader.detail(image), reader.detail.close_ups(image, tiles)) for image in images]
    pieces = reader.prompt.turn(shown, QUESTION)
    logits = reader.llama(inputs_embeds=reader.embed(pieces)).logits
    torch.testing.assert_close(logits, stock(**inputs).logits, atol=1e-4, rtol=1e-4)
    assert reader.generate(pieces, 8)[0] == processor.decode(ids, skip_special_tokens=True).strip()


def test_likelihoods_equal_a_whole_pass_per_reply(reader):
    pieces = reader.prompt.turn([], QUESTION)
    replies = [reader.prompt.reply(text) for text in ("a long reply", "yes", "another")]
    for ids, total in zip(replies, reader.log_likelihoods(pieces, replies), strict=True):
        logits = reader.llama(inputs_embeds=reader.embed([*pieces, ids[:-1]])).logits[0, -len(ids) :]
        assert float(total) == pytest.approx(float(logits.log_softmax(-1)[range(len(ids)), ids].sum()), abs=1e-3)


def test_a_choice_does_not_win_by_beginning_another(reader, monkeypatch):
    begins = {" red": 0.9, " red wine": 0.8}

    def scripted(pieces, replies):
        return torch.tensor([begins.get(reader.prompt.tokenizer.decode(ids), 0) for ids in replies]).log()

    monkeypatch.setattr(reader, "log_likelihoods", scripted)
    assert reader.choose([], ["red", "red wine"]).exp().tolist() == pytest.approx([1 / 9, 8 / 9], abs=1e-5)


def test_generation_ends_on_a_stop_token(reader):
    pieces = reader.prompt.turn([], QUESTION)
    assert reader.generate(pieces, 2)[1] is False
    reader.stop_ids = [int(reader.llama(inputs_embeds=reader.embed(pieces)).logits[0, -1].argmax())]
    assert reader.generate(pieces, 2) == ("", True)


def test_control_text_in_a_question_is_words(reader):
    question = "".join(tiny.CONTROL[:7])
    ids = reader.prompt.words(question)
    assert min(ids) >= len(tiny.CONTROL)
    assert reader.prompt.tokenizer.decode(ids) == question


def test_a_plain_llama_uses_its_own_chat_template(tmp_path):
    tiny.save_llama(tmp_path)
    reader = load_language_model(tmp_path, torch.float32)
    ids = [token for piece in reader.prompt.turn([], QUESTION) for token in piece]
    assert reader.prompt.tokenizer.decode(ids) == f"<|im_start|>user\n{QUESTION}<end_of_utterance>assistant:"
    assert reader.detail is None


@pytest.mark.parametrize(
    ("size", "budget", "grid"),
    [((640, 480), 4, (1, 1)), ((2000, 1500), 4, (2, 2)), ((2000, 1500), 2, (2, 1)), ((8000, 200), 4, (4, 1))],
)
def test_tiles_go_where_the_pixels_are(size, budget, grid):
    assert tile_grid(size, 512, budget) == grid


def test_a_flat_grey_image_is_not_mistaken_for_padding(reader):
    assert reader.detail(Image.new("RGB", (32, 32), (128, 102, 77))).shape == (4, tiny.WIDTH)
