"""The paper's prompt: Vicuna's wording, whatever chat template the Llama came with."""

import re
from collections.abc import Sequence
from typing import Any

import torch

from mirage.backbones.llm.prompt import Piece, Prompt

_OPENING = (
    "A chat between a curious user and an artificial intelligence assistant. "
    "The assistant gives helpful, detailed, and polite answers to the user's questions. USER: "
)
_END_OF_TEXT = "<|end_of_text|>"  # what Llama 3.1 is taught to end on, though its tokenizer's own end is another
_LOOSE_SPACE = re.compile(r" ([.?!,]|n't|'m|'s|'ve|'re)| (') ")


class PaperPrompt(Prompt):
    def __init__(self, tokenizer: Any) -> None:
        super().__init__(
            tokenizer, end_of_reply=[tokenizer.get_added_vocab().get(_END_OF_TEXT, tokenizer.eos_token_id)]
        )

    def turn(self, images: Sequence[Sequence[Piece]], question: str) -> list[Piece]:
        if not images:
            return [self.start + self.words(f"{_OPENING}{question} ASSISTANT:")]
        shown = (piece for image in images for piece in image)
        return [self.start + self.words(_OPENING), *shown, self.words(f"\n{question} ASSISTANT:")]

    def next_turn(self, question: str) -> list[int]:
        return self.words(f"USER: {question} ASSISTANT:")

    def image(self, whole: torch.Tensor, close_ups: Sequence[Sequence[torch.Tensor]] = ()) -> list[Piece]:
        return [whole]

    def reply(self, text: str) -> list[int]:
        return self.words(f" {text}")

    def caption(self, image: Sequence[Piece], text: str) -> tuple[list[Piece], list[int]]:
        return [self.start, *image], self.words(f"{text}\n")

    def decode(self, ids: list[int]) -> str:
        text = super().decode(ids)
        # The authors' release of transformers obeyed this setting; later ones do not.
        return _LOOSE_SPACE.sub(r"\1\2", text) if self.tokenizer.clean_up_tokenization_spaces else text
