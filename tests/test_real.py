"""The default model, with its real weights, on real photos."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers
from PIL import Image

import mmred_env
from mirage import MirageModel
from mirage.media.samples import sample_photos

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def real():
    return MirageModel.from_pretrained()


@pytest.fixture(scope="module")
def samples(real):
    return real.index(sample_photos())


def names(answer):
    return [match.path.name for match in answer.evidence]


def test_an_open_question(real, samples):
    answer = real.answer(samples, "What color is the motorcycle?")
    assert "red" in answer.text.lower()
    assert names(answer) == ["motorcycle_left.png"]


def test_llama_reads_the_tokens_when_the_photos_have_gone(real, tmp_path):
    files = [shutil.copy(photo, tmp_path) for photo in sample_photos() if photo.stem in ("chelsea", "motorcycle_left")]
    index = real.index(files, tmp_path / "index")
    for file in files:
        os.remove(file)
    assert "reader='compressed'" in real.answer(index, "What color is the motorcycle?").notes[0]
    replies = [real.answer(index.subset([row]), "What is this?", reader="compressed").text.lower() for row in (0, 1)]
    assert [("cat" in reply, "motorcycle" in reply) for reply in replies] == [(True, False), (False, True)]


def test_yes_and_no(real, samples):
    cat, horse = (real.answer(samples, f"Is there a {thing}?") for thing in ("cat", "horse"))
    assert (cat.text, names(cat), horse.text, names(horse)) == ("Yes.", ["chelsea.png"], "No.", [])
    assert cat.confidence > 0.9


def test_nothing_found(real, samples):
    answer = real.answer(samples, "What is the giraffe eating?")
    assert (answer.found, answer.evidence) == (False, [])


def test_a_labelled_needle_among_coco_photos(real, coco):
    labels = json.loads((coco / "annotations" / "instances_val2017.json").read_bytes())
    (zebra,) = [category["id"] for category in labels["categories"] if category["name"] == "zebra"]
    with_zebra = {box["image_id"] for box in labels["annotations"] if box["category_id"] == zebra}
    files = {image["id"]: coco / "val2017" / image["file_name"] for image in labels["images"] if image["id"] % 3 == 0}
    needle = files[min(with_zebra & files.keys())]
    haystack = [files[number] for number in sorted(files.keys() - with_zebra)[:9]]
    answer = real.answer([*haystack[:4], needle, *haystack[4:]], "Is there a zebra?")
    assert (answer.text, [(match.path, match.position) for match in answer.evidence]) == ("Yes.", [(needle, 4)])


def test_the_wheel_answers_outside_the_checkout_without_a_warning(real, tmp_path):
    root = Path(__file__).parents[1]
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, root], check=True)
    site = tmp_path / "site"
    install = ["install", "--no-deps", "--no-index", "--target", site, *tmp_path.glob("*.whl")]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    assert {child.name for child in site.iterdir() if child.suffix != ".dist-info"} == {
        "mirage",
        "haystacks",
        "mmred_env",
        "bin",
    }
    assert (site / "mirage" / "checkpoints" / "mirage-small" / "model.safetensors").is_file()

    (tmp_path / "photos").mkdir()
    for photo in sample_photos()[2:5]:
        shutil.copy(photo, tmp_path / "photos")
    result = subprocess.run(
        [site / "bin" / "mirage", "ask", "photos", "What is in the cup?", "--html", "page.html", "--quiet"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    reply, cited, reading = result.stdout.splitlines()
    assert ("coffee" in reply.lower(), 'Read as: Find "cup"' in reading) == (True, True)
    assert cited.split()[1] == os.path.join("photos", "coffee.png")
    assert "data:image/jpeg" in (tmp_path / "page.html").read_text()


def test_the_mmred_model_scans_frames():
    model = MirageModel.from_pretrained("mirage-small-mmred")
    for sample in mmred_env.published_test_set(lengths=[4], tasks=["DC"])[::150]:
        assert model.answer(list(sample.frames()), sample.question).text.rstrip(".") == str(sample.answer)


def test_the_encoder_agrees_with_transformers():
    name, photo = "google/siglip2-base-patch16-224", Image.open(sample_photos()[3]).convert("RGB")
    phrases = ["a red kite", "zürich's café, 2024!", "一只狗", "a <b> tag, 3.50$"]
    inputs = transformers.AutoProcessor.from_pretrained(name)(
        text=phrases, images=photo, padding="max_length", max_length=64, return_tensors="pt"
    )
    model = MirageModel.from_pretrained(dtype="float32", device="cpu")
    with torch.no_grad():
        stock = transformers.AutoModel.from_pretrained(name)(**inputs)
        torch.testing.assert_close(model.backbone.encoder.embed_text(phrases), stock.text_embeds, atol=1e-4, rtol=0)
        assert torch.cosine_similarity(model.encode(photo)[:, 0], stock.image_embeds) > 0.999


def test_a_colour_a_rare_word_a_name_and_a_box(real, samples):
    red, purple = real.answer(samples, ["Is there a red motorcycle?", "Is there a purple motorcycle?"])
    assert (red.value, purple.value) == (True, False)
    assert [real.answer(samples, f"Is there a {cat}?").value for cat in ("tabby cat", "lynx")] == [True, False]
    left, top, right, bottom = real.answer(samples, "Is there a spoon?").evidence[0].box  # at the right of the cup
    assert 0.5 < (left + right) / 2 < 0.8
    assert (right - left) * (bottom - top) < 0.3
    cat = next(path for path in samples.paths if path.stem == "chelsea")
    assert names(real.answer(samples, "Show me Biscuit", examples={"Biscuit": {cat: True}})) == ["chelsea.png"]


def test_rounding_does_not_turn_a_noun_into_a_name(real):
    words = "refrigerator", "toothbrush", "microwave", "priya", "zorblat"
    assert list(map(real.backbone.is_a_noun, words)) == [True, True, True, False, False]
