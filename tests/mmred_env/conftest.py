import pytest

from tests.conftest import SHARED


@pytest.fixture(scope="session")
def golden():
    if not (SHARED / "golden" / "mmred").is_dir():
        pytest.skip("needs the records of the authors' generator, which are not distributed with our code")
    return SHARED / "golden" / "mmred"
