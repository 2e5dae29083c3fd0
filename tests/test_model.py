import gc
import json
import shutil
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from mirage import MirageError, MirageModel
from mirage.config.calibration import Blend, Verdict
from mirage.index.embedding import Embedder
from mirage.model import save
from mirage.runtime import devices, hub
from mirage.training.planner.mmred_plans import VOCABULARY
from tests import tiny
from tests.conftest import CUDA

QUESTION = "What is the red cat doing?"


def scores(matches):
    return [match.score for match in sorted(matches, key=lambda match: match.position)]


def reusing_one_buffer(files):
    buffer = np.zeros((36, 48, 3), np.uint8)
    for file in files:
        buffer[:] = Image.open(file)
        yield buffer


def closing_each(files):
    for file in files:
        with Image.open(file) as image:
            yield image


FORMS = {
    "paths": list,
    "strings": lambda files: tuple(map(str, files)),
    "generator of paths": iter,
    "PIL": lambda files: [Image.open(file).copy() for file in files],
    "arrays": lambda files: [np.asarray(Image.open(file)) for file in files],
    "one stacked array": lambda files: np.stack([Image.open(file) for file in files]),
    "float tensors": lambda files: [
        torch.tensor(np.asarray(Image.open(file))).permute(2, 0, 1) / 255 for file in files
    ],
    "one batch of bytes": lambda files: torch.tensor(np.stack([Image.open(file) for file in files])).permute(
        0, 3, 1, 2
    ),
    "float arrays": lambda files: [np.asarray(Image.open(file)) / 255 for file in files],
    "an array of paths": lambda files: np.array(list(map(str, files))),
    "one reused buffer": reusing_one_buffer,
    "closed after use": closing_each,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_input_gives_the_folders_answer(model, photos, form):
    expected = model.answer(photos, QUESTION, max_new_tokens=6)
    answer = model.answer(FORMS[form](sorted(photos.iterdir())), QUESTION, max_new_tokens=6)
    assert answer.text == expected.text
    assert [(m.position, m.score) for m in answer.evidence] == [(m.position, m.score) for m in expected.evidence]
    assert answer.to_html().count("data:image/jpeg") == len(expected.evidence) > 0


def test_one_image_alone(model, photos):
    file = photos / "2.png"
    answers = [
        model.answer(one, QUESTION, max_new_tokens=6) for one in (file, tiny.picture(2), np.array(tiny.picture(2)))
    ]
    assert len({answer.text for answer in answers}) == 1
    assert [answer.evidence[0].path for answer in answers] == [file, None, None]


@pytest.mark.parametrize("batch", [1, 3, 64])
def test_a_score_depends_on_neither_batch_nor_place(model, monkeypatch, batch):
    images = [tiny.picture(seed) for seed in range(40)]
    alone = [model.search(image, "cat")[0].score for image in images[:8]]
    monkeypatch.setitem(devices._BATCH_SIZES, "cpu", batch)
    assert scores(model.search(images[::-1], "cat", k=40))[::-1][:8] == pytest.approx(alone, abs=2e-4)
    assert np.ptp(alone) > 0.02


@pytest.mark.parametrize("cache", [True, False])
def test_a_bad_file_takes_no_neighbour_with_it(model, photos, cache):
    expected = {match.path: match.score for match in model.search(photos, "cat", cache=False)}
    (photos / "0a.png").touch()
    (photos / "2a.png").write_bytes((photos / "2.png").read_bytes()[:80])
    (photos / "4a.png").symlink_to("nowhere")
    matches = model.search(photos, "cat", cache=cache)
    assert {match.path: match.score for match in matches} == pytest.approx(expected, abs=2e-4)
    assert sorted(match.position for match in matches) == [0, 2, 3, 5, 6, 8]
    answer = model.answer(photos, QUESTION, max_new_tokens=1, cache=cache)
    assert ([file.path.name for file in answer.skipped], answer.considered) == (["0a.png", "2a.png", "4a.png"], 6)


def test_a_generators_pixels_are_not_kept_in_memory(model):
    alive, most = weakref.WeakValueDictionary(), []

    def images():
        for seed in range(60):
            alive[seed] = image = tiny.picture(seed)
            most.append(len(alive))
            yield image

    index = model.index(images())
    spilled = index.original(0)
    assert (len(index), max(most)) == (60, 2)
    del index
    gc.collect()
    with pytest.raises(FileNotFoundError):
        Image.open(spilled)


def test_search_by_example_and_k(model, photos):
    for example in (photos / "3.png", tiny.picture(3, (96, 72))):
        first, second = model.search(photos, example, k=2)
        assert first.path == photos / "3.png"
        assert first.score == pytest.approx(1, abs=0.01)
        assert first.score > second.score
    for mistake, message in ((photos, "one image"), (str(photos / "3.png"), "pass a Path")):
        with pytest.raises(MirageError, match=message):
            model.search(photos, mistake)


def test_nothing_readable_is_an_error_that_names_the_files(model, tmp_path):
    (tmp_path / "a.jpg").touch()
    (tmp_path / "b.txt").touch()
    with pytest.raises(ValueError, match=r"(?s)No readable image.*a\.jpg: empty.*1 other"):
        model.answer(tmp_path, QUESTION)
    for nothing in ([], iter([])):
        with pytest.raises(ValueError, match="No readable image"):
            model.answer(nothing, QUESTION)


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA"), RuntimeError("MPS backend out of memory")])
def test_running_out_of_memory_halves_the_batch(model, monkeypatch, error):
    images = [tiny.picture(seed) for seed in range(20)]
    expected, sizes, real = scores(model.search(images, "cat", k=20)), [], Embedder.tokens

    def small_device(self, pixels):
        sizes.append(len(pixels))
        if len(pixels) > 5:
            raise error
        return real(self, pixels)

    monkeypatch.setitem(devices._BATCH_SIZES, "cpu", 16)
    monkeypatch.setattr("mirage.index.embedding.side_by_side", map)  # a GPU takes its batches in turn
    monkeypatch.setattr(Embedder, "tokens", small_device)
    assert scores(model.search(images, "cat", k=20)) == pytest.approx(expected, abs=2e-4)
    assert sizes == [16, 8, 4, 4, 4, 4, 4]


@pytest.mark.parametrize(
    ("cuda", "bf16", "mps", "choice"),
    [
        (True, True, True, ("cuda", torch.bfloat16)),
        (True, False, False, ("cuda", torch.float16)),
        (False, False, True, ("mps", torch.float16)),
        (False, False, False, ("cpu", torch.float32)),
    ],
)
def test_device_and_precision_are_chosen(monkeypatch, cuda, bf16, mps, choice):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: bf16)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    device = devices.choose_device(None)
    assert (device.type, devices.choose_dtype(None, device)) == choice


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=CUDA)])
def test_half_precision_answers_and_shares_an_index(model, tiny_folder, photos, tmp_path, device):
    half = MirageModel.from_pretrained(tiny_folder, device=device, dtype="bfloat16")
    index = half.index(photos, tmp_path / "index")
    assert scores(model.search(index, "cat")) == pytest.approx(scores(model.search(photos, "cat")), abs=0.05)
    assert half.answer(index, "Is the cat red?").text.startswith(("Yes.", "No."))


