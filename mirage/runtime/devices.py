"""Choosing a device and a precision, and living within its memory."""

import re
from collections.abc import Callable

import torch

from mirage.errors import InputError
from mirage.runtime.console import say, warn_once

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
# Small on a CPU, where larger batches are no faster and delay the index's next commit.
_BATCH_SIZES = {"cpu": 2, "mps": 32, "cuda": 128}
# Enough to hide the cost of a call, and few enough for a CPU's cache. A GPU holds no more than this at a time.
_CPU_CHUNK, _GPU_CHUNK = 256, 512


def choose_device(device: str | torch.device | None) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    kinds = [kind for kind, present in available.items() if present]
    if device in (None, "auto"):
        if obstacle := _cuda_obstacle("cuda"):
            warn_once(f"Running on the CPU, which is far slower. {obstacle} Choosing the device cpu silences this.")
        return torch.device("cpu" if obstacle else kinds[0])
    kind, _, number = str(device).partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    exists = not number or number in map(str, range(count))
    if kind == "cuda" and exists and (obstacle := _cuda_obstacle(str(device))):
        raise InputError(f"Device {str(device)!r} cannot be used. {obstacle}")
    if kind not in kinds or not exists:
        raise InputError(f"Device {str(device)!r} is not available. This machine has: {', '.join(kinds)}.")
    return torch.device(str(device))


def _cuda_obstacle(device: str) -> str | None:
    """Why this build of torch cannot use a GPU that is there, and the fix. A trial tells, as nothing else does."""
    if not torch.version.cuda:
        return None
    try:
        torch.ones(1, device=device).add_(1).item()
    except RuntimeError as error:
        build = f"torch {torch.__version__} is built for CUDA {torch.version.cuda}"
        fix = "the build of torch and torchvision that fits, from https://pytorch.org/get-started"
        if re.search("driver.*(too old|insufficient)", str(error), re.I):
            return f"{build}, and the NVIDIA driver is too old for that. Update the driver, or install {fix}."
        if "no kernel image" in str(error):
            return f"{build}, and has no kernels for this GPU. Install {fix}; for a V100, that is CUDA 12.6's."
    return None


def choose_dtype(dtype: str | torch.dtype | None, device: torch.device) -> torch.dtype:
    if wants_speed(dtype):
        if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
            return torch.bfloat16
        return torch.float32 if device.type == "cpu" else torch.float16
    name = str(dtype).removeprefix("torch.")
    if name not in _DTYPES:
        raise InputError(f"dtype must be one of {', '.join(_DTYPES)}, not {dtype!r}.")
    return _DTYPES[name]


def wants_speed(dtype: str | torch.dtype | None) -> bool:
    """Left to choose, we take the fast path. A caller who names a precision gets that and nothing rougher."""
    return dtype in (None, "auto")


class Batcher:
    """Runs a function over a tensor's rows, halving the batch for good whenever the device runs out of memory."""

    def __init__(self, size: int) -> None:
        self.size = size

    @classmethod
    def for_images(cls, device: torch.device) -> "Batcher":
        return cls(_BATCH_SIZES.get(device.type, _BATCH_SIZES["cuda"]))

    @classmethod
    def for_tokens(cls, device: torch.device) -> "Batcher":
        return cls(_CPU_CHUNK if device.type == "cpu" else _GPU_CHUNK)

    def run(self, function: Callable[[torch.Tensor], torch.Tensor], rows: torch.Tensor) -> torch.Tensor:
        results: list[torch.Tensor] = []
        done = 0
        while done < len(rows):
            batch = rows[done : done + self.size]
            try:
                results.append(function(batch))
                done += len(batch)
                continue
            except RuntimeError as error:
                if not _is_out_of_memory(error) or len(batch) == 1:
                    raise
            # Outside the handler, whose traceback would keep the failed batch's tensors alive.
            self.size = len(batch) // 2
            torch.cuda.empty_cache()
            say(f"Out of GPU memory; going on with batches of {self.size}.")
        return torch.cat(results)


def _is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)  # MPS raises the plain type
