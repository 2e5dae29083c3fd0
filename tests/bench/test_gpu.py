import re
from pathlib import Path

import pytest
import torch

from mirage.bench import gpu
from mirage.bench.photos import write_jpegs
from mirage.bench.random_model import TOY, random_model
from mirage.cli import main
from mirage.index import embedding
from tests.conftest import CUDA

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=CUDA)])
def test_every_file_is_encoded_and_asked_about(place, encoded, monkeypatch, tmp_path):
    monkeypatch.setattr(embedding, "_OUTRUN_DECODING", (place,))
    monkeypatch.setattr(gpu, "_FULL_BATCHES", 5)
    stored = []

    def build(quantize):
        model = random_model(TOY, torch.device(place), torch.bfloat16, quantize)
        stored.append(model.backbone.llm.llama.model.layers[1].mlp.up_proj.weight.dtype)
        return model

    results = list(gpu.measure(build, [None, "4bit", "8bit"], write_jpegs(tmp_path, 13), [2, 13], tmp_path))
    assert [result.images for result in results] == [2, 13] * 3
    assert len(encoded) == (3 + 2 + 13) + 2 * (3 + 2 + 5)  # each time the warm-up, then both indexes
    assert (results[0].peak_gb is None) == (place == "cpu")
    assert stored == [torch.bfloat16, torch.uint8, torch.int8]


def test_the_command_prints_the_table_of_the_docs(capsys):
    assert main(["bench", "gpu", "--device", "cpu", "--entries", "4"]) == 0
    printed = capsys.readouterr().out
    assert gpu.HEADING in printed
    assert gpu.HEADING in (ROOT / "docs/paper-model.md").read_text()
    rows = re.findall(r"^\| (\w+) \| (\w+) \| sdpa \| 4 \|", printed, re.MULTILINE)
    assert rows == [(model, llama) for model in ("paper", "small") for llama in ("bfloat16", "8bit", "4bit")]
    assert "toy size" in printed


def test_the_command_names_every_file_with_a_test_for_cuda():
    files = (
        file
        for file in ROOT.glob("tests/**/test_*.py")
        if re.search(r"\bCUDA\b[],)[]|def .*[( ]device[,)]", file.read_text())
    )
    assert {file.relative_to(ROOT).as_posix() for file in files} - {"tests/backbones/test_kernels.py"} == set(
        gpu._CUDA_TESTS
    )