def test_a_saved_model_is_whole_and_can_move(model, photos, tmp_path, monkeypatch):
    verdict = Verdict(bias=0.5, look=Blend(1, 2, 3))
    model.config = replace(model.config, compressed_trained=True, vocabulary=VOCABULARY, verdict=verdict)
    tiny.shaken(model.backbone.retriever, 1)
    model.backbone.qformer.query_offsets.data += 0.3
    for _ in range(2):
        model.save_pretrained(tmp_path / "saved")
    monkeypatch.delattr(hub, "huggingface_hub")  # so nothing can be fetched, even from its cache
    again = MirageModel.from_pretrained(shutil.move(tmp_path / "saved", tmp_path / "moved"), device="cpu")
    again.save_pretrained(tmp_path / "moved")
    assert again.config.encoder == str(tmp_path / "moved" / "encoder")
    assert again.pipeline.planner.loaded.encoder_folder == tmp_path / "moved" / "planner" / "encoder"
    assert replace(again.config, encoder="", llm="") == replace(model.config, encoder="", llm="")
    assert again.backbone.llm is None
    for question in (QUESTION, "For the image with a truck, is there a dog?", "In which room was Mary at step 3?"):
        answer = again.answer(photos, question, max_new_tokens=6)
        assert model.answer(photos, question, max_new_tokens=6) == replace(
            answer, confidence=pytest.approx(answer.confidence)
        )
    assert answer.text in VOCABULARY["room"].values


def test_the_planners_text_encoder_can_be_a_local_copy(tiny_folder, photos, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    copy = shutil.move(folder / "planner" / "encoder", tmp_path / "copy")
    model = MirageModel.from_pretrained(folder, device="cpu")
    with pytest.raises(MirageError, match="planner"):
        model.save_pretrained(tmp_path / "saved")
    assert not (tmp_path / "saved").exists()
    model = MirageModel.from_pretrained(folder, device="cpu", planner=copy)
    assert model.answer(photos, "How many photos are there?").text == "6"


def test_saving_only_what_was_trained_names_the_planners_text_encoder(model, tmp_path):
    save(model, tmp_path / "saved", whole=False)
    assert not list((tmp_path / "saved").rglob("encoder"))
    assert MirageModel.from_pretrained(tmp_path / "saved", device="cpu").pipeline.parse(QUESTION).subject == "red cat"


def test_training_cannot_reach_the_first_token(model, photos):
    before = model.index(photos).tokens(0)
    for tensor in model.backbone.own_tensors().values():
        tensor += torch.randn(tensor.shape, generator=torch.Generator().manual_seed(0))
    after = model.index(photos).tokens(0)
    assert (before == after).all(dim=1).tolist() == [True] + [False] * 31


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"max_keep": 2}, "Did you mean 'max_kept'"),
        ({"max_kept": "many"}, "must be of type int"),
        ({"format_version": 4}, "Upgrade"),
        ({"model_type": "siglip"}, "goes in `encoder`"),
        ({"grids": [1, 2]}, "qformer.query_offsets"),
        ({"compressed_trained": True}, "projector.* is missing"),
        ({"encoder_fingerprint": "other"}, "no longer has the weights"),
    ],
)
def test_a_checkpoint_that_does_not_fit_says_why(tiny_folder, tmp_path, change, message):
    config = shutil.copytree(tiny_folder, tmp_path / "copy") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change), encoding="utf-8-sig", newline="\r\n")
    with pytest.raises(MirageError, match=message):
        MirageModel.from_pretrained(config.parent)


@pytest.mark.parametrize(
    "options", [{"device": "tpu"}, {"device": "cuda:99"}, {"dtype": "int3"}, {"name": "/no/where"}]
)
def test_bad_loading_options_echo_the_value(options):
    with pytest.raises(MirageError, match=next(iter(options.values()))):
        MirageModel.from_pretrained(**options)
