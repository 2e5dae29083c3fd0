"""A frozen Llama's products in 8-bit integers, forward and back. Rounding is as in ``backbones.vision.int8``."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn

from mirage.backbones.vision.int8 import level_size, rotation


def round_layers(llama: nn.Module) -> None:
    """In place. The weights themselves stay as they are, and so does any LoRA."""
    group = len(rotation())
    for name, layer in list(llama.named_modules()):
        if type(layer) is nn.Linear and ".lora_" not in name and not any(size % group for size in layer.weight.shape):
            llama.set_submodule(name, _Linear(layer))


class _Rounded(nn.Module):
    """Multiplies rows by the transpose of one matrix."""

    def __init__(self, matrix: torch.Tensor) -> None:
        super().__init__()
        # Not buffers, which DDP would send to every process at every step.
        self.rotation = rotation().to(matrix.device)
        self.levels, sizes = self._round(matrix)
        self.sizes = sizes.flatten()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        levels, sizes = self._round(inputs.flatten(0, -2))
        outputs = torch._int_mm(levels, self.levels.T) * sizes * self.sizes  # noqa: SLF001
        return outputs.to(inputs.dtype).unflatten(0, inputs.shape[:-1])

    def _round(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        # A plain product, since torch's compiler fails on the private kernel that inference turns rows with.
        rows = (rows.float().reshape(-1, len(self.rotation)) @ self.rotation).view(rows.shape)
        sizes = level_size(rows)
        return (rows * (1 / sizes)).round().to(torch.int8), sizes


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, ahead: _Rounded, back: _Rounded) -> torch.Tensor:
        context.back = back
        return ahead(inputs)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return context.back(gradients[0]), None, None


class _Linear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.ahead, self.back = _Rounded(layer.weight), _Rounded(layer.weight.T)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = _Product.apply(inputs, self.ahead, self.back)
        return outputs if self.bias is None else outputs + self.bias
