from dataclasses import replace

import pytest
import torch

from mirage.bench.paper import measure_paper
from mirage.bench.random_model import PUBLISHED, Sizes, random_model
from mirage.bench.trace import trace_paper
from mirage.config import PaperSizes
from mirage.index import embedding
from tests import tiny

TINY = Sizes(
    clip=tiny.TOWER | {"image_size": 28, "patch_size": 14},
    llama=tiny.TOWER | {"vocab_size": 50, "hidden_size": 64, "intermediate_size": 64},
    paper=PaperSizes(qformer_width=16, qformer_layers=1, retriever_layers=1, retriever_feed_forward=8),
)
CUDA = pytest.param(
    "cuda", marks=[pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]
)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("quantize", [None, "4bit", "8bit"])
def test_every_file_is_encoded_and_asked_about(device, quantize, encoded, monkeypatch):
    if quantize:
        pytest.importorskip("bitsandbytes")
    monkeypatch.setattr(embedding, "_OUTRUN_DECODING", (device,))
    model = random_model(TINY, torch.device(device), torch.bfloat16, quantize)
    results = list(measure_paper(model, [2, 13]))
    assert [result.images for result in results] == [2, 13]
    assert len(encoded) == 3 + 2 + 13  # the warm-up, then both indexes
    assert (results[0].peak_gb is None) == (device == "cpu")
    stored = {None: torch.bfloat16, "4bit": torch.uint8, "8bit": torch.int8}[quantize]
    assert model.backbone.llm.llama.model.layers[1].mlp.up_proj.weight.dtype == stored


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
