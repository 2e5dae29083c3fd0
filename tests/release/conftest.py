"""What the releases stored and promised: 9d5c698, and in ``fixtures/2/``, 5e0637a.

They stand alone: ``pytest tests/release --confcutdir tests/release`` runs them without the other tests' conftest.
A failure means that a user's files or program would break, so mend the code, and leave ``fixtures/`` as it is.
"""

import json
import os
import shutil
import sys

import pytest
import torch

from mirage import MirageModel
from mirage.cli import main
from tests.release.pins import FIXTURES, Pins


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """Every test works in its own copy of the fixtures, and leaves the process as it found it."""
    shutil.copytree(FIXTURES, tmp_path / "here")
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setattr(sys, "argv", ["mirage"])
    monkeypatch.setattr(sys, "path", list(sys.path))
    environment = dict(os.environ)
    os.environ.pop("MIRAGE_NO_CACHE", None)
    os.environ["MIRAGE_CACHE_DIR"] = str(tmp_path / "cache")
    with torch.random.fork_rng(devices=[]):
        yield tmp_path / "here"
    os.environ.clear()
    os.environ.update(environment)
    shutil.rmtree(tmp_path / "here", ignore_errors=True)


@pytest.fixture(scope="session")
def release(pytestconfig):
    """The values that the release got. Only make_fixtures.py brings a recorder."""
    return pytestconfig.pluginmanager.get_plugin("recorder") or Pins()


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    folder = shutil.copytree(FIXTURES / "checkpoints" / "small", tmp_path_factory.mktemp("release") / "small")
    return MirageModel.from_pretrained(folder, device="cpu", dtype="float32")


@pytest.fixture
def command(capsys):
    """Runs a command line that must succeed, and gives what it printed: parsed, if it had ``--json``."""

    def run(line, *more):
        arguments = [*line.split(), *map(str, more)]
        capsys.readouterr()
        try:
            status = main(arguments)
        except SystemExit as stop:  # as after --help
            status = stop.code
        printed = capsys.readouterr()
        assert not status, printed.err
        return json.loads(printed.out) if "--json" in arguments else printed.out

    return run
