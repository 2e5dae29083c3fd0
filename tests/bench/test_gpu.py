import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from mirage.bench import gpu
from mirage.bench.photos import write_jpegs
from mirage.bench.random_model import PUBLISHED, TOY, Sizes, random_model
from mirage.bench.trace import trace_paper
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


def test_at_full_size_the_traced_peak_is_far_below_40_gb():
    (full,) = trace_paper(PUBLISHED, [260], reply_tokens=0)  # a whole batch for CLIP, and a whole pass of the retriever
    weights = 2 * (8.03 + 1.04 + 0.29) + 4 * 0.05  # Llama, the retriever and CLIP; the Q-Former and projector
    assert weights < full.peak_gb < 24
    assert weights - 10.4 < full.estimated_4bit_gb < 12


def test_the_traced_peak_is_flat_in_the_number_of_images():
    """At full width, with the layers that would only repeat left out."""
    shallow = Sizes(
        PUBLISHED.clip | {"num_hidden_layers": 2},
        PUBLISHED.llama | {"num_hidden_layers": 1},
        replace(PUBLISHED.paper, qformer_layers=1, retriever_layers=1),
    )
    few, many = trace_paper(shallow, [512, 1536], reply_tokens=1)
    assert many.peak_gb == pytest.approx(few.peak_gb, abs=1e-4)
