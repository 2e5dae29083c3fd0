"""The libraries that we stand on fetch no code and report to no one, though left to themselves they would."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import transformers

from mirage import MirageError
from mirage.runtime import hub

ROOT = Path(__file__).parents[2]


def run(script, *arguments, **variables):
    unset = ("CI", "USE_HUB_KERNELS", "ORT_DISABLE_TELEMETRY")
    environment = {name: value for name, value in os.environ.items() if name not in unset} | variables
    done = subprocess.run([sys.executable, "-c", script, *arguments], env=environment, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout


def test_no_model_is_given_kernels_from_the_hub(tiny_folder, monkeypatch):
    monkeypatch.setenv("USE_HUB_KERNELS", "YES")
    asked = []
    monkeypatch.setattr(transformers.PreTrainedModel, "set_use_kernels", lambda _, use, *__, **___: asked.append(use))
    hub.load_weights(transformers.AutoModelForImageTextToText, tiny_folder / "llm")
    assert asked == [False]


def test_a_config_that_names_a_kernel_is_refused(tiny_folder, tmp_path, monkeypatch):
    fetched, folder = [], shutil.copytree(tiny_folder / "llm", tmp_path / "llm")
    monkeypatch.setattr("transformers.integrations.hub_kernels.get_kernel_hub", lambda name, **_: fetched.append(name))
    config = json.loads((folder / "config.json").read_text()) | {"attn_implementation": "kernels-community/made-up"}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(MirageError, match=r"code from the Hub|`kernels` is either not installed"), hub.loading(folder):
        hub.load_weights(transformers.AutoModelForImageTextToText, folder)
    assert not fetched


def test_adding_a_lora_lets_bitsandbytes_fetch_nothing(tiny_folder):
    """It would only on a processor with AVX-512 BF16."""
    script = """
import sys, kernels, transformers
from mirage.backbones.llm import lora
from mirage.config import Lora
kernels.get_kernel = lambda name, **_: print(name)
lora.attach(transformers.AutoModelForImageTextToText.from_pretrained(sys.argv[1], use_kernels=False), Lora(rank=2))
assert "bitsandbytes" in sys.modules and sys.modules["kernels"] is kernels
"""
    assert run(script, tiny_folder / "llm") == ""


def test_ocr_starts_no_telemetry(tmp_path):
    """ONNX Runtime's first step toward it is to store an id for the machine."""
    script = "from mirage.media import ocr; from PIL import Image; ocr.read_text(Image.new('RGB', (64, 64)), 1)"
    run(script, HOME=str(tmp_path), XDG_CACHE_HOME=str(tmp_path))
    assert not list(tmp_path.rglob("*onnxruntime*"))


def test_nothing_tells_users_to_install_a_name_from_pypi():
    files = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("mirage/**/*.py"), *ROOT.glob("train/**/*.*")]
    assert not [file for file in files if file.suffix != ".pyc" and "mirage-rag[" in file.read_text()]
    assert "flash" not in (ROOT / "pyproject.toml").read_text()  # it needs torch to build, so no extra can install it
