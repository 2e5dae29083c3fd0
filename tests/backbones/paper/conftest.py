import json

import pytest
import safetensors.torch

from mirage import MirageModel
from tests.conftest import SHARED


@pytest.fixture(scope="session")
def golden():
    if not (folder := SHARED / "golden" / "published-tiny").is_dir():
        pytest.skip("needs the outputs of the authors' code, which are not distributed with ours")
    return folder


@pytest.fixture(scope="session")
def published(golden):
    return MirageModel.from_pretrained(golden / "checkpoint", device="cpu")


@pytest.fixture(scope="session")
def expected(golden):
    return json.loads((golden / "expected.json").read_text()) | safetensors.torch.load_file(
        golden / "expected.safetensors"
    )
