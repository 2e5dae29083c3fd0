"""The reader: a Llama that is shown images as embeddings, and replies."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import transformers
from torch import nn

from mirage.modules import lora, quick_llama
from mirage.modules.detail import DetailTower
from mirage.modules.prompt import Piece, Prompt


class Reader(nn.Module):
    fast = False
    """Whether to write replies with bfloat16 weights, where that is quicker. Likelihoods never use them."""

    def __init__(
        self, llama: Any, prompt: Prompt, detail: DetailTower | None, stop_ids: list[int], whole: Any = None
    ) -> None:
        """``whole`` is the transformers model that the Llama is a part of, through which it is saved."""
        super().__init__()
        self._whole = [whole or llama]  # in a list, or torch would count its tensors a second time
        self._twin: list[Any] = []  # likewise; made for the first reply that is written
        self._tuned = False
        self.llama = llama
        self.prompt = prompt
        self.detail = detail
        self.stop_ids = stop_ids
        self.context: int = llama.config.max_position_embeddings
        # transformers renamed it within the releases that we support.
        self._cache_argument = "cache" if "cache" in inspect.signature(llama.forward).parameters else "past_key_values"

    @property
    def whole(self) -> Any:
        return self._whole[0]

    @property
    def tuned(self) -> bool:
        """Whether Llama's own weights may differ from the files that they came from."""
        return self._tuned or self.llama.get_input_embeddings().weight.requires_grad

    def unfreeze(self) -> None:
        """Make all of Llama trainable. From now on it is saved with the model, even if it is frozen again."""
        self._tuned = True
        self.llama.requires_grad_(True)

    def reading(self, *, compressed: bool) -> AbstractContextManager[None]:
        """LoRA was trained on the 32 tokens, so it is off while Llama reads anything else."""
        return nullcontext() if compressed else lora.switched_off(self.llama)

    def embed(self, pieces: Sequence[Piece]) -> torch.Tensor:
        """[1, length, width]"""
        table = self.llama.get_input_embeddings()
        rows = [table(self._ids(piece)) if isinstance(piece, list) else piece.to(table.weight) for piece in pieces]
        return torch.cat(rows)[None]

    def generate(self, pieces: Sequence[Piece], max_new_tokens: int) -> tuple[str, bool]:
        """The greedy reply, and whether it ended by itself."""
        llama = self._writer()
        logits, cache = self._begin(llama, pieces)
        reply: list[int] = []
        while (token := int(logits[-1].argmax())) not in self.stop_ids and len(reply) < max_new_tokens:
            reply.append(token)
            logits = self._continue(llama, [token], cache)
        return self.prompt.decode(reply), token in self.stop_ids

    def log_likelihoods(self, pieces: Sequence[Piece], replies: Sequence[list[int]]) -> torch.Tensor:
        """The log-probability that the reply begins with each of ``replies``. The prompt is read once."""
        first, cache = self._begin(self.llama, pieces)
        totals = []
        for ids in replies:
            logits = first  # [1, vocabulary], then one more row per further token
            if len(ids) > 1:
                logits = torch.cat([first, self._continue(self.llama, ids[:-1], cache)])
                cache.crop(1 - len(ids))
            totals.append(logits.float().log_softmax(dim=-1).gather(1, self._ids(ids)[:, None]).sum())
        return torch.stack(totals).cpu()

    def choose(self, pieces: Sequence[Piece], choices: Sequence[str]) -> torch.Tensor:
        """Log-probabilities over ``choices``, whichever way the model capitalises them."""
        spellings = [{tuple(self.prompt.reply(text)) for text in (one, one[0].upper() + one[1:])} for one in choices]
        replies = sorted(set().union(*spellings))
        starts = dict(zip(replies, self.log_likelihoods(pieces, list(map(list, replies))).double().exp(), strict=True))
        chances = torch.stack([torch.stack([_alone(reply, starts) for reply in group]).sum() for group in spellings])
        return chances.clamp(min=1e-300).log().log_softmax(dim=0)

    def _writer(self) -> Any:
        if not self.fast or self.tuned or lora.parameters(self.llama) or not quick_llama.fits(self.llama):
            self._twin = []  # its rounded weights would go stale
            return self.llama
        self._twin = self._twin or [quick_llama.twin(self.llama)]
        return self._twin[0]

    def _begin(self, llama: Any, pieces: Sequence[Piece]) -> tuple[torch.Tensor, Any]:
        """The logits of the reply's first token, [1, vocabulary], and the prompt's keys and values."""
        cache = transformers.DynamicCache(config=self.llama.config)
        options = {self._cache_argument: cache, "use_cache": True, "logits_to_keep": 1}
        return llama(inputs_embeds=self.embed(pieces), **options).logits[0], cache

    def _continue(self, llama: Any, ids: list[int], cache: Any) -> torch.Tensor:
        return llama(input_ids=self._ids(ids)[None], use_cache=True, **{self._cache_argument: cache}).logits[0]

    def _ids(self, ids: list[int]) -> torch.Tensor:
        return torch.tensor(ids, dtype=torch.long, device=self.llama.get_input_embeddings().weight.device)


def _alone(reply: tuple[int, ...], starts: dict[tuple[int, ...], torch.Tensor]) -> torch.Tensor:
    """The chance of ``reply`` without that of the choices it begins, or "red" would always beat "red wine"."""
    chance = starts[reply]
    for other in starts:
        if len(other) > len(reply) and other[: len(reply)] == reply:
            chance = chance - _alone(other, starts)
    return chance
