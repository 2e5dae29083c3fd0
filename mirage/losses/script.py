"""Laying out what Llama reads in training, and which token should follow where."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch

from mirage.backbones.llm.prompt import Piece, Prompt
from mirage.losses.batch import Sample

IMAGE = -1  # in place of a token id
_ROOT = -1


class Target(NamedTuple):
    position: int
    token: int


class Script:
    """A prefix tree. A position sees only the path to it, so whatever several questions begin with is read once."""

    def __init__(self) -> None:
        self.ids: list[int] = []
        self.images: list[torch.Tensor] = []
        """The embeddings that go where ``ids`` has ``IMAGE``, in order."""
        self.replies: list[list[Target]] = []
        self._parents: list[int] = []
        self._children: dict[tuple[int, int], int] = {}

    def read(self, pieces: Sequence[Piece], after: int = _ROOT) -> int:
        """Returns the last position."""
        for piece in pieces:
            if isinstance(piece, list):
                for token in piece:
                    if (after, token) not in self._children:
                        self._children[after, token] = self._append(token, after)
                    after = self._children[after, token]
            else:
                self.images.append(piece)
                for _ in range(len(piece)):
                    after = self._append(IMAGE, after)
        return after

    def reply(self, tokens: list[int], after: int) -> int:
        """The last token is only predicted. Returns the position that predicts it."""
        positions = [after]
        for token in tokens[:-1]:
            positions.append(self.read([[token]], positions[-1]))
        self.replies.append(list(map(Target, positions, tokens)))
        return positions[-1]

    @property
    def has_branches(self) -> bool:
        return self._parents != list(range(_ROOT, len(self.ids) - 1))

    def sees(self, size: int) -> torch.Tensor:
        """[reader, read], cut or padded to ``size``. Padding sees itself alone."""
        sees = np.eye(size, dtype=bool)
        for position, parent in enumerate(self._parents[:size]):
            if parent != _ROOT:
                sees[position] |= sees[parent]
        return torch.from_numpy(sees)

    def _append(self, token: int, parent: int) -> int:
        self.ids.append(token)
        self._parents.append(parent)
        return len(self.ids) - 1


def conversation(
    prompt: Prompt, images: Sequence[torch.Tensor], turns: Sequence[tuple[str, str]], *, packed: bool = False
) -> Script:
    """Packed questions share one reading of the images, and are each read just as if they had been asked alone."""
    shown, script = [prompt.image(image) for image in images], Script()
    shared = 1 + sum(map(len, shown)) if shown else 0  # the opening and the images
    after = script.read(prompt.turn(shown, turns[0][0])[:shared])
    unread: list[int] = []
    for question, answer in turns:
        reply = prompt.reply(answer) + prompt.end_of_reply
        asked = [unread, prompt.next_turn(question)] if unread else prompt.turn(shown, question)[shared:]
        end = script.reply(reply, script.read(asked, after))
        if not packed:
            after, unread = end, reply[-1:]
    return script


def lay_out(prompt: Prompt, images: Sequence[torch.Tensor], sample: Sample) -> Script:
    """``images`` are those of the whole batch, projected."""
    if sample.turns:
        rows = compress(sample.pictures, sample.relevant) if sample.shown is None else sample.shown
        return conversation(prompt, [images[row] for row in rows], sample.turns, packed=sample.packed)
    script = Script()
    context, caption = prompt.caption(prompt.image(images[sample.pictures[0]]), sample.caption or "")
    script.reply(caption, script.read(context))
    return script
