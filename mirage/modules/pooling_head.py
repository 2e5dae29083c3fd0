"""The step in which a CLIP-family encoder turns patches into one vector in its text space."""

import copy

import torch
from torch import nn


class PoolingHead(nn.Module):
    """One attention block, in a form that SigLIP and CLIP both fit. It holds copies of the encoder's weights.

    SigLIP's query is a learned ``probe``. CLIP has no separate head: its last block plays that part, with the class
    token as the query and a residual connection around the attention.
    """

    def __init__(
        self,
        *,
        heads: int,
        qkv_weight: torch.Tensor,
        qkv_bias: torch.Tensor,
        out: nn.Module,
        mlp: nn.Module,
        probe: torch.Tensor | None = None,
        norm: nn.Module | None = None,
        output: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.width = qkv_weight.shape[1]
        self.attention = nn.MultiheadAttention(self.width, heads, batch_first=True, device="meta")
        weights = {"in_proj_weight": qkv_weight, "in_proj_bias": qkv_bias, **out.state_dict(prefix="out_proj.")}
        self.attention.load_state_dict({name: value.detach().clone() for name, value in weights.items()}, assign=True)
        self.probe = None if probe is None else nn.Parameter(probe.detach().reshape(1, 1, self.width).clone())
        self.norm = copy.deepcopy(norm) or nn.Identity()  # before the attention
        self.mlp = copy.deepcopy(mlp)  # with its own norm in front
        self.output = copy.deepcopy(output) or nn.Identity()
        self.eval().requires_grad_(False)

    def forward(self, features: torch.Tensor, offsets: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        """Pool once per query. With zero ``offsets`` and ``bias``, each result is the encoder's image embedding.

        features [images, positions, width], offsets [queries, width], bias [queries, positions]
        -> [images, queries, text width]
        """
        keys = self.norm(features)
        query = keys[:, :1] if self.probe is None else self.probe.expand(len(features), -1, -1)
        pooled, _ = self.attention(query + offsets, keys, keys, attn_mask=bias, need_weights=False)
        if self.probe is None:
            pooled = pooled + features[:, :1]
        return self.output(pooled + self.mlp(pooled))
