"""Time and memory on a GPU: real files, through the real index and ``answer``, under a cap on memory."""

from __future__ import annotations

import gc
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import torch

from mirage.bench.timing import median_seconds
from mirage.errors import InputError
from mirage.index.view import Index
from mirage.model import MirageModel

QUESTION = (
    "You are given a set of images. Please answer the following question in Yes or No: "
    "For the image with a truck, is there a dog?"
)
KEPT, REPLY_TOKENS = 3, 8
HEADING = (
    "| Model | Llama | Attention | Images | Indexed per second | Seconds per question | Peak (GB) | Reserved (GB) |\n"
    "|---|---|---|---|---|---|---|---|"
)
_QUESTIONS = 3
_FULL_BATCHES = 512  # images, past which indexing takes no more memory
_CHECKOUT = Path(__file__).parents[2]
# Named, since other test files import extras that a GPU's machine may lack.
_CUDA_TESTS = (
    "tests/backbones/test_architectures.py",
    "tests/bench/test_gpu.py",
    "tests/test_model.py",
    "tests/test_second_device.py",
    "tests/training/test_on_a_gpu.py",
)

Build = Callable[[str | None], MirageModel]
"""From ``quantize`` to a model with random weights."""


@dataclass(frozen=True)
class Measurement:
    architecture: str
    llama: str
    attention: str
    images: int
    images_per_second: float
    seconds_per_question: float
    peak_gb: float | None
    """Of tensors on the GPU, over both indexing and asking."""
    reserved_gb: float | None
    """The same with the allocator's spare blocks. This is what the cap limits."""

    def __str__(self) -> str:
        """As a row under ``HEADING``."""
        times = f"{self.images:,}", f"{self.images_per_second:,.0f}", f"{self.seconds_per_question:.2f}"
        memory = ("n/a" if size is None else f"{size:.1f}" for size in (self.peak_gb, self.reserved_gb))
        return f"| {' | '.join([self.architecture, self.llama, self.attention, *times, *memory])} |"


@contextmanager
def memory_cap(device: torch.device, gigabytes: float) -> Iterator[None]:
    """Make the GPU run out of memory where a smaller one would."""
    number = torch.cuda.current_device() if device.index is None else device.index
    total = torch.cuda.get_device_properties(number).total_memory
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(min(1.0, gigabytes * 1e9 / total), number)
    try:
        yield
    except torch.OutOfMemoryError as error:
        room = min(gigabytes, total / 1e9)
        raise InputError(f"The model does not fit in {room:g} GB. Raise --memory-cap, or use --quantize.") from error
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, number)


def measure(
    build: Build, quantizations: Sequence[str | None], files: Sequence[Path], counts: Sequence[int], folder: Path
) -> Iterator[Measurement]:
    """Llama has no part in an index, so later ``quantizations`` ask the first one's, and encode only a few batches."""
    for number, quantize in enumerate(quantizations):
        torch.manual_seed(0)  # so that each has the same encoder and Q-Former
        model = build(quantize)
        _ask(model, model.index(files[:KEPT], ocr=False))  # kernels load on first use
        for count in dict.fromkeys(counts):
            encoded = files[: min(count, _FULL_BATCHES) if number else count]
            yield _measure(model, encoded, folder / f"{count}-{number}", folder / f"{count}-0")
        del model
        gc.collect()


def _measure(model: MirageModel, files: Sequence[Path], written: Path, asked: Path) -> Measurement:
    backbone = model.backbone
    if on_gpu := backbone.device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(backbone.device)
    # Both end by reading a result on the host, so the GPU's work is inside the time.
    indexing = median_seconds(partial(model.index, files, written, ocr=False), runs=1)
    index = Index.open(asked)
    return Measurement(
        architecture=backbone.config.architecture,
        llama=backbone.quantize or str(backbone.encoder.dtype).removeprefix("torch."),
        attention=backbone.load_llm().attention,
        images=len(index),
        images_per_second=len(files) / indexing,
        seconds_per_question=median_seconds(partial(_ask, model, index), _QUESTIONS),
        peak_gb=torch.cuda.max_memory_allocated(backbone.device) / 1e9 if on_gpu else None,
        reserved_gb=torch.cuda.max_memory_reserved(backbone.device) / 1e9 if on_gpu else None,
    )


def _ask(model: MirageModel, index: Index) -> None:
    model.answer(index, QUESTION, k=KEPT, strategy="retrieve", abstain=False, max_new_tokens=REPLY_TOKENS)


def run_cuda_tests() -> str:
    """Returns "passed", "failed", or why they did not run. Their output goes to stderr."""
    if not torch.cuda.is_available():
        return "not run, since there is no CUDA device"
    if not (_CHECKOUT / "tests" / "conftest.py").is_file() or not find_spec("pytest"):
        return "not run, since they need a clone of mirage-rag, and pytest"
    command = [sys.executable, "-m", "pytest", "-q", "-m", "cuda", *_CUDA_TESTS]
    return "failed" if subprocess.run(command, cwd=_CHECKOUT, stdout=2).returncode else "passed"
