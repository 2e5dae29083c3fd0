"""The last stage: answering and retrieving, learned together."""

from __future__ import annotations

import random
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import nn

from mirage.backbones.llm import lora as low_rank
from mirage.config import Lora
from mirage.errors import InputError
from mirage.losses.batch import Batch, Sample
from mirage.losses.objective import Output
from mirage.runtime.console import say
from mirage.training import int8
from mirage.training.retrieval import RetrieverWarmUp


@dataclass
class Noise:
    """Irrelevant images shown to Llama late in training, since at test time the retriever will let some through."""

    start: float = 0.6
    """The share of the run after which they are mixed in."""
    chance: float = 1.0
    """That a sample gets any."""
    share: float = 1.0
    """The most of a sample's irrelevant images that it gets. The share is drawn evenly from zero to this."""


class CoTraining(RetrieverWarmUp):
    """Trains the Q-Former, the projector and the retriever under the next-token loss and the retriever's."""

    def __init__(
        self,
        llama: Literal["frozen", "lora", "full"] = "frozen",
        lora: Lora | None = None,
        train_qformer: bool = True,
        train_retriever: bool = True,
        retriever_weight: float = 1.0,
        noise: Noise | None = None,
        llama_learning_rate: float | None = None,
        retrieval_learning_rate: float | None = None,
        max_tokens: int | None = None,
        gradient_checkpointing: bool = False,
        compile_llama: bool = False,
        int8_llama: bool = False,
        **stage: Any,
    ) -> None:
        """
        Args:
            llama: how much of it is trained.
            lora: the settings for ``llama: lora``. By default the model's own, or else the paper's.
            train_qformer: if false, the tokens, and so any index of them, stay as they are.
            train_retriever: if false, its loss still reaches the Q-Former and the projector.
            retriever_weight: of its losses, beside the next-token loss.
            noise: when and how many distractors reach Llama.
            llama_learning_rate: for Llama or its LoRA, if not ``learning_rate``.
            retrieval_learning_rate: for the Q-Former and the retriever, if not ``learning_rate``.
            max_tokens: where a sequence is cut. By default, at Llama's context.
            gradient_checkpointing: compute Llama's activations twice, instead of keeping them.
            compile_llama: pass its layers through ``torch.compile``, which takes a minute and a C++ compiler.
            int8_llama: multiply by its frozen weights in 8 bits, forward and back. For CPUs with AVX-512 VNNI.
        """
        super().__init__(train_qformer=train_qformer, **stage)
        if lora is not None and llama != "lora":
            raise InputError(f"`lora` is set, but `llama` is {llama!r}. Set llama to 'lora', or lora to null.")
        if llama == "full" and self._quantize:
            raise InputError("A quantized Llama cannot be tuned in full. Set llama to 'lora', or quantize to null.")
        if int8_llama and (llama == "full" or self._quantize):
            raise InputError(
                "int8_llama needs Llama's weights frozen and whole. Set llama to 'lora', quantize to null."
            )
        self._int8 = int8_llama
        self._llama, self._lora, self._train_retriever = llama, lora, train_retriever
        self._retriever_weight, self._noise = retriever_weight, noise or Noise()
        self._llama_rate, self._retrieval_rate = llama_learning_rate, retrieval_learning_rate
        self._max_tokens, self._checkpointing, self._compile = max_tokens, gradient_checkpointing, compile_llama

    def choose_trained(self) -> None:
        model, backbone = self.model, self.backbone
        own = model.config.lora
        wanted = {"frozen": own, "lora": self._lora or own or Lora(), "full": None}[self._llama]
        if own not in (None, wanted):
            say(f"Training starts without the model's own {own}. To go on from it, set llama to 'lora', lora to null.")
        model.config = replace(model.config, lora=wanted)
        llm = self.frozen_llm(checkpointing=self._checkpointing)
        if self._llama == "full":
            self.thaw(llm.llama)
        elif self._llama == "lora":
            llm.llama.train()
            for parameter in low_rank.parameters(llm.llama).values():
                parameter.requires_grad_(True)
        if self._int8:
            int8.round_layers(llm.llama)
        if self._compile:
            if backbone.device.type == "cpu":  # where the fused kernel's backward pass takes four times as long
                llm.llama.set_attn_implementation("eager")
            for layer in llm.llama.model.layers:
                layer.compile(dynamic=True)
        self.thaw(backbone.projector, *[backbone.qformer] * self._train_qformer)
        self.thaw(*[backbone.retriever] * self._train_retriever)
        self.prepare_retrieval()

    def learnt_settings(self) -> dict[str, Any]:
        """Or else ``answer`` would go on asking the reader of pixels, which has learnt nothing."""
        data = getattr(self._trainer, "datamodule", None)
        return {"always_compressed": True} if self.backbone.has_planner and data and data.teaches_replies else {}

    def learning_rates(self) -> Iterable[tuple[Iterable[nn.Parameter], float]]:
        backbone, rate = self.backbone, self._learning_rate
        return [
            (backbone.projector.parameters(), rate),
            ([*backbone.qformer.parameters(), *backbone.retriever.parameters()], self._retrieval_rate or rate),
            (backbone.load_llm().llama.parameters(), self._llama_rate or rate),
        ]

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        return self.losses_of(self.read(batch))

    def read(self, batch: Batch) -> Output:
        if not all(sample.turns for sample in batch.samples):
            raise InputError("Co-training needs questions with answers. With ObjectData, set `questions`.")
        searches = self._retriever_weight or not self.training  # or the text tower would run for nothing
        samples = [
            replace(sample, shown=self._shown(sample, seed), queries=sample.queries if searches else ())
            for sample, seed in zip(batch.samples, batch.seeds, strict=True)
        ]
        batch = replace(batch, samples=samples, positive_weight=self._positive_weight, max_tokens=self._max_tokens)
        return self.model(batch)

    def losses_of(self, output: Output) -> dict[str, torch.Tensor]:
        assert output.language is not None
        if not self.training:
            exact = output.language.exact()
            self.measure("accuracy", sum(exact) / len(exact), len(exact))
        return {"language": self.mean(output.language.loss, output.language.tokens)} | {
            name: self._retriever_weight * loss for name, loss in self.retrieval_losses(output).items()
        }

    def _shown(self, sample: Sample, seed: int) -> tuple[int, ...]:
        """The rows that Llama reads: those labelled relevant, never the retriever's picks."""
        draw, noise = random.Random(f"shown/{seed}"), self._noise
        places = [place for place, relevant in enumerate(sample.relevant) if relevant]
        others = [place for place, relevant in enumerate(sample.relevant) if not relevant]
        if self.training and self.progress >= noise.start and draw.random() < noise.chance:
            places += draw.sample(others, min(len(others), round(draw.uniform(0, noise.share) * len(others))))
        places.sort()
        if self.training and not sample.ordered:
            draw.shuffle(places)
        return tuple(sample.pictures[place] for place in places)
