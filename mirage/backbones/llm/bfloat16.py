"""A Llama that writes faster on a CPU.

Each new token reads every weight once, so writing is bound by the memory's speed, and half the bytes take half the
time. A prompt is bound by arithmetic instead, which most processors lack for bfloat16, so it stays in float32.
"""

import copy
from functools import cache, cached_property
from typing import Any

import torch
from torch import nn

from mirage.runtime.devices import works_on_x86


class _QuickLinear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if inputs.numel() > inputs.shape[-1]:  # several tokens
            return _product(inputs, self.weight, self.bias)
        outputs = nn.functional.linear(inputs.bfloat16(), self._halved).float()
        return outputs if self.bias is None else outputs + self.bias

    @cached_property
    def _halved(self) -> torch.Tensor:
        return self.weight.bfloat16()  # SmolVLM's weights are published in it, so they lose nothing


def fits(llama: Any) -> bool:
    """Whether this is a plain float32 Llama, on a processor that gains."""
    plain = all(one.is_cpu and one.dtype == torch.float32 for one in llama.parameters())
    return plain and llama.config.model_type == "llama" and not torch.is_autocast_enabled("cpu") and _available()


def twin(llama: Any) -> Any:
    """A second Llama on the same tensors, without any LoRA. The output layer stays exact, or logits would tie."""
    kept: dict[int, Any] = {id(parameter): parameter for parameter in llama.parameters()}
    layers = {id(module): getattr(module, "base_layer", module) for module in llama.model.modules()}
    kept |= {key: _QuickLinear(layer) for key, layer in layers.items() if type(layer) is nn.Linear}
    return copy.deepcopy(llama, kept)  # which takes from `kept` what it would otherwise copy


@cache
def _available() -> bool:
    return works_on_x86(lambda: torch.equal(_product(torch.eye(2), torch.eye(2), None), torch.eye(2)))


def _product(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """By oneDNN, since torch's own is slower on AMD's processors."""
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")  # noqa: SLF001
