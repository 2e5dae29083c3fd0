"""The planner's text encoder, under the names that BERT's checkpoints use.

Importing transformers' own would double the time of a search from the command line, and add a third to its memory.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mirage.errors import LoadError
from mirage.runtime import hub


class Bert(nn.Module):
    """Without dropout or the pooler, and for one segment."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.width: int = config["hidden_size"]
        rows = {"word": "vocab_size", "position": "max_position_embeddings", "token_type": "type_vocab_size"}
        tables = {f"{kind}_embeddings": hub.empty_table(config[count], self.width) for kind, count in rows.items()}
        self.embeddings = nn.ModuleDict(tables | {"LayerNorm": _norm(config)})
        layers = nn.ModuleList(_Layer(config) for _ in range(config["num_hidden_layers"]))
        self.encoder: Any = nn.ModuleDict({"layer": layers})

    @classmethod
    def load(cls, folder: Path) -> Bert:
        """Frozen, and in float32."""
        config = hub.read_json(folder / "config.json")
        if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
            raise LoadError(f"The planner's encoder must be a BERT with GELU, such as MiniLM. {folder} is not.")
        with hub.naming(folder):
            with torch.device("meta"):
                bert = cls(config)
            hub.fill(bert, folder)
        return bert.eval().requires_grad_(False)

    def forward(self, ids: Tensor, present: Tensor, added: Tensor | float = 0.0) -> Tensor:
        """[texts, pieces] each, and what is ``added`` to the pieces' embeddings -> [texts, pieces, width]"""
        tables: Any = self.embeddings
        hidden = tables.word_embeddings(ids) + added + tables.token_type_embeddings.weight[0]
        hidden = tables.LayerNorm(hidden + tables.position_embeddings.weight[: ids.shape[1]])
        for layer in self.encoder.layer:
            hidden = layer(hidden, present[:, None, None])
        return hidden


class _Layer(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self._heads, width, wide = config["num_attention_heads"], config["hidden_size"], config["intermediate_size"]
        projections = nn.ModuleDict({name: nn.Linear(width, width) for name in ("query", "key", "value")})
        self.attention: Any = nn.ModuleDict({"self": projections, "output": _Output(width, config)})
        self.intermediate = nn.ModuleDict({"dense": nn.Linear(width, wide)})
        self.output = _Output(wide, config)

    def forward(self, hidden: Tensor, present: Tensor) -> Tensor:
        parts = (projection(hidden) for projection in self.attention["self"].values())
        query, key, value = (part.unflatten(-1, (self._heads, -1)).transpose(1, 2) for part in parts)
        attended = nn.functional.scaled_dot_product_attention(query, key, value, present).transpose(1, 2).flatten(2)
        hidden = self.attention["output"](attended, hidden)
        return self.output(nn.functional.gelu(self.intermediate["dense"](hidden)), hidden)


class _Output(nn.Module):
    def __init__(self, inputs: int, config: dict[str, Any]) -> None:
        super().__init__()
        self.dense, self.LayerNorm = nn.Linear(inputs, config["hidden_size"]), _norm(config)

    def forward(self, hidden: Tensor, residual: Tensor) -> Tensor:
        return self.LayerNorm(self.dense(hidden) + residual)


def _norm(config: dict[str, Any]) -> nn.LayerNorm:
    return nn.LayerNorm(config["hidden_size"], config.get("layer_norm_eps", 1e-12))
