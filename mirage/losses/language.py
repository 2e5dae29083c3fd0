"""The next-token loss on the replies of some scripts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from mirage.backbones.llm.language_model import LanguageModel
from mirage.errors import InputError
from mirage.losses.script import IMAGE, Script


@dataclass
class Scored:
    loss: torch.Tensor
    """Summed over ``tokens``."""
    tokens: int
    right: torch.Tensor
    """[tokens]: whether the likeliest token is the target."""
    logits: list[torch.Tensor]
    """For each script, [reply tokens, vocabulary]."""
    lengths: list[tuple[int, int]]
    """For each reply: its tokens that were scored, and all of them."""

    def exact(self) -> list[bool]:
        """For each reply, whether greedy decoding would give it. One that was cut off is not right."""
        marks = self.right.cpu().split([scored for scored, _ in self.lengths])
        return [int(some.sum()) == whole for some, (_, whole) in zip(marks, self.lengths, strict=True)]


def score(llm: LanguageModel, scripts: Sequence[Script], max_tokens: int | None = None) -> Scored:
    """A script is cut at ``max_tokens``, or at Llama's context."""
    limit = max_tokens or llm.context
    kept = [[[one for one in reply if one.position + 1 < limit] for reply in script.replies] for script in scripts]
    if not (targets := [(row, *one) for row, replies in enumerate(kept) for reply in replies for one in reply]):
        raise InputError(
            f"No reply of this batch begins within {limit:,} tokens. Raise max_tokens, or show fewer images."
        )
    embeds = embed(llm, scripts)[:, :limit]
    # Padding on the right needs no mask in a causal model.
    hidden = read(llm, embeds, sight(scripts, embeds) if any(script.has_branches for script in scripts) else None)
    rows, positions, wanted = torch.tensor(targets, device=hidden.device).unbind(dim=1)
    # The vocabulary is wide, so logits are taken only where a reply's token comes next.
    logits = llm.llama.get_output_embeddings()(hidden[rows, positions]).float()
    loss = nn.functional.cross_entropy(logits, wanted, reduction="sum")
    lengths = [
        (len(some), len(whole))
        for replies, script in zip(kept, scripts, strict=True)
        for some, whole in zip(replies, script.replies, strict=True)
    ]
    each = logits.split([sum(map(len, replies)) for replies in kept])
    return Scored(loss, len(targets), logits.argmax(dim=-1) == wanted, list(each), lengths)


def embed(llm: LanguageModel, scripts: Sequence[Script]) -> torch.Tensor:
    """[scripts, length, width]"""
    table = llm.llama.get_input_embeddings()
    device = table.weight.device
    # All words in one lookup and all images in one copy: piece by piece, a GPU would mostly wait.
    ids = nn.utils.rnn.pad_sequence([torch.tensor(script.ids) for script in scripts], batch_first=True).to(device)
    embeds = table(ids.clamp(min=0))
    if images := [image for script in scripts for image in script.images]:
        embeds = embeds.masked_scatter((ids == IMAGE)[..., None], torch.cat(images).to(embeds.dtype))
    return embeds


def sight(scripts: Sequence[Script], embeds: torch.Tensor) -> torch.Tensor:
    """Which positions each one sees: [scripts, reader, read]."""
    return torch.stack([script.sees(embeds.shape[1]) for script in scripts]).to(embeds.device)


def read(llm: LanguageModel, embeds: torch.Tensor, sees: torch.Tensor | None, cache: Any = None) -> torch.Tensor:
    """The last hidden states, [scripts, length, width]. With a ``cache``, ``sees`` begins with what that holds."""
    mask = positions = None
    if sees is not None:
        if llm.attention not in ("sdpa", "eager"):  # FlashAttention takes no mask but one of padding
            llm.llama.set_attn_implementation("sdpa")
        mask = torch.zeros_like(sees, dtype=embeds.dtype).masked_fill(~sees, -torch.inf)[:, None]
        positions = sees.sum(dim=-1) - 1
    kept = {"use_cache": False} if cache is None else {"use_cache": True, llm.cache_argument: cache}
    return llm.llama.model(inputs_embeds=embeds, attention_mask=mask, position_ids=positions, **kept).last_hidden_state
