import copy
from pathlib import Path

import pytest
import torch

from mirage import MirageModel
from mirage.config import MirageConfig
from mirage.config.calibration import Blend, Verdict
from mirage.index.embedding import Embedder
from mirage.media import ocr
from tests import tiny
from tests.dictated import ask, reader_logits, readers  # noqa: F401

SHARED = Path(__file__).parents[2] / "shared"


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
