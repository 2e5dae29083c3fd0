"""SigLIP's two towers, under the names that its checkpoints use.

Importing transformers' models takes several times as long as all the rest of a search.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import nn

from mirage.errors import LoadError
from mirage.runtime.hub import empty_table

POOLED = slice(-1, None)  # a phrase's vector comes from its last position
_APPROXIMATIONS = {"gelu_pytorch_tanh": "tanh", "gelu": "none"}


@dataclass(frozen=True)
class Sizes:
    """Of either tower. A config.json leaves out the settings that have these values."""

    hidden_size: int = 768
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    layer_norm_eps: float = 1e-6
    hidden_act: str = "gelu_pytorch_tanh"
    image_size: int = 224
    patch_size: int = 16
    max_position_embeddings: int = 64
    vocab_size: int = 32_000
    projection_size: int | None = None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Sizes:
        sizes = cls(**{one.name: settings[one.name] for one in fields(cls) if one.name in settings})
        if sizes.hidden_act not in _APPROXIMATIONS:
            raise LoadError(f"A SigLIP with the activation {sizes.hidden_act!r} is not supported. Use one with GELU.")
        return sizes

    def norm(self) -> nn.LayerNorm:
        return nn.LayerNorm(self.hidden_size, self.layer_norm_eps)


class Attention(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.num_heads, width = sizes.num_attention_heads, sizes.hidden_size
        self.k_proj, self.v_proj, self.q_proj, self.out_proj = (nn.Linear(width, width) for _ in range(4))

    def forward(self, queries: torch.Tensor, hidden: torch.Tensor) -> torch.Tensor:
        parts = self.q_proj(queries), self.k_proj(hidden), self.v_proj(hidden)
        query, key, value = (part.unflatten(-1, (self.num_heads, -1)).transpose(1, 2) for part in parts)
        return self.out_proj(nn.functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))


class Mlp(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.config, self.activation_fn = sizes, nn.GELU(_APPROXIMATIONS[sizes.hidden_act])
        self.fc1 = nn.Linear(sizes.hidden_size, sizes.intermediate_size)
        self.fc2 = nn.Linear(sizes.intermediate_size, sizes.hidden_size)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        return self.fc2(self.activation_fn(self.fc1(hidden)))


class Layer(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.layer_norm1, self.self_attn = sizes.norm(), Attention(sizes)
        self.layer_norm2, self.mlp = sizes.norm(), Mlp(sizes)

    def forward(self, hidden: torch.Tensor, wanted: slice = slice(None)) -> torch.Tensor:
        """[sequences, positions, width] -> the same, at the ``wanted`` positions."""
        normed = self.layer_norm1(hidden)
        hidden = hidden[:, wanted] + self.self_attn(normed[:, wanted], normed)
        return hidden + self.mlp(self.layer_norm2(hidden))


class Layers(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(sizes) for _ in range(sizes.num_hidden_layers))

    def forward(self, hidden: torch.Tensor, wanted: slice = slice(None)) -> torch.Tensor:
        for layer in self.layers:
            hidden = layer(hidden, wanted if layer is self.layers[-1] else slice(None))
        return hidden


class Patches(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.patch_embedding = nn.Conv2d(3, sizes.hidden_size, sizes.patch_size, sizes.patch_size)
        self.position_embedding = empty_table((sizes.image_size // sizes.patch_size) ** 2, sizes.hidden_size)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """As a product, which is quicker than the convolution that it equals."""
        layer, side = self.patch_embedding, self.patch_embedding.stride[0]
        patches = pixels.unfold(2, side, side).unfold(3, side, side)  # [images, 3, rows, columns, side, side]
        patches = patches.permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2)
        return nn.functional.linear(patches, layer.weight.flatten(1), layer.bias) + self.position_embedding.weight


class Head(nn.Module):
    """Only holds weights. ``PoolingHead`` computes with them."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.probe = nn.Parameter(torch.empty(1, 1, sizes.hidden_size))
        self.attention = nn.MultiheadAttention(sizes.hidden_size, sizes.num_attention_heads)
        self.layernorm, self.mlp = sizes.norm(), Mlp(sizes)


class Vision(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.embeddings, self.encoder = Patches(sizes), Layers(sizes)
        self.post_layernorm, self.head = sizes.norm(), Head(sizes)


class Text(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        counts = {"token_embedding": sizes.vocab_size, "position_embedding": sizes.max_position_embeddings}
        self.embeddings = nn.ModuleDict({name: empty_table(count, sizes.hidden_size) for name, count in counts.items()})
        self.encoder, self.final_layer_norm = Layers(sizes), sizes.norm()
        self.head = nn.Linear(sizes.hidden_size, sizes.projection_size or sizes.hidden_size)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        """[phrases, positions] -> [phrases, width]"""
        return self.pool(self.encoder(self.embed(ids), POOLED))

    def embed(self, ids: torch.Tensor) -> torch.Tensor:
        positions = torch.arange(ids.shape[1], device=ids.device)
        return self.embeddings["token_embedding"](ids) + self.embeddings["position_embedding"](positions)

    def pool(self, hidden: torch.Tensor) -> torch.Tensor:
        return self.head(self.final_layer_norm(hidden[:, -1]))
