"""The stages that first teach Llama to read an image's tokens. Llama itself stays frozen."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import nn

from mirage.errors import InputError
from mirage.losses.batch import Batch
from mirage.training.data.names import read_words
from mirage.training.stage import Stage


class Alignment(Stage):
    """Trains the Q-Former and the projector to make Llama say each image's caption."""

    def __init__(self, max_tokens: int | None = None, gradient_checkpointing: bool = False, **stage: Any) -> None:
        """
        Args:
            max_tokens: where a sequence is cut. By default, at Llama's context.
            gradient_checkpointing: compute Llama's activations twice, instead of keeping them.
        """
        super().__init__(**stage)
        self._max_tokens, self._checkpointing = max_tokens, gradient_checkpointing

    def choose_trained(self) -> None:
        self.frozen_llm(checkpointing=self._checkpointing)
        self.thaw(self.backbone.qformer, self.backbone.projector)

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        captioned = [replace(one, turns=(), queries=()) for one in batch.samples if one.caption is not None]
        if not captioned:
            raise InputError("Alignment needs captions, and this data has none. Use CaptionData.")
        scored = self.model(replace(batch, samples=captioned, max_tokens=self._max_tokens)).language
        return {"language": self.mean(scored.loss, scored.tokens)}


class WordAlignment(Stage):
    """Fits the projector to map each token to Llama's embeddings of the words that it matches.

    No Llama layer runs and no label is read, yet a frozen Llama starts out half understanding the tokens.
    """

    def __init__(self, words: Path, sharpness: float = 100.0, **stage: Any) -> None:
        """
        Args:
            words: a wide vocabulary, a word or phrase on each line.
            sharpness: multiplies a token's matches before they weigh the words.
        """
        super().__init__(**stage)
        self._words, self._sharpness = words, sharpness

    def choose_trained(self) -> None:
        if not hasattr(self.backbone.retriever, "matches"):
            raise InputError("This model's tokens are not in a text space, so they match no words. Use Alignment.")
        self.frozen_llm()
        self.thaw(self.backbone.projector)

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        queries, embeddings = self._vocabulary
        with torch.no_grad():
            tokens = self.model(replace(batch, samples=[])).tokens
            retriever: Any = self.backbone.retriever
            weights = (self._sharpness * retriever.matches(tokens, queries)).softmax(dim=-1)
            # A blend of words is shorter than a word.
            wanted = nn.functional.normalize((weights @ embeddings).float(), dim=-1) * embeddings.norm(dim=-1).mean()
        error = (self.backbone.project(tokens).float() - wanted).square().sum(dim=-1) / wanted.square().sum(dim=-1)
        return {"words": self.mean(error.sum(), error.numel())}

    @cached_property
    def _vocabulary(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Each word for the retriever, and as Llama embeds it: the mean of its pieces."""
        words, llm = read_words(self._words), self.backbone.load_llm()
        with torch.no_grad():
            embeddings = [llm.embed([llm.prompt.words(f" {word}")])[0].float().mean(dim=0) for word in words]
        return torch.stack(list(self.backbone.embed(words))), torch.stack(embeddings)
