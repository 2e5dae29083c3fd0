import pytest

from tests import tiny
from tests.training import toy


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """Tiny pretrained models, an untrained MIRAGE of each architecture on them, and data in every format."""
    folder = tmp_path_factory.mktemp("world")
    tiny.save_encoder(folder / "siglip")
    tiny.save_encoder(folder / "clip", kind="clip")
    tiny.save_smolvlm(folder / "smolvlm")
    tiny.save_llama(folder / "llama")
    toy.save_models(folder)
    toy.save_data(folder)
    return folder
