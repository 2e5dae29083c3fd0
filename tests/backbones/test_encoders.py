"""Each encoder and its Q-Former, against the library's own forward pass."""

import json

import open_clip
import pytest
import safetensors.torch
import torch
import transformers
from PIL import Image
from torch.nn.functional import normalize

from mirage import MirageError, MirageModel
from mirage.backbones.small.backbone import SmallBackbone
from mirage.backbones.small.qformer import QFormer
from mirage.backbones.small.retriever import Retriever
from tests import tiny

GRIDS = (1, 1, 1, 2, 5)
IMAGES = [tiny.picture(seed) for seed in range(3)]
TIMM_SIGLIP = {"timm_model_name": "test_vit3", "timm_pool": "map", "timm_proj": "none", "image_size": 160}


def tokens_of(encoder, images=IMAGES):
    return QFormer(encoder, GRIDS)(encoder(torch.stack([encoder.preprocessing.resize(image) for image in images])))


def save_open_clip(folder, vision, width):
    text = {"context_length": 16, "width": 16, "heads": 2, "layers": 1}
    config = {"embed_dim": width, "vision_cfg": vision, "text_cfg": text}
    settings = {"model_cfg": config, "preprocess_cfg": {"resize_mode": "squash"}}
    (folder / "open_clip_config.json").write_text(json.dumps(settings))
    model, _, transform = open_clip.create_model_and_transforms(f"local-dir:{folder}")
    safetensors.torch.save_file(tiny.shaken(model, 0, 0.05).state_dict(), folder / "open_clip_model.safetensors")
    return model, transform


@pytest.mark.parametrize("kind", ["siglip", "clip"])
def test_transformers_whole_image_token_and_text_are_the_models_own(tmp_path, kind):
    reference = tiny.save_encoder(tmp_path, kind)
    processor = transformers.SiglipImageProcessorPil(size={"height": 40, "width": 40}, **tiny.IMAGE_SETTINGS)
    ids = tiny.tokenizer(ends_text=True)(["a red cat"], padding="max_length", max_length=32, return_tensors="pt")
    expected = reference(input_ids=ids.input_ids, **processor(IMAGES, return_tensors="pt"))
    encoder = SmallBackbone.load_encoder(str(tmp_path))
    tokens = tokens_of(encoder)
    assert tokens.shape[:2] == (3, 32)
    torch.testing.assert_close(tokens[:, 0], expected.image_embeds)
    torch.testing.assert_close(encoder.embed_text(["A Red  Cat"]), expected.text_embeds)


@pytest.mark.parametrize(
    ("vision", "width"),
    [({"image_size": 40, "patch_size": 4, "width": 32, "head_width": 8, "layers": 3}, 24), (TIMM_SIGLIP, 96)],
    ids=["clip", "siglip"],
)
def test_open_clip_whole_image_token_and_text_are_the_models_own(tmp_path, vision, width):
    reference, transform = save_open_clip(tmp_path, vision, width)
    encoder = SmallBackbone.load_encoder(f"open_clip:{tmp_path}")
    expected = reference.encode_image(torch.stack([transform(image) for image in IMAGES]), normalize=True)
    torch.testing.assert_close(tokens_of(encoder)[:, 0], expected)
    expected = reference.encode_text(open_clip.tokenize(["a red cat"], 16), normalize=True)
    torch.testing.assert_close(encoder.embed_text(["a red cat"]), expected)

    encoder.embed_text(["cat " * 14])  # with its two markers, exactly the window
    with pytest.raises(MirageError, match="limit of 16"):
        encoder.embed_text(["cat " * 15])
    for control in ("<end_of_text> cat", "&lt;end_of_text&gt; cat"):
        assert (encoder.token_ids(control) == encoder.tokenizer.eot_token_id).sum() == 1


def test_a_model_on_open_clip_saves_and_loads(tmp_path, tiny_folder, photos):
    (tmp_path / "clip").mkdir()
    save_open_clip(tmp_path / "clip", {"image_size": 40, "patch_size": 8, "width": 64, "layers": 2}, 24)
    model = MirageModel.from_pretrained(tiny_folder, encoder=tmp_path / "clip", device="cpu")
    assert "not calibrated" in model.answer(photos, "What is the cat doing?").notes[0]
    model.save_pretrained(tmp_path / "saved")
    again = MirageModel.from_pretrained(tmp_path / "saved", device="cpu")
    assert again.search(photos, "cat") == model.search(photos, "cat")


def test_unsuitable_encoders_are_named(tmp_path, tiny_folder):
    with pytest.raises(MirageError, match="'idefics3' model"):
        SmallBackbone.load_encoder(str(tiny_folder / "llm"))
    with pytest.raises(MirageError, match=r"Its tags are: .*laion2b"):
        SmallBackbone.load_encoder("open_clip:ViT-B-32:nonsense")
    save_open_clip(tmp_path, {"image_size": 40, "patch_size": 8, "width": 64, "layers": 2, "pool_type": "avg"}, 24)
    with pytest.raises(MirageError, match="no pooling head"):
        SmallBackbone.load_encoder(str(tmp_path))


def test_a_missing_tensor_is_an_error_not_a_random_layer(tmp_path):
    tiny.save_encoder(tmp_path)
    weights = safetensors.torch.load((tmp_path / "model.safetensors").read_bytes())
    del weights["vision_model.head.probe"]
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(MirageError, match=r"head\.probe"):
        SmallBackbone.load_encoder(str(tmp_path))


def test_text_is_read_whole_as_words_or_refused(model):
    assert model.backbone.encoder.token_ids("<image><end_of_utterance>").tolist().count(2) == 1
    assert 3 not in model.backbone.encoder.token_ids("<image>")
    with pytest.raises(MirageError, match="limit of 32"):
        model.backbone.encoder.embed_text(["zebra " * 32])


def test_a_region_token_follows_its_own_patches(model):
    features = torch.randn(1, 100, tiny.WIDTH, generator=torch.Generator().manual_seed(0))
    changed = features.clone()
    changed.view(10, 10, -1)[:2, 8:] *= -1  # the top right cell of the 5 x 5 grid
    movement = (model.backbone.qformer(features) - model.backbone.qformer(changed)).norm(dim=-1)[0]
    assert movement[3:7].argmax() == 1
    assert movement[7:].argmax() == 4


def test_nothing_is_cropped_from_a_strip(model):
    strip = Image.new("RGB", (8000, 200))
    strip.paste("red", (7800, 0, 8000, 200))
    assert model.backbone.encoder.preprocessing.resize(strip)[:, -1, 0].min() > 200


def test_the_retriever_goes_by_the_best_token_once_the_centre_is_removed():
    retriever, axes = Retriever(3), torch.eye(3)
    retriever.text_centre.copy_(9 * axes[2])
    tokens = torch.stack([axes[[0, 1, 1]], normalize(axes[[0, 0, 0]] + axes[1], dim=-1), axes[[2, 2, 2]]])
    similarity = (retriever(tokens, (axes[0] + 9 * axes[2])[None])[:, 0] - retriever.bias) / retriever.scale
    assert similarity.tolist() == pytest.approx([1, 0.5**0.5, 0], abs=0.01)
