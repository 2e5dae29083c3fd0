"""Matrix products by oneDNN, which comes with PyTorch: in 8-bit integers, and in float32.

In float32 it is up to twice as fast on AMD's processors as torch's own choice. The kernels are private to torch, so
each is tried on a small exact sum before it is trusted.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from mirage.runtime import heap

# Putting a matrix in the kernels' own order saves a quarter of each product, costs as much as fifty, and changes no
# result. So one that is used only so many times, as by one search from the command line, does without.
_USES_AS_IT_LIES = 3


class Int8Matrix:
    """Multiplies rows of bytes, less ``zero``, by ``levels`` [inputs, outputs] and then by each output's step.

    Without VNNI, two neighbouring products are added in 16 bits. So no two levels that are neighbours along the inputs
    may add up to more than 128 either way.
    """

    def __init__(self, levels: torch.Tensor, steps: torch.Tensor, zero: int = 0) -> None:
        self._levels, self._steps, self._zero = levels.contiguous().to_mkldnn(), steps, zero
        self._zeros = torch.zeros(len(steps), dtype=torch.long)
        self._uses = 0

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        self._uses += 1
        if self._uses == _USES_AS_IT_LIES + 1:
            self._levels = torch.ops.onednn.qlinear_prepack(self._levels.to_dense().T.contiguous(), None)
            heap.trim()
        weights = self._levels, self._steps, self._zeros
        return torch.ops.onednn.qlinear_pointwise(
            rows, 1.0, self._zero, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )


def linear(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """As ``nn.functional.linear``, which it leaves other devices and precisions to, and all that needs a gradient."""
    is_plain = inputs.is_cpu and inputs.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    learns = torch.is_grad_enabled() and any(one is not None and one.requires_grad for one in (inputs, weight, bias))
    product = _product if is_plain and not learns and inputs.numel() and has_float32() else nn.functional.linear
    return product(inputs, weight, bias)


class Products(TorchFunctionMode):
    """Within it, this thread's linear layers multiply by ``linear``."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (linear if function is nn.functional.linear and not kwargs else function)(*args, **kwargs or {})


@cache
def has_float32() -> bool:
    return _works(lambda: torch.equal(_product(torch.eye(2), torch.eye(2), None), torch.eye(2)))


@cache
def has_bfloat16() -> bool:
    """Whether the processor has instructions for it. Without them, it is slower than float32."""
    return _works(lambda: torch.cpu._is_avx512_bf16_supported())  # noqa: SLF001


@cache
def has_int8() -> bool:
    return _works(_largest_sums_are_right)


def _largest_sums_are_right() -> bool:
    signs = torch.randint(0, 2, (32, 64), generator=torch.Generator().manual_seed(0)) * 2 - 1
    levels, rows = (64 * signs).repeat_interleave(2, dim=0), torch.full((64, 64), 255).tril()
    matrix, exact = Int8Matrix(levels.to(torch.int8), torch.ones(64), zero=128), ((rows - 128) @ levels).float()
    return all(torch.equal(matrix(rows.to(torch.uint8)), exact) for _ in range(_USES_AS_IT_LIES + 1))


def _works(trial: Callable[[], bool]) -> bool:
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    try:
        with torch.autocast("cpu", enabled=False):
            return trial()
    except (AttributeError, RuntimeError):
        return False


def _product(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    weight = weight.contiguous()  # with gaps between its rows, it would get a kernel a thousand times slower
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")  # noqa: SLF001
