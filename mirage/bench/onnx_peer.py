"""The model's own encoder in ONNX Runtime, as photo tools run it: float32, and one vector an image.

It gets all the help that we have but the 8 bits: our decoding, our order of the pooling head, a last text layer that
computes one position, and a photo a core. ONNX Runtime adds all of its own graph optimisations.
"""

from __future__ import annotations

import logging
import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import nn

from mirage.backbones.vision.encoder_hub import SiglipEncoder
from mirage.errors import MissingExtraError, needs_extra
from mirage.retrieval.ranking import top

_OPSET = 23  # the first with attention as one operator


class OnnxSiglip:
    name = "ONNX Runtime"

    def __init__(self, encoder: SiglipEncoder) -> None:
        if not all(map(find_spec, ("onnxruntime", "onnxscript"))):
            raise MissingExtraError(needs_extra("Measuring against ONNX Runtime", "bench"))
        assert encoder.folder is not None
        plain, side = SiglipEncoder(encoder.folder).frozen(), encoder.preprocessing.side
        self._square, self._token_ids = plain.preprocessing.square, plain.token_ids
        self._threads = torch.get_num_threads()
        self._vision = _session(_Pooled(plain), torch.zeros(1, side, side, 3, dtype=torch.uint8), threads=1)
        self._text = _session(plain.text, plain.token_ids("")[None], self._threads)

    def embed(self, files: Sequence[Path]) -> torch.Tensor:
        def vector(file: Path) -> np.ndarray:
            return _run(self._vision, self._square.resize(self._square.read(file)))

        with ThreadPoolExecutor(self._threads) as pool:
            return nn.functional.normalize(torch.from_numpy(np.stack([*pool.map(vector, files)])), dim=-1)

    def search(self, vectors: torch.Tensor, words: str) -> list[int]:
        return top(vectors.numpy() @ _run(self._text, self._token_ids(words).numpy()), 10).tolist()


class _Pooled(nn.Module):
    """[images, side, side, 3] bytes -> [images, width]"""

    def __init__(self, encoder: SiglipEncoder) -> None:
        super().__init__()
        self.encoder, self.head = encoder, encoder.pooling_head()

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        features = self.encoder(pixels)
        return self.head(features, torch.zeros(1, self.head.width), torch.zeros(1, features.shape[1]))[:, 0]


def _session(module: nn.Module, example: torch.Tensor, threads: int) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # which is read on import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    # Or its idle threads would spin on the cores that numpy needs next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    for chatty in ("torch.onnx", "onnxscript"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with TemporaryDirectory(prefix="mirage-bench-", ignore_cleanup_errors=True) as scratch:
        file = Path(scratch, "model.onnx")
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            torch.onnx.export(module.eval(), (example,), file, input_names=["one"], opset_version=_OPSET, verbose=False)
        return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


def _run(session: Any, one: np.ndarray) -> np.ndarray:
    return session.run(None, {"one": one[None]})[0][0]
