"""Whole paths on a GPU: on the stand-in, and on CUDA where there is one."""

import pytest
import torch

from mirage import MirageModel
from mirage.media.samples import sample_photos
from mirage.runtime import devices
from tests import tiny
from tests.stand_in import DEVICE

QUESTION = "What is the red cat doing?"


@pytest.fixture
def gpu(device, tiny_folder):
    return MirageModel.from_pretrained(tiny_folder, device=device)


def test_the_stand_in_fails_what_a_gpu_would(stand_in):
    there, here = torch.ones(3, device=DEVICE), torch.ones(3)
    for fault in (lambda: there + here, lambda: there[1:].double(), there.numpy, lambda: here[there.long()]):
        with pytest.raises((RuntimeError, TypeError)):
            fault()
    layer = torch.nn.Linear(3, 1)
    with pytest.raises(RuntimeError, match="both"):
        layer(there)
    layer.to(DEVICE)(there).sum().backward()
    assert (layer.weight.grad.device, there.cpu().device.type) == (DEVICE, "cpu")
    assert [float(one) for one in there] == [1, 1, 1]
    assert stand_in.waits == {"elsewhere": 4}


def test_every_kind_of_question_gets_the_cpus_answer(model, gpu, photos, tmp_path):
    index, exact = gpu.index(photos, tmp_path / "index"), model.index(photos)
    for query in ("cat", photos / "2.png"):
        ours, theirs = (sorted(one.search(index, query), key=lambda match: match.position) for one in (gpu, model))
        assert [one.score for one in ours] == pytest.approx([one.score for one in theirs], abs=0.05)
    for question in ("Is there a dog?", "For the image with a truck, is there a dog?", "Is the cat red?"):
        ours, theirs = (one.answer(of, question, second_look=True) for one, of in ((gpu, index), (model, exact)))
        assert ours.confidence == pytest.approx(theirs.confidence, abs=0.1)
    assert gpu.answer(index, "How many photos show a dog?").text[0].isdigit()
    assert gpu.answer(index, QUESTION, abstain=False, max_new_tokens=3).evidence
    assert {parameter.device.type for parameter in gpu.parameters()} == {gpu.backbone.device.type} != {"cpu"}


def test_a_transformers_model_reads_there(device, tiny_folder, photos, tmp_path):
    vlm_folder = tiny.save_vlm(tmp_path / "vlm")
    ours, theirs = (
        MirageModel.from_pretrained(tiny_folder, device=place, vlm=vlm_folder, dtype="float32").answer(
            photos / "0.png", QUESTION, choices=["red", "blue"]
        )
        for place in (device, "cpu")
    )
    assert (ours.text, ours.confidence) == (theirs.text, pytest.approx(theirs.confidence, abs=0.02))


@pytest.mark.parametrize(
    ("ask", "most"),
    [
        (lambda model, index: model.search(index, "a new phrase"), 10),
        (lambda model, index: model.answer(index, "How many photos show a dog?"), 19),
        (
            lambda model, index: model.answer(index, "For the image with a truck, is there a dog?"),
            20,
        ),  # with a reader's
    ],
    ids=["search", "count", "yes or no"],
)
def test_a_request_waits_for_the_device_a_few_times_however_many_chunks(stand_in, tiny_folder, monkeypatch, ask, most):
    monkeypatch.setattr(devices, "_GPU_CHUNK", 2)
    model = MirageModel.from_pretrained(tiny_folder, device=DEVICE)
    index = model.index([tiny.picture(seed) for seed in range(60)])
    ask(model, index)
    stand_in.waits.clear()
    ask(model, index)
    assert stand_in.waits.total() <= most, stand_in.waits


def test_indexing_waits_once_a_batch_and_a_reply_once_a_token(stand_in, tiny_folder, monkeypatch):
    monkeypatch.setitem(devices._BATCH_SIZES, "mps", 4)
    model, totals = MirageModel.from_pretrained(tiny_folder, device=DEVICE), []
    model.backbone.load_llm().stop_ids = []
    for batches, tokens in ((1, 1), (1, 1), (11, 21)):
        stand_in.waits.clear()
        index = model.index([tiny.picture(seed) for seed in range(4 * batches)])
        model.answer(index.subset([0]), QUESTION, max_new_tokens=tokens)
        totals.append(stand_in.waits.total())
    assert totals[2] - totals[1] == 10 + 20


def test_a_training_step_waits_no_more_for_more_questions(stand_in, tiny_folder):
    model, totals = MirageModel.from_pretrained(tiny_folder, device=DEVICE).train(), []
    optimizer = torch.optim.AdamW([one for one in model.parameters() if one.requires_grad])
    for count in (1, 1, 5):
        stand_in.waits.clear()
        images, things = [[tiny.picture(0), tiny.picture(1)]] * count, [f"thing {n}" for n in range(count)]
        model(images, [QUESTION] * count, ["red"] * count, [[1, 0]] * count, find=things).loss.backward()
        totals.append(stand_in.waits.total())
        optimizer.step()
    assert totals[1] == totals[2]


def test_a_change_to_the_weights_is_still_noticed(gpu, photos):
    before = gpu.search(photos, "cat", cache=False)
    for parameter in gpu.backbone.encoder.text.parameters():
        parameter.data.mul_(-1.5)
    assert gpu.search(photos, "cat", cache=False) != before
    fingerprint = gpu.backbone.fingerprint
    gpu.backbone.qformer.query_offsets.data[1, 1] += 1
    assert gpu.backbone.fingerprint != fingerprint


@pytest.mark.real
def test_the_default_model_with_its_packed_tokens_crops_and_lexicon(stand_in):
    model = MirageModel.from_pretrained(device=DEVICE, dtype="float32")  # half precision is slow on a CPU
    index = model.index([photo for photo in sample_photos() if photo.stem in ("chelsea", "coffee", "astronaut")])
    assert model.search(index, "a cat")[0].path.stem == model.search(index, index.paths[1])[0].path.stem == "chelsea"
    assert model.answer(index, "In the photo with the cup, is there a spoon?").text.startswith("Yes")
    assert "cat" in model.answer(index.subset([1]), "What animal is this?", reader="compressed").text.lower()
    stand_in.waits.clear()
    model.answer(index, "Is there a fork?")
    assert stand_in.waits.total() <= 30, stand_in.waits  # three for each crop
