import pytest

from mirage.planner import Planner


@pytest.fixture
def planner(planner_folder):
    return Planner.load(planner_folder)
