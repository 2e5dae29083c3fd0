import pytest

from mirage.planner import Planner
from tests.tiny_planner import save_planner


@pytest.fixture(scope="session")
def planner_folder(tmp_path_factory):
    return save_planner(tmp_path_factory.mktemp("planner"))


@pytest.fixture
def planner(planner_folder):
    return Planner.load(planner_folder)
