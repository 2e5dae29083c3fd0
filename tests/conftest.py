import copy
from functools import cache
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from mirage import MirageModel
from mirage.config import MirageConfig
from mirage.config.calibration import Blend, Verdict
from mirage.index.embedding import Embedder
from mirage.media import ocr
from tests import tiny
from tests.dictated import ask, reader_logits, readers, said  # noqa: F401
from tests.stand_in import DEVICE, StandIn

SHARED = Path(__file__).parents[2] / "shared"
CUDA = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("MIRAGE_CACHE_DIR", str(folder))
    monkeypatch.setenv("MIRAGE_QUIET", "0")  # set, so that what --quiet writes is undone
    monkeypatch.delenv("MIRAGE_NO_CACHE", raising=False)
    return folder


@pytest.fixture(autouse=True)
def seeded():
    """So that what a test draws does not depend on which tests ran before it."""
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def no_ocr(request, monkeypatch):
    """To a random model, every other picture looks like text. Tests that are about text ask for ``with_ocr``."""
    if "with_ocr" not in request.fixturenames:
        monkeypatch.setattr(ocr, "installed", lambda: False)


@pytest.fixture
def with_ocr():
    pass


@pytest.fixture
def stand_in(monkeypatch):
    """This machine seems to have one GPU, and it is the stand-in."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", cache(lambda: True))  # torch's compiler unwraps it
    for package in ("fabric", "pytorch"):
        monkeypatch.setattr(f"lightning.{package}.accelerators.mps.MPSAccelerator.is_available", lambda *_: True)
    monkeypatch.setattr(torch, "Event", lambda **_: Mock())  # its work is always done already
    with StandIn() as mode:
        yield mode


@pytest.fixture(params=["stand-in", pytest.param("cuda", marks=CUDA)])
def device(request):
    if request.param == "cuda":
        return torch.device("cuda")
    request.getfixturevalue("stand_in")
    return DEVICE


@pytest.fixture(scope="session")
def coco():
    if not (SHARED / "data" / "coco").is_dir():
        pytest.skip("needs the COCO subset, which is not distributed with the code")
    return SHARED / "data" / "coco"


@pytest.fixture(scope="session")
def planner_folder(tmp_path_factory):
    from tests.tiny_planner import save_planner  # imports Lightning, which most tests can do without

    return save_planner(tmp_path_factory.mktemp("planner"))


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory, planner_folder):
    """A whole saved model, made the way a user would make one from their own encoder and Llama."""
    folder = tmp_path_factory.mktemp("tiny")
    tiny.save_encoder(folder / "siglip")
    tiny.save_smolvlm(folder / "smolvlm")
    parts = {"encoder": folder / "siglip", "llm": folder / "smolvlm", "planner": planner_folder}
    model = MirageModel.from_pretrained(**parts, device="cpu")
    with torch.no_grad():  # spreads a random model's scores over 0 to 1
        model.backbone.retriever.scale.fill_(5)
        model.backbone.retriever.bias.fill_(0)
    kept = {name: getattr(model.config, name) for name in ("encoder", "llm", "llm_width", "encoder_fingerprint")}
    model.config = MirageConfig(**kept, calibrated=True, verdict=Verdict(look=Blend()))  # nothing as it was fitted
    model.save_pretrained(folder / "model")
    return folder / "model"


@pytest.fixture(scope="session")
def loaded(tiny_folder):
    model = MirageModel.from_pretrained(tiny_folder, device="cpu")
    model.backbone.load_llm()
    model.pipeline.parse("Why?")
    return model


@pytest.fixture
def model(loaded):
    return copy.deepcopy(loaded)


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for number in range(6):
        tiny.picture(number).save(folder / f"{number}.png")
    return folder


@pytest.fixture
def encoded(monkeypatch):
    """Grows by one item for every image that goes through an encoder."""
    seen, real = [], Embedder.tokens

    def counting(self, pixels):
        seen.extend(range(len(pixels)))
        return real(self, pixels)

    monkeypatch.setattr(Embedder, "tokens", counting)
    return seen
