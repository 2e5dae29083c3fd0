"""MMReD's sequences as pictures, labelled with who is where in each frame, and with each question's answer."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any

import torch

import mmred_env
from mirage.losses.batch import Sample
from mirage.media.decode import ImageInput
from mirage.training.data.loading import StageData
from mirage.training.data.samples import Corpus
from mirage.training.planner.mmred_plans import VOCABULARY

_PHRASES = tuple(phrase for group in VOCABULARY.alternatives() for phrase in group)  # person by person, room by room


class FrameData(StageData):
    def __init__(self, lengths: list[int], per_task: int, validation_per_task: int = 1, **loading: Any) -> None:
        """
        Args:
            lengths: of the sequences to generate.
            per_task: sequences for each task and length.
            validation_per_task: further ones, also from the training split.
        """
        super().__init__(**loading)
        self._lengths, self._counts = lengths, (per_task, validation_per_task)

    def corpora(self) -> tuple[Corpus, Corpus | None]:
        training, held_out = self._counts
        drawn = list(mmred_env.generate(self._lengths, training + held_out, split="train", seed=self.seed))
        random.Random(self.seed).shuffle(drawn)
        cut = len(drawn) * training // (training + held_out)
        return Frames(drawn[:cut]), Frames(drawn[cut:]) if held_out else None


class Frames(Corpus):
    def __init__(self, sequences: Sequence[Any]) -> None:
        self.sequences = sequences
        self._frames = list(dict.fromkeys(frame for one in sequences for frame in enumerate(one.states, start=1)))
        self._numbers = {frame: number for number, frame in enumerate(self._frames)}

    def __len__(self) -> int:
        return len(self.sequences)

    def sample(self, number: int, draw: random.Random, batch_seed: int) -> Sample:
        one = self.sequences[number]
        people, rooms = VOCABULARY["person"].values, VOCABULARY["room"].values
        labels = [[state.room_of(person) == room for person in people for room in rooms] for state in one.states]
        return Sample(
            pictures=tuple(self._numbers[frame] for frame in enumerate(one.states, start=1)),
            queries=_PHRASES,
            labels=torch.tensor(labels, dtype=torch.int8),
            relevant=(True,) * len(labels),
            turns=((one.question, str(one.answer)),),
            ordered=True,
        )

    def picture(self, number: int) -> ImageInput:
        step, state = self._frames[number]
        return mmred_env.render(state, step)

    def picture_keys(self) -> Sequence[str]:
        return [f"mmred {step} {tuple(state)}" for step, state in self._frames]
