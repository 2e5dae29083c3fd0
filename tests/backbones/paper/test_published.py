"""The published layout, against what the authors' code computes from a tiny model saved in it."""

import json
import re
import shutil

import pytest
import safetensors.torch
import torch
from PIL import Image
from torch.nn import functional

from mirage import MirageError, MirageModel

RETRIEVED = ["top1", "top3", "none_passes", "k_exceeds_n", "one_image"]


def close(ours, theirs, tolerance=1e-4):
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


def test_every_stage_of_an_image(published, golden, expected):
    steps = published.backbone.encoder.preprocessing
    pixels = torch.stack([steps.resize(steps.read(golden / "images" / name)) for name in expected["images"]])
    close(steps.normalise(pixels, like=torch.zeros(1)), expected["pixel_values"], 1e-5)
    close(features := published.backbone.encoder(pixels), expected["patch_features"])
    close(tokens := published.backbone.qformer(features), expected["qformer_output"])
    close(published.backbone.projector(tokens), expected["projected_tokens"])


@pytest.mark.parametrize("name", RETRIEVED)
def test_the_retriever(published, expected, name):
    case = expected["cases"][name]
    tokens = expected["qformer_output"][[expected["images"].index(image) for image in case["images"]]]
    close(published.backbone.embed([case["question"]])[0], expected[f"{name}.retriever_text"])
    close(
        published.backbone.score(tokens, published.backbone.embed(["a shorter text", case["question"]]))[:, 1],
        expected[f"{name}.retriever_logits"],
    )


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("name", [*RETRIEVED, "forced"])
def test_the_authors_answer(published, golden, expected, tmp_path, name, stored):
    case = expected["cases"][name]
    images = published.index([golden / "images" / image for image in case["images"]], tmp_path if stored else None)
    options = {"k": case["k"], "strategy": "retrieve"}
    if name == "forced":
        images, options = images.subset(case["selected"]), {"strategy": "all"}
    steps = []
    with published.backbone.load_llm().llama.register_forward_hook(
        lambda _, __, inputs, output: steps.append((inputs.get("inputs_embeds"), output.logits[0, -1])),
        with_kwargs=True,
    ):
        answer = published.answer(
            images, case["question"], reader="compressed", abstain=False, max_new_tokens=12, **options
        )
    close(steps[0][0][0], expected[f"{name}.inputs_embeds"])
    close(steps[0][1], expected[f"{name}.first_logits"])
    assert [int(logits.argmax()) for _, logits in steps][:12] == case["greedy_ids"]
    assert answer.text == case["text"]
    if name != "forced":
        scores = {position: case["retriever_probs"][position] for position in case["selected"]}
        assert {match.position: match.score for match in answer.evidence} == pytest.approx(scores, abs=1e-4)


def test_both_training_losses(published, expected):
    batch, reader = expected["train_batch"], published.backbone.load_llm()
    prompt, projected = reader.prompt, expected["projected_tokens"]
    samples = [([0, 1, 4], 1), ([2], 2)]  # each record's images, and the relevant one
    losses, logits = [], []
    for record, labels, ids, (rows, relevant) in zip(
        batch["records"], batch["labels"], batch["retriever_ids"], samples, strict=True
    ):
        texts = [turn["value"].replace("<image>", "").strip() for turn in record["conversations"]]
        pieces, targets = prompt.turn([prompt.image(projected[relevant])], texts[0]), []
        for number, reply in enumerate(texts[1::2]):
            pieces += [prompt.next_turn(texts[2 * number])] if number else []
            target = prompt.reply(reply) + prompt.end_of_reply
            scores = reader.llama(inputs_embeds=reader.embed([*pieces, target])).logits[0, -len(target) - 1 : -1]
            losses.append(functional.cross_entropy(scores, torch.tensor(target), reduction="none"))
            pieces, targets = [*pieces, target], targets + target
        assert targets == [label for label in labels if label != -100]
        # The authors train on text padded without a mask.
        query = published.backbone.retriever.query(reader.embed([ids])[0], 32)
        logits.append(published.backbone.score(expected["qformer_output"][rows], [query])[:, 0])
    close(torch.cat(logits), expected["train.retriever_logits"])
    relevance = torch.tensor([label for labels in batch["relevance"] for label in labels], dtype=torch.float)
    loss = functional.binary_cross_entropy_with_logits(torch.cat(logits), relevance, pos_weight=torch.tensor(5.0))
    assert loss.item() == pytest.approx(batch["retriever_loss"], abs=1e-4)
    assert torch.cat(losses).mean().item() == pytest.approx(batch["lm_loss"], abs=1e-4)


def test_by_default_it_reads_the_likely_images_or_abstains(published, golden, expected):
    for name, kept in (("top3", [5, 1]), ("none_passes", [])):
        case = expected["cases"][name]
        answer = published.answer(
            [golden / "images" / one for one in case["images"]], case["question"], max_new_tokens=1
        )
        assert ([match.position for match in answer.evidence], answer.found) == (kept, bool(kept))


def test_many_kept_images_never_push_the_question_out(published, golden):
    index = published.index(golden / "images").subset(list(range(6)) * 12)
    answer = published.answer(index, "What is the sign?", strategy="all", max_new_tokens=1)
    assert len(answer.evidence) == 62
    assert "fit in the reader's context" in answer.notes[0]


def test_a_thin_panorama_is_not_padded_to_gigabytes(published):
    assert published.backbone.encoder.preprocessing.read(Image.new("RGB", (200_000, 2))).width <= 8192


def altered(golden, folder, change):
    """A copy in one shard, after ``change`` has had its tensors."""
    shutil.copytree(
        golden / "checkpoint", folder, ignore=shutil.ignore_patterns("model*"), copy_function=shutil.copyfile
    )
    folder.chmod(0o755)
    tensors = {}
    for shard in (golden / "checkpoint").glob("*.safetensors"):
        tensors |= safetensors.torch.load_file(shard)
    safetensors.torch.save_file(change(tensors), folder / "model.safetensors")
    return MirageModel.from_pretrained(folder, encoder=golden / "clip-tiny", device="cpu")


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("model.retriever.text_projector.bias", None),
        ("model.qformer.query_tokens.weight.weight", None),
        ("model.layers.1.mlp.down_proj.weight", None),
        ("model.retriever.surprise", torch.zeros(1)),
        ("model.layers.0.surprise", torch.zeros(1)),
        ("model.mm_projector.2.bias", torch.zeros(3)),
    ],
)
def test_a_missing_or_unexpected_tensor_is_named(golden, tmp_path, name, tensor):
    with pytest.raises(MirageError, match=re.escape(name)):
        altered(
            golden, tmp_path / "copy", lambda all_: {k: v for k, v in (all_ | {name: tensor}).items() if v is not None}
        )


def test_the_unused_tensors_may_be_absent_and_it_saves_whole(published, golden, tmp_path):
    unused = ("model.vision_tower.", "model.retriever.encoder_layer.")
    model = altered(golden, tmp_path / "copy", lambda all_: {k: v for k, v in all_.items() if not k.startswith(unused)})
    model.save_pretrained(tmp_path / "saved")
    shutil.rmtree(tmp_path / "copy")
    assert json.loads((tmp_path / "saved" / "config.json").read_text())["architecture"] == "paper"
    index = published.index(golden / "images")
    ours, theirs = (
        one.answer(index, "What is the sign?", abstain=False, max_new_tokens=4)
        for one in (MirageModel.from_pretrained(tmp_path / "saved", device="cpu"), published)
    )
    assert ours == theirs
