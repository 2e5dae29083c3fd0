import pytest

from tests.conftest import SHARED


@pytest.fixture(scope="session")
def golden():
    if not (SHARED / "golden" / "mmred").is_dir():
        pytest.skip("needs the authors' records in ../shared/golden/mmred")
    return SHARED / "golden" / "mmred"
