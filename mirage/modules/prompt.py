"""Laying out Llama's input. A user's words and our control tokens are tokenised apart, so neither becomes the other."""

from collections.abc import Sequence
from typing import Any

import torch

Piece = list[int] | torch.Tensor  # token ids, or embeddings [length, Llama's width]

_IMAGE_EDGE = "<fake_token_around_image>"
_WHOLE_IMAGE = "<global-img>"
_SLOT = "\ue000"  # a private-use character, which marks the user's turn in a rendered chat template


class PromptFormat:
    """One user turn: the images, then the question."""

    def __init__(self, tokenizer: Any, *, smolvlm: bool) -> None:
        self.tokenizer = tokenizer
        self._smolvlm = smolvlm
        if smolvlm:
            before, after = "<|im_start|>User:", "<end_of_utterance>\nAssistant:"
        elif tokenizer.chat_template:
            turn = [{"role": "user", "content": _SLOT}]
            before, after = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True).split(_SLOT)
        else:
            before, after = f"{tokenizer.bos_token or ''}User: ", "\nAssistant:"
        self._before, self._after = self._control(before), self._control(after)
        self._reply_lead = "" if after[-1].isspace() else " "

    def turn(self, images: Sequence[Sequence[Piece]], question: str) -> list[Piece]:
        return [self._before, *(piece for image in images for piece in image), self.words(question), self._after]

    def image(self, whole: torch.Tensor, close_ups: Sequence[Sequence[torch.Tensor]] = ()) -> list[Piece]:
        """One image's embeddings, with the markers that the model was trained to find around them."""
        if not self._smolvlm:
            return [whole]
        pieces: list[Piece] = []
        gap = ""
        for row, views in enumerate(close_ups, start=1):
            for column, view in enumerate(views, start=1):
                pieces += [self._control(f"{gap}{_IMAGE_EDGE}<row_{row}_col_{column}>"), view]
                gap = ""
            gap = "\n"
        return [*pieces, self._control(f"{gap * 2}{_IMAGE_EDGE}{_WHOLE_IMAGE}"), whole, self._control(_IMAGE_EDGE)]

    def reply(self, text: str) -> list[int]:
        return self.words(self._reply_lead + text)

    def words(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"]

    def _control(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, split_special_tokens=False)["input_ids"]


def length(pieces: Sequence[Piece]) -> int:
    return sum(map(len, pieces))
