"""An encoder's blocks in 8-bit integers, on the oneDNN kernels that come with PyTorch.

A few channels of these models are far larger than the rest, and would leave the others only a handful of levels. So
inputs and weights are both turned by the same orthogonal matrix, which spreads each outlier over its neighbours and
leaves their product as it was. Every token then gets its own scale: nothing is calibrated on data, and no image or
phrase affects another in its batch.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import torch
from torch import nn

from mirage.backbones.weights import Derived
from mirage.runtime import onednn

_GROUP = 32  # channels turned together. More are a little more exact, and slower
_MIN_WIDTH = 256  # narrower models spend more on rounding than they save
_MLP_TOKENS = 256  # at a time: its wide values then stay in the cache, and their memory is reused
_LONG = 512  # tokens, from which one head is work enough for a call of its own
_ROUNDED = 400_000  # weights at a time, which then stay in the cache
_PEAK, _ZERO = 127, 128


class Int8Linear:
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None = None) -> None:
        levels, steps = zip(*map(_rounded, weight.detach().split(max(1, _ROUNDED // weight.shape[1]))), strict=True)
        self.multiply = onednn.Int8Matrix(torch.cat(levels, dim=1), torch.cat(steps), _ZERO)
        self._offsets = weight.new_full(weight.shape[1:], _ZERO + 0.5)  # the half makes a cast round
        self._bias = weight.new_zeros(()) if bias is None else bias.detach()

    @classmethod
    def of(cls, *layers: nn.Linear) -> Int8Linear:
        """Several layers that read the same input become one, with their outputs side by side."""
        weight = layers[0].weight if len(layers) == 1 else torch.cat([layer.weight for layer in layers])
        return cls(weight, torch.cat([layer.bias for layer in layers]))

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = turned(inputs.flatten(0, -2))  # [tokens, width]
        steps = level_size(rows)
        torch.addcmul(self._offsets, rows, steps.reciprocal(), out=rows)
        outputs = self.multiply(rows.short().byte())  # three times as fast as the direct cast
        return torch.addcmul(self._bias, outputs, steps, out=outputs).unflatten(0, inputs.shape[:-1])


def _rounded(weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """[outputs, inputs] -> turned levels [inputs, outputs], and each output's step."""
    weight = turned(weight)
    neighbours = weight[:, ::2] + weight[:, 1::2]  # whose sum must fit too
    steps = torch.maximum(level_size(weight), level_size(neighbours))
    return weight.div_(steps).round_().to(torch.int8).T.contiguous(), steps.flatten()


class _Block:
    """A pre-norm block as transformers lays it out for SigLIP, CLIP and SmolVLM alike."""

    def __init__(self, layer: Any) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self._heads = attention.num_heads
        self._norms = layer.layer_norm1, layer.layer_norm2
        self._qkv = Int8Linear.of(attention.q_proj, attention.k_proj, attention.v_proj)
        self._out, self._up, self._down = map(Int8Linear.of, (attention.out_proj, mlp.fc1, mlp.fc2))
        # On a CPU the exact GELU is four times as fast as its tanh approximation, and within 0.0005 of it.
        self._activation = torch.ops.aten.gelu_ if mlp.config.hidden_act == "gelu_pytorch_tanh" else mlp.activation_fn

    def __call__(self, hidden: torch.Tensor, wanted: slice) -> torch.Tensor:
        qkv = self._qkv(self._norms[0](hidden)).unflatten(-1, (3, self._heads, -1))
        queries, keys, values = qkv.permute(2, 0, 3, 1, 4)  # each [sequences, heads, tokens, -]
        attended = _attend(queries[:, :, wanted], keys, values)
        hidden = self._out(attended.transpose(1, 2).flatten(2)).add_(hidden[:, wanted])
        tokens = hidden.view(-1, hidden.shape[-1])
        for some in tokens.tensor_split(-(-len(tokens) // _MLP_TOKENS)):
            some += self._down(self._activation(self._up(self._norms[1](some))))
        return hidden


def _attend(queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """Each is [sequences, heads, tokens, width]."""
    scale = queries.shape[-1] ** -0.5
    if queries.shape[2] >= _LONG:
        heads = zip(*(one.flatten(0, 1) for one in (queries * scale, keys, values.mT)), strict=True)
        each = [onednn.linear(onednn.linear(query, key).softmax(dim=-1), value) for query, key, value in heads]
        return torch.stack(each).view(queries.shape)
    if not onednn.has_bfloat16():
        return nn.functional.scaled_dot_product_attention(queries, keys, values)
    # Plain products take half the time of the fused kernel, which gains nothing from bfloat16.
    keys = keys - keys.mean(dim=2, keepdim=True)  # leaves the softmax as it was, and smaller scores round better
    halved = (one.to(torch.bfloat16, memory_format=torch.contiguous_format) for one in (queries, keys, values))
    queries, keys, values = halved
    return ((queries.mul_(scale) @ keys.mT).softmax(dim=-1) @ values).float()


class Int8Blocks:
    """Runs in place of a frozen tower's ``layers``, which stay as they are. Weights are rounded at the first call."""

    def __init__(self, layers: Any) -> None:
        self._layers = layers
        self._blocks: Derived[list[_Block]] = Derived()

    @property
    def usable(self) -> bool:
        return pays_for(self._layers[0].mlp.fc1.weight)

    @torch.no_grad()
    def __call__(self, hidden: torch.Tensor, wanted: slice = slice(None)) -> torch.Tensor:
        """[sequences, tokens, width] -> the same, at the ``wanted`` tokens."""
        with torch.autocast("cpu", enabled=False):
            hidden = hidden.float()
            *blocks, last = self._blocks.get(self._layers.parameters(), lambda: list(map(_Block, self._layers)))
            for block in blocks:
                hidden = block(hidden, slice(None))
            return last(hidden, wanted)


def pays_for(weight: torch.Tensor) -> bool:
    """Whether a layer with this weight can run in 8 bits here, and is large enough to gain."""
    fits = min(weight.shape) >= _MIN_WIDTH and not any(size % _GROUP for size in weight.shape)
    return fits and weight.is_cpu and weight.dtype == torch.float32 and onednn.has_int8()


@cache
def rotation() -> torch.Tensor:
    """A Hadamard matrix. Its rows' signs are scrambled, or a constant input would land on one channel."""
    matrix = torch.ones(1, 1)
    while len(matrix) < _GROUP:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    signs = torch.randint(0, 2, (_GROUP, 1), generator=torch.Generator().manual_seed(0)) * 2 - 1
    return matrix * signs / _GROUP**0.5


def turned(rows: torch.Tensor) -> torch.Tensor:
    return onednn.linear(rows.reshape(-1, _GROUP), rotation().to(rows.device).T).view(rows.shape)


def level_size(rows: torch.Tensor) -> torch.Tensor:
    """The size of one level for each row, [rows, 1]."""
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp_(min=1e-20) / _PEAK
