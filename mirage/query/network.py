"""A frozen text encoder with low-rank corrections, two heads, and a decoder that writes plans and points at words.

words -> encoder -> form of the question, and a tag for each word
                 -> decoder -> kinds of plan token, and the word that fills each slot
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from mirage.query.bert import Bert
from mirage.query.config import PlannerConfig
from mirage.query.grammar import MAX_TOKENS
from mirage.query.words import Word
from mirage.runtime import onednn

_MAX_PIECES = 5  # of one word, so that the longest question fits 512 positions


class Inputs(NamedTuple):
    ids: Tensor  # [questions, pieces]
    lists: Tensor  # [questions, pieces]: 1 + the number of the list that holds the word, or 0
    words: Tensor  # [questions, pieces]: 1 + the number of the piece's word; 0 for the frame, -1 for padding


class Pieces:
    """Turns words into the encoder's inputs. Each word is tokenized alone, so none can spell a special token."""

    def __init__(self, folder: Path, lists: Sequence[str]) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._opening, self._closing = self._tokenizer.encode("").ids
        self._lists = {name: number for number, name in enumerate(lists, start=1)}

    def __call__(self, questions: Sequence[Sequence[Word]]) -> Inputs:
        rows = [torch.tensor(self._row(words)) for words in questions]
        ids, lists, words = pad_sequence(rows, batch_first=True, padding_value=-1).unbind(-1)
        return Inputs(ids.clamp(min=0), lists.clamp(min=0), words)

    def count(self, words: Sequence[Word]) -> int:
        return len(self._row(words))

    def _row(self, words: Sequence[Word]) -> list[tuple[int, int, int]]:
        row = [(self._opening, 0, 0)]
        for number, word in enumerate(words, start=1):
            # A declared value is seen as its list's name, so that values never met in training read the same.
            listed = self._lists.get(word.variable or "", 0)
            row += [(piece, listed, number) for piece in _ids(self._tokenizer, word.variable if listed else word.text)]
        return [*row, (self._closing, 0, 0)]


@lru_cache(maxsize=1 << 16)
def _ids(tokenizer: Tokenizer, word: str) -> list[int]:
    ids = tokenizer.encode(word, add_special_tokens=False).ids or [0]
    return ids[:-1][: _MAX_PIECES - 1] + ids[-1:]


class LowRank(nn.Module):
    """A frozen linear layer plus a trained correction that starts at zero."""

    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Linear(frozen.in_features, rank, bias=False)
        self.up = nn.Linear(rank, frozen.out_features, bias=False)
        nn.init.zeros_(self.up.weight)
        self.on = True

    def forward(self, hidden: Tensor) -> Tensor:
        frozen = onednn.linear(hidden, self.frozen.weight, self.frozen.bias)
        return frozen + self.up(self.down(hidden)) if self.on else frozen


class Encoded(NamedTuple):
    forms: Tensor  # [questions, forms]
    tags: Tensor  # [questions, words, tags]
    memory: Tensor  # [questions, 1 + words, width]: the whole question, then each word
    padding: Tensor  # [questions, 1 + words]


class Network(nn.Module):
    def __init__(self, config: PlannerConfig, folder: Path) -> None:
        super().__init__()
        self.encoder = Bert.load(folder)
        for parent in list(self.encoder.modules()):
            for name, child in list(parent.named_children()):
                if isinstance(child, nn.Linear):
                    setattr(parent, name, LowRank(child, config.rank))
        hidden, width = self.encoder.width, config.width
        self.lists = nn.Embedding(1 + len(config.lists), hidden, padding_idx=0)
        self.memory = nn.Sequential(nn.Linear(hidden, width), nn.LayerNorm(width))
        self.form = nn.Linear(width, config.forms)
        self.tag = nn.Linear(width, config.tags)
        self.kinds = nn.Embedding(len(config.kinds), width)
        self.positions = nn.Embedding(MAX_TOKENS + 1, width)
        self.blocks = nn.ModuleList(
            nn.TransformerDecoderLayer(width, 4, 2 * width, 0.0, "gelu", batch_first=True, norm_first=True)
            for _ in range(config.layers)
        )
        self.norm = nn.LayerNorm(width)
        self.next_kind = nn.Linear(width, len(config.kinds))
        self.pointer = nn.Linear(width, width)
        for table, spread in ((self.lists, 0.03), (self.kinds, 0.3), (self.positions, 0.3)):
            table.weight.data *= spread

    def encode(self, inputs: Inputs) -> Encoded:
        hidden = self.encoder(inputs.ids, inputs.words >= 0, self.lists(inputs.lists))
        numbers = torch.arange(int(inputs.words.max()) + 1, device=hidden.device)
        belongs = (inputs.words[:, None] == numbers[:, None]).to(hidden.dtype)  # [questions, 1 + words, pieces]
        sizes = belongs.sum(-1, keepdim=True)
        memory = self.memory(belongs @ hidden / sizes.clamp(min=1))
        return Encoded(self.form(memory[:, 0]), self.tag(memory[:, 1:]), memory, sizes[..., 0] == 0)

    def meanings(self, inputs: Inputs) -> Tensor:
        """Unit vectors, [texts, hidden], from the encoder as it was published: to match sentences by their meaning."""
        corrections = [module for module in self.encoder.modules() if isinstance(module, LowRank)]
        try:
            for module in corrections:
                module.on = False
            hidden = self.encoder(inputs.ids, inputs.words >= 0)
        finally:
            for module in corrections:
                module.on = True
        return nn.functional.normalize((hidden * (inputs.words >= 0)[..., None]).sum(dim=1), dim=-1)

    def decode(self, encoded: Encoded, kinds: Tensor) -> tuple[Tensor, Tensor]:
        """At each token, logits of the next kind and, were this token a slot, of the word that fills it."""
        steps = kinds.shape[1]
        hidden = self.kinds(kinds) + self.positions.weight[:steps] + encoded.memory[:, :1]
        ahead = torch.ones(steps, steps, dtype=torch.bool, device=kinds.device).triu(1)
        padding = encoded.padding if len(kinds) > 1 else None  # torch imports SymPy to check such a mask
        for block in self.blocks:
            hidden = block(hidden, encoded.memory, tgt_mask=ahead, memory_key_padding_mask=padding)
        hidden = self.norm(hidden)
        pointed = self.pointer(hidden) @ encoded.memory[:, 1:].mT / hidden.shape[-1] ** 0.5  # [questions, steps, words]
        return self.next_kind(hidden), pointed.float().masked_fill(encoded.padding[:, None, 1:], -1e4)

    def own_tensors(self) -> dict[str, Tensor]:
        """What a planner's folder stores: all but the frozen encoder."""
        return {
            name: tensor
            for name, tensor in self.state_dict().items()
            if not name.startswith("encoder.") or name.endswith((".down.weight", ".up.weight"))
        }
