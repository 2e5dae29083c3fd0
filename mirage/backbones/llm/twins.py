"""Copies of a Llama that run faster on a CPU. Their output layer stays exact, or logits would tie.

Each new token reads every weight once, so writing is bound by the memory's speed, and half the bytes take half the
time. A prompt is bound by arithmetic instead, which most processors lack for bfloat16, but have for 8-bit integers.
Those cost a little accuracy, so they are kept for reading the tokens, where the prompt is most of the work.
"""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import nn

from mirage.backbones.vision import int8
from mirage.runtime import onednn


class _QuickLinear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if inputs.numel() > inputs.shape[-1]:  # several tokens
            return nn.functional.linear(inputs, self.weight, self.bias)
        outputs = nn.functional.linear(inputs.bfloat16(), self._halved).float()
        return outputs if self.bias is None else outputs + self.bias

    @cached_property
    def _halved(self) -> torch.Tensor:
        return self.weight.bfloat16()  # SmolVLM's weights are published in it, so they lose nothing


class _Int8Linear(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        correction = layer.get_delta_weight("default") if hasattr(layer, "lora_A") else 0
        self.product = int8.Int8Linear(layer.weight + correction, layer.bias)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.product(inputs.detach())


def fits(llama: Any) -> bool:
    """Whether this is a plain float32 Llama, on a processor that gains."""
    plain = all(one.is_cpu and one.dtype == torch.float32 for one in llama.parameters())
    return plain and llama.config.model_type == "llama" and onednn.has_float32()


def in_bfloat16(llama: Any) -> Any:
    """On the same tensors, and without any LoRA. It reads a prompt in float32."""
    return _twin(llama, lambda layer: _QuickLinear(getattr(layer, "base_layer", layer)))


def in_int8(llama: Any) -> Any:
    """With its LoRA merged in. None if it is too small to gain."""
    pays = all(int8.pays_for(layer.weight) for layer in _linear_layers(llama.model))
    return _twin(llama, _Int8Linear) if pays else None


def _twin(llama: Any, quicker: Callable[[Any], nn.Module]) -> Any:
    kept: dict[int, Any] = {id(parameter): parameter for parameter in llama.parameters()}
    kept |= {id(layer): quicker(layer) for layer in _linear_layers(llama.model)}
    return copy.deepcopy(llama, kept)  # which takes from `kept` what it would otherwise copy


def _linear_layers(module: nn.Module) -> list[Any]:
    """A layer with LoRA counts as one."""
    if type(getattr(module, "base_layer", module)) is nn.Linear:
        return [module]
    return [layer for child in module.children() for layer in _linear_layers(child)]
