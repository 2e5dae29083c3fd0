"""The stages that first teach Llama to read an image's tokens. Llama itself stays frozen."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import nn

from mirage.config import MirageConfig
from mirage.errors import InputError
from mirage.training import language
from mirage.training.data.names import read_words
from mirage.training.data.samples import Batch
from mirage.training.relevance import Texts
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
        self.frozen_reader(checkpointing=self._checkpointing)
        self.thaw(self.model.qformer, self.model.projector)

    def trained_config(self) -> MirageConfig:
        return replace(self.model.config, compressed_trained=True, calibrated=False)

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        reader = self.model._load_reader()
        images = self.model.projector(self.model.qformer(self.features(batch)))
        captioned = [(sample.pictures[0], sample.caption) for sample in batch.samples if sample.caption is not None]
        if not captioned:
            raise InputError("Alignment needs captions, and this data has none. Use CaptionData.")
        scripts = [language.captioned(reader.prompt, images[row], text) for row, text in captioned]
        scored = language.score(reader, scripts, self._max_tokens)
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
        if self.model.config.is_paper:
            raise InputError("The paper's tokens are not in a text space, so they match no words. Use Alignment.")
        self.frozen_reader()
        self.thaw(self.model.projector)

    def trained_config(self) -> MirageConfig:
        return replace(self.model.config, compressed_trained=True)

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        queries, embeddings = self._vocabulary
        with torch.no_grad():
            tokens = self.model.qformer(self.features(batch))
            weights = (self._sharpness * self.model.retriever.matches(tokens, queries)).softmax(dim=-1)
            # A blend of words is shorter than a word.
            wanted = nn.functional.normalize((weights @ embeddings).float(), dim=-1) * embeddings.norm(dim=-1).mean()
        error = (self.model.projector(tokens).float() - wanted).square().sum(dim=-1) / wanted.square().sum(dim=-1)
        return {"words": self.mean(error.sum(), error.numel())}

    @cached_property
    def _vocabulary(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Each word for the retriever, and as Llama embeds it: the mean of its pieces."""
        words, reader = read_words(self._words), self.model._load_reader()
        with torch.no_grad():
            embeddings = [reader.embed([reader.prompt.words(f" {word}")])[0].float().mean(dim=0) for word in words]
        return Texts(self.model)(words), torch.stack(embeddings)
