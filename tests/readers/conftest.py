import pytest

from tests.readers.endpoints import serving


@pytest.fixture
def server():
    with serving() as server:
        yield server
