"""Llama on the 32 tokens learns from itself on the pixels."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch
from torch import nn

from mirage.errors import InputError
from mirage.losses.batch import Batch
from mirage.training.cotraining import CoTraining
from mirage.training.teacher import Lesson, teach


class Distillation(CoTraining):
    """Co-training, in which the detail reader answers each sample's ``unanswered`` questions as it goes.

    It sees the very picture that the encoder does, so its replies hold for crops, mirror images and mosaics too.
    """

    def __init__(self, teacher_weight: float = 1.0, **stage: Any) -> None:
        """
        Args:
            teacher_weight: of the divergence from the teacher's probabilities, beside the next-token loss.
        """
        super().__init__(**stage)
        if self._llama == "full":
            raise InputError("The teacher is the same Llama without its LoRA, so it must stay. Set llama to 'lora'.")
        self._teacher_weight = teacher_weight

    def choose_trained(self) -> None:
        if self.backbone.load_llm().detail is None:
            raise InputError("This model has no detail reader to learn from. Start from one whose `llm` is a SmolVLM.")
        super().choose_trained()

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        lessons = self._lessons(batch)
        samples = [
            replace(sample, turns=(*((one.question, one.reply) for one in own), *sample.turns))
            for sample, own in zip(batch.samples, lessons, strict=True)
        ]
        output = self.read(replace(batch, samples=samples))
        assert output.language is not None
        ours, theirs = [], []
        for logits, own in zip(output.language.logits, lessons, strict=True):
            if own:  # they come first, though max_tokens may cut them short
                theirs.append(torch.cat([one.probabilities for one in own])[: len(logits)])
                ours.append(logits[: len(theirs[-1])])
        divergence = output.language.loss.new_zeros(())
        if ours:
            divergence = nn.functional.kl_div(torch.cat(ours).log_softmax(dim=-1), torch.cat(theirs), reduction="sum")
        return self.losses_of(output) | {"teacher": self._teacher_weight * self.mean(divergence, sum(map(len, ours)))}

    def _lessons(self, batch: Batch) -> list[list[Lesson]]:
        """For each sample."""
        if batch.images.is_floating_point():
            raise InputError("The teacher needs pixels, and a cache holds features. Set the data's `cache` to null.")
        asking = [sample for sample in batch.samples if sample.unanswered]
        pixels, questions = batch.images[[one.pictures[0] for one in asking]], [one.unanswered for one in asking]
        taught = iter(teach(self.backbone.load_llm(), pixels, questions) if asking else ())
        return [evened(next(taught)) if sample.unanswered else [] for sample in batch.samples]


def evened(lessons: list[Lesson]) -> list[Lesson]:
    """Without a count of 0, and with no more Noes than Yeses.

    A borrowed question is often about a thing that the picture lacks, whereas people ask about what they see. Taught
    every reply, Llama learns to deny things.
    """
    spare = [at for at, one in enumerate(lessons) if one.reply == "No"][sum(one.reply == "Yes" for one in lessons) :]
    return [one for at, one in enumerate(lessons) if one.reply != "0" and at not in spare]
