"""The paper's model on a GPU: real files, through the real index and ``answer``, under a cap on memory."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from mirage.bench.photos import write_jpegs
from mirage.bench.timing import median_seconds
from mirage.errors import InputError
from mirage.index.view import Index
from mirage.model import MirageModel

QUESTION = (
    "You are given a set of images. Please answer the following question in Yes or No: "
    "For the image with a truck, is there a dog?"
)
KEPT, REPLY_TOKENS = 3, 8
_QUESTIONS = 3


@dataclass(frozen=True)
class PaperMeasurement:
    images: int
    images_per_second: float
    seconds_per_question: float
    peak_gb: float | None
    """Of tensors on the GPU, over both indexing and asking."""
    reserved_gb: float | None
    """The same with the allocator's spare blocks. This is what the cap limits."""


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


def ask(model: MirageModel, index: Index) -> None:
    model.answer(index, QUESTION, k=KEPT, strategy="retrieve", abstain=False, max_new_tokens=REPLY_TOKENS)


def measure_paper(model: MirageModel, counts: Sequence[int], folder: str | None = None) -> Iterator[PaperMeasurement]:
    device = model.backbone.device
    on_gpu = device.type == "cuda"
    with tempfile.TemporaryDirectory(prefix="mirage-bench-", dir=folder) as scratch:
        files = write_jpegs(Path(scratch, "photos"), max(counts))
        ask(model, model.index(files[:KEPT]))  # kernels load on first use
        for number, count in enumerate(counts):
            if on_gpu:
                torch.cuda.empty_cache()
                torch.cuda.reset_peak_memory_stats(device)
            path = Path(scratch, f"index-{number}")
            # Both end by reading a result on the host, so the GPU's work is inside the time.
            indexing = median_seconds(partial(model.index, files[:count], path), runs=1)
            index = Index.open(path)
            yield PaperMeasurement(
                images=len(index),
                images_per_second=len(index) / indexing,
                seconds_per_question=median_seconds(partial(ask, model, index), _QUESTIONS),
                peak_gb=torch.cuda.max_memory_allocated(device) / 1e9 if on_gpu else None,
                reserved_gb=torch.cuda.max_memory_reserved(device) / 1e9 if on_gpu else None,
            )
