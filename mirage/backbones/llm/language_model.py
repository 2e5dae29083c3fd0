"""A Llama that is shown images as embeddings, and replies."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import nn

from mirage.backbones.llm import lora, twins
from mirage.backbones.llm.prompt import Piece, Prompt
from mirage.backbones.vision.detail import DetailTower
from mirage.backbones.weights import Derived, Snapshot
from mirage.runtime import onednn


class LanguageModel(nn.Module):
    fast = False
    """Whether to reply with fewer bits, where that is quicker."""

    def __init__(
        self, llama: Any, prompt: Prompt, detail: DetailTower | None, stop_ids: list[int], whole: Any = None
    ) -> None:
        """``whole`` is the transformers model that the Llama is a part of, through which it is saved."""
        super().__init__()
        self._whole = [whole or llama]  # in a list, or torch would count its tensors a second time
        self._twins: dict[bool, Derived[Any]] = {False: Derived(), True: Derived()}  # by whether LoRA is on
        self.llama = llama
        self.prompt = prompt
        self.detail = detail
        self.stop_ids = stop_ids
        self.context: int = llama.config.max_position_embeddings
        self._snapshot = Snapshot(self._base_parameters())
        # transformers renamed it within the releases that we support.
        self.cache_argument = "cache" if "cache" in inspect.signature(llama.forward).parameters else "past_key_values"

    @property
    def whole(self) -> Any:
        return self._whole[0]

    @property
    def tuned(self) -> bool:
        """Whether its own weights, LoRA apart, are in training or differ from the files that they came from."""
        parameters = self._base_parameters()
        return any(one.requires_grad for _, one in parameters) or self._snapshot.differs(parameters)

    @property
    def attention(self) -> str:
        return self.llama.config._attn_implementation  # noqa: SLF001

    @property
    def has_lora(self) -> bool:
        return hasattr(self.llama, "peft_config")

    def without_lora(self) -> AbstractContextManager[None]:
        """LoRA was trained on the 32 tokens, so it is off while Llama reads anything else."""
        return lora.switched_off(self.llama) if self.has_lora else nullcontext()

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
        llama = self._writer() if lora.is_on(self.llama) else self.llama
        first, cache = self._begin(llama, pieces)
        # [tokens, vocabulary], by all of a reply but its last token. The ten digits share theirs.
        logs: dict[tuple[int, ...], torch.Tensor] = {(): first.float().log_softmax(dim=-1)}
        for lead in dict.fromkeys(tuple(ids[:-1]) for ids in replies if len(ids) > 1):
            logs[lead] = torch.cat([logs[()], self._continue(llama, list(lead), cache).float().log_softmax(dim=-1)])
            cache.crop(-len(lead))
        return torch.stack([logs[tuple(ids[:-1])].gather(1, self._ids(ids)[:, None]).sum() for ids in replies]).cpu()

    def choose(self, pieces: Sequence[Piece], choices: Sequence[str]) -> torch.Tensor:
        """Log-probabilities over ``choices``, whichever way the model capitalises them."""
        spellings = [{tuple(self.prompt.reply(text)) for text in (one, one[0].upper() + one[1:])} for one in choices]
        replies = sorted(set().union(*spellings))
        starts = dict(zip(replies, self.log_likelihoods(pieces, list(map(list, replies))).double().exp(), strict=True))
        probs = torch.stack([torch.stack([_alone(reply, starts) for reply in group]).sum() for group in spellings])
        return probs.clamp(min=1e-300).log().log_softmax(dim=0)

    def _base_parameters(self) -> list[tuple[str, torch.Tensor]]:
        return [(name.replace(".base_layer", ""), one) for name, one in self.named_parameters() if ".lora_" not in name]

    def _writer(self) -> Any:
        if not self.fast or self.llama.training or torch.is_autocast_enabled("cpu"):
            return self.llama
        twin = self._twins[lora.is_on(self.llama)].get(self.llama.parameters(), self._twin)
        return self.llama if twin is None else twin

    def _twin(self) -> Any:
        if self.tuned or not twins.fits(self.llama):
            return None
        return twins.in_int8(self.llama) if lora.is_on(self.llama) else twins.in_bfloat16(self.llama)

    def _begin(self, llama: Any, pieces: Sequence[Piece]) -> tuple[torch.Tensor, Any]:
        """The logits of the reply's first token, [1, vocabulary], and the prompt's keys and values."""
        import transformers

        cache = transformers.DynamicCache(config=self.llama.config)
        options = {self.cache_argument: cache, "use_cache": True, "logits_to_keep": 1}
        embedded = self.embed(pieces)
        with onednn.Products() if self.fast and embedded.is_cpu else nullcontext():
            return llama(inputs_embeds=embedded, **options).logits[0], cache

    def _continue(self, llama: Any, ids: list[int], cache: Any) -> torch.Tensor:
        return llama(input_ids=self._ids(ids)[None], use_cache=True, **{self.cache_argument: cache}).logits[0]

    def _ids(self, ids: list[int]) -> torch.Tensor:
        return torch.tensor(ids, dtype=torch.long, device=self.llama.get_input_embeddings().weight.device)


def _alone(reply: tuple[int, ...], starts: dict[tuple[int, ...], torch.Tensor]) -> torch.Tensor:
    """The probability of ``reply`` without that of the choices it begins, or "red" would always beat "red wine"."""
    prob = starts[reply]
    for other in starts:
        if len(other) > len(reply) and other[: len(reply)] == reply:
            prob = prob - _alone(other, starts)
    return prob
