"""Laying out Llama's input. A user's words and our control tokens are tokenised apart, so neither becomes the other."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch

Piece = list[int] | torch.Tensor  # token ids, or embeddings [length, Llama's width]

_IMAGE_EDGE = "<fake_token_around_image>"
_WHOLE_IMAGE = "<global-img>"
_SLOT = "\ue000"  # a private-use character, which marks a turn's words in a rendered chat template
_CAPTION_REQUEST = "Describe this image briefly."


class Prompt(ABC):
    """A conversation is ``turn``, ``reply`` and ``end_of_reply``, then the same again with ``next_turn``."""

    def __init__(self, tokenizer: Any, end_of_reply: list[int]) -> None:
        self.tokenizer = tokenizer
        self.end_of_reply = end_of_reply
        self.start: list[int] = [] if tokenizer.bos_token_id is None else [tokenizer.bos_token_id]

    @abstractmethod
    def turn(self, images: Sequence[Sequence[Piece]], question: str) -> list[Piece]:
        """The first turn: the images, each from ``image``, then the question."""

    @abstractmethod
    def next_turn(self, question: str) -> list[int]: ...

    @abstractmethod
    def image(self, whole: torch.Tensor, close_ups: Sequence[Sequence[torch.Tensor]] = ()) -> list[Piece]: ...

    @abstractmethod
    def reply(self, text: str) -> list[int]: ...

    @abstractmethod
    def caption(self, image: Sequence[Piece], text: str) -> tuple[list[Piece], list[int]]:
        """For alignment: what Llama is shown, given the pieces from ``image``, and the ids that should follow."""

    def words(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"]

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False).strip()


class ChatPrompt(Prompt):
    """The layout that the language model was itself tuned on."""

    def __init__(self, tokenizer: Any, *, smolvlm: bool) -> None:
        super().__init__(tokenizer, end_of_reply=[])
        self._smolvlm = smolvlm
        end, again = tokenizer.eos_token or "", "\nUser: "
        if smolvlm:
            before, after, end = "<|im_start|>User:", "<end_of_utterance>\nAssistant:", "<end_of_utterance>"
        elif tokenizer.chat_template:
            before, after = _rendered(tokenizer, ["user"])
            if len(parts := _rendered(tokenizer, ["user", "assistant", "user"])) == 4:
                # Between a reply and the next question lies the control token that ends a turn, then the rest.
                ends = [token for token in tokenizer.get_added_vocab() if parts[2].lstrip().startswith(token)]
                end = max(ends, key=len, default=end)
                again = parts[2].split(end, 1)[-1] if end else parts[2]
        else:
            before, after = f"{tokenizer.bos_token or ''}User: ", "\nAssistant:"
        self._before, self._after, self._again, self.end_of_reply = map(self._control, (before, after, again, end))
        self._reply_lead = "" if after[-1].isspace() else " "

    def turn(self, images: Sequence[Sequence[Piece]], question: str) -> list[Piece]:
        return [self._before, *(piece for image in images for piece in image), self.words(question), self._after]

    def next_turn(self, question: str) -> list[int]:
        return [*self._again, *self.words(question), *self._after]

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

    def caption(self, image: Sequence[Piece], text: str) -> tuple[list[Piece], list[int]]:
        return self.turn([image], _CAPTION_REQUEST), self.reply(text) + self.end_of_reply

    def _control(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, split_special_tokens=False)["input_ids"]


def _rendered(tokenizer: Any, roles: list[str]) -> list[str]:
    """What the chat template puts before, between and after these turns."""
    turns = [{"role": role, "content": _SLOT} for role in roles]
    return tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True).split(_SLOT)


def length(pieces: Sequence[Piece]) -> int:
    return sum(map(len, pieces))
