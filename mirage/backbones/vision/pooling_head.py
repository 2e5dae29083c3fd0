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
        query = keys[:, :1] if self.probe is None else self.probe
        pooled = self._attend(query + offsets, keys, bias)
        if self.probe is None:
            pooled = pooled + features[:, :1]
        return self.output(pooled + self.mlp(pooled))

    def _attend(self, queries: torch.Tensor, patches: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        """What ``self.attention`` computes, in another order. queries [images or 1, queries, width]

        Queries are few and patches many. So the key weights are applied to the queries, and the value weights to the
        pooled patches. The key bias drops out: it adds the same to all of a query's scores.
        """
        heads, count = self.attention.num_heads, queries.shape[1]
        to_query, to_key, to_value = self.attention.in_proj_weight.chunk(3)
        query_bias, _, value_bias = self.attention.in_proj_bias.chunk(3)
        queries = nn.functional.linear(queries, to_query, query_bias).unflatten(-1, (heads, -1))
        queries = queries * queries.shape[-1] ** -0.5
        probes = torch.einsum("iqhd,hdw->ihqw", queries, to_key.unflatten(0, (heads, -1))).flatten(1, 2)
        scores = (probes @ patches.mT).unflatten(1, (heads, count)) + bias  # [images, heads, queries, positions]
        pooled = (scores.softmax(dim=-1).flatten(1, 2) @ patches).unflatten(1, (heads, count))
        values = torch.einsum("ihqw,hdw->iqhd", pooled, to_value.unflatten(0, (heads, -1))).flatten(2)
        return self.attention.out_proj(values + value_bias)
