"""The next-token loss: laying out what Llama reads, and scoring the replies in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import torch
from torch import nn

from mirage.backbones.llm.language_model import LanguageModel
from mirage.backbones.llm.prompt import Piece, Prompt, length
from mirage.errors import InputError
from mirage.losses.batch import Sample

_UNSCORED = -100
_PADDING = -1


@dataclass
class Script:
    """One sequence. Branch 0 is seen by all that follows; another branch sees only branch 0 and itself."""

    pieces: list[Piece] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)
    branches: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    replies: list[slice] = field(default_factory=list)

    def add(self, context: Sequence[Piece], reply: list[int], branch: int = 0) -> None:
        size = length(context) + len(reply)
        start = self.branches.count(0)
        self.pieces += [*context, reply]
        self.targets += [_UNSCORED] * length(context) + reply
        self.branches += [branch] * size
        self.positions += range(start, start + size)
        if reply:
            self.replies.append(slice(len(self.targets) - len(reply), len(self.targets)))


def conversation(
    prompt: Prompt, images: Sequence[torch.Tensor], turns: Sequence[tuple[str, str]], *, packed: bool = False
) -> Script:
    """Packed questions share one reading of the images, and are each read just as if they had been asked alone."""
    shown = [prompt.image(image) for image in images]
    script = Script()
    shared = 1 + sum(map(len, shown)) if shown else 0  # the opening and the images
    for number, (question, answer) in enumerate(turns):
        reply = prompt.reply(answer) + prompt.end_of_reply
        if not packed:
            script.add([prompt.next_turn(question)] if number else prompt.turn(shown, question), reply)
            continue
        pieces = prompt.turn(shown, question)
        if not number:
            script.add(pieces[:shared], [])
        script.add(pieces[shared:], reply, branch=number + 1)
    return script


def script(prompt: Prompt, images: Sequence[torch.Tensor], sample: Sample) -> Script:
    """``images`` are those of the whole batch, projected."""
    if sample.turns:
        rows = compress(sample.pictures, sample.relevant) if sample.shown is None else sample.shown
        return conversation(prompt, [images[row] for row in rows], sample.turns, packed=sample.packed)
    captioned = Script()
    captioned.add(*prompt.caption(prompt.image(images[sample.pictures[0]]), sample.caption or ""))
    return captioned


@dataclass
class Scored:
    loss: torch.Tensor
    """Summed over ``tokens``."""
    tokens: int
    right: torch.Tensor
    """[scripts, length]: where the likeliest token is the target."""
    logits: list[torch.Tensor]
    """For each script, [reply tokens, vocabulary]."""
    scripts: Sequence[Script]

    def accuracy(self) -> tuple[float, int]:
        """The share of replies that greedy decoding would give exactly, and their number."""
        right = self.right.cpu()
        exact = [
            reply.stop <= right.shape[1] and bool(right[row, reply].all())  # one that was cut off is not right
            for row, script in enumerate(self.scripts)
            for reply in script.replies
        ]
        return sum(exact) / len(exact), len(exact)


def score(llm: LanguageModel, scripts: Sequence[Script], max_tokens: int | None = None) -> Scored:
    """A script is cut at ``max_tokens``, or at Llama's context."""
    limit = max_tokens or llm.context
    table = llm.llama.get_input_embeddings()
    device = table.weight.device

    def padded(rows: list[list[int]], value: int) -> torch.Tensor:
        tensors = [torch.tensor(row[:limit], dtype=torch.long) for row in rows]
        return nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=value)

    targets = padded([script.targets for script in scripts], _UNSCORED)  # [scripts, length]
    if not (tokens := int((targets != _UNSCORED).sum())):
        raise InputError(
            f"No reply of this batch begins within {limit:,} tokens. Raise max_tokens, or show fewer images."
        )
    # All words in one lookup and all images in one copy: piece by piece, a GPU would mostly wait.
    ids = [[i for p in script.pieces for i in (p if isinstance(p, list) else [-1] * len(p))] for script in scripts]
    whole = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in ids], batch_first=True).to(device)
    embeds = table(whole.clamp(min=0))
    if images := [piece for script in scripts for piece in script.pieces if not isinstance(piece, list)]:
        embeds = embeds.masked_scatter((whole < 0)[..., None], torch.cat(images).to(embeds.dtype))

    branches = padded([script.branches for script in scripts], _PADDING).to(device)
    mask = branches != _PADDING
    if any(script.branches[-1] for script in scripts):
        if llm.attention != "sdpa":  # FlashAttention takes no mask but one of padding
            llm.llama.set_attn_implementation("sdpa")
        sees = (branches[:, None] == 0) | (branches[:, None] == branches[..., None])  # [scripts, reader, read]
        mask = torch.zeros_like(sees, dtype=embeds.dtype).masked_fill(~sees.tril(), -torch.inf)[:, None]
    positions = padded([script.positions for script in scripts], 0).to(device)
    decoder = llm.llama.model
    hidden = decoder(inputs_embeds=embeds[:, :limit], attention_mask=mask, position_ids=positions, use_cache=False)

    counts = (targets != _UNSCORED).sum(dim=1).tolist()
    targets = targets.to(device)
    scored = targets != _UNSCORED
    # The vocabulary is wide, so logits are taken only where a reply's token comes next.
    logits = llm.llama.get_output_embeddings()(hidden.last_hidden_state[:, :-1][scored[:, 1:]]).float()
    right = torch.zeros_like(scored).masked_scatter(scored, logits.argmax(dim=-1) == targets[scored])
    loss = nn.functional.cross_entropy(logits, targets[scored], reduction="sum")
    return Scored(loss, tokens, right, list(logits.split(counts)), scripts)
