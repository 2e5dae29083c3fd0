"""``./run``, with a Python that only writes down what it is asked to install."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PYTHON = """#!/bin/sh
case "$1 $2" in
    "-m venv") mkdir -p "$3/bin"; cp "$0" "$3/bin/python"
        for tool in pip mirage pytest ruff; do printf '#!/bin/sh\\nprintf "<%%s>" "$@"' > "$3/bin/$tool"; done
        chmod +x "$3"/bin/* ;;
    "-m pip") echo "$5" >> "$LOG"; echo Collecting; exit "${PIP_STATUS:-0}" ;;
esac
"""


@pytest.fixture
def clone(tmp_path):
    (tmp_path / "a clone").mkdir()
    for name in ("run", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path / "a clone")
    (tmp_path / "python").write_text(PYTHON)
    (tmp_path / "python").chmod(0o755)
    return tmp_path / "a clone"


def run(clone, *command, **variables):
    """The finished process, and the extras of each install that it made."""
    log = clone.parent / "log"
    log.write_text("")
    settings = {"PATH": os.defpath, "PYTHON": str(clone.parent / "python"), "LOG": str(log), **variables}
    done = subprocess.run([clone / "run", *command], env=settings, capture_output=True, text=True)
    return done, [line.removeprefix(str(clone)).strip("[]") for line in log.read_text().splitlines()]


@pytest.mark.parametrize(
    ("command", "extras"),
    [
        ("", ""),
        ("mirage --help", ""),
        ("mirage demo", ""),
        ("mirage demo --quantize 4bit", "quantize"),
        ("mirage ask photos Why?", "all"),
        ("mirage serve photos", "all,serve"),
        ("mirage index photos --out index --ray", "all,ray"),
        ("mirage train --config lora.yaml", "all,quantize"),
        ("mirage bench", "all,bench,quantize"),
        ("python mine.py", "all,serve"),
        ("python train/mmred/grpo.py --config grpo.yaml", "all,serve,grpo"),
        ("python -m pytest", "dev"),
        ("pytest", "dev"),
        ("ruff check", "dev"),
    ],
)
def test_a_command_installs_what_it_needs_once(clone, command, extras):
    done, installs = run(clone, *command.split())
    assert (done.returncode, installs) == (0, [extras])
    known = tomllib.loads((clone / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(filter(None, extras.split(","))) <= known.keys()
    assert run(clone, *command.split())[1] == run(clone, "mirage", "demo")[1] == []


def test_the_developers_install_serves_every_command_until_the_requirements_change(clone):
    extras = tomllib.loads((clone / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert extras["dev"][0] == "mirage-rag[all,bench,grpo,mcp,quantize,ray,serve]"
    assert run(clone, "mirage", "demo")[1] + run(clone, "pytest")[1] == ["", "dev"]
    assert run(clone, "mirage", "serve", "--quantize=4bit")[1] == []
    with (clone / "pyproject.toml").open("a") as file:
        file.write("# changed\n")
    assert run(clone, "mirage", "demo")[1] + run(clone, "pytest")[1] == ["", "dev"]


def test_a_failed_install_is_tried_again_and_the_output_is_the_commands_alone(clone):
    failed, _ = run(clone, "mirage", "ask", "my photos", PIP_STATUS="1")
    assert (failed.returncode, failed.stdout) == (1, "")
    done, installs = run(clone, "mirage", "ask", "my photos")
    assert (done.stdout, installs) == ("<ask><my photos>", ["all"])


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="only there does torch bring CUDA")
@pytest.mark.parametrize("index", ["", "https://download.pytorch.org/whl/cpu"])
def test_the_first_install_says_how_to_do_without_cuda(clone, index):
    done, _ = run(clone, "mirage", "demo", PIP_EXTRA_INDEX_URL=index)
    assert (f"whl/cpu {clone}/run mirage demo" in done.stderr) == (not index)
