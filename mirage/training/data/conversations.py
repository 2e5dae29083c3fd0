"""Conversations about images, in the JSON of the paper's authors."""

from __future__ import annotations

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from mirage.formats.conversations import read_examples
from mirage.formats.examples import Example
from mirage.losses.batch import Sample
from mirage.media.decode import ImageInput
from mirage.training.data.loading import StageData
from mirage.training.data.samples import Corpus, as_input, file_keys


class ConversationData(StageData):
    teaches_replies = True

    def __init__(self, train: Path, images: Path, validation: Path | None = None, **loading: Any) -> None:
        """
        Args:
            train: a file of conversations.
            images: the folder where their paths start.
            validation: another such file.
        """
        super().__init__(**loading)
        self._files, self._images = (train, validation), images

    def corpora(self) -> tuple[Corpus, Corpus | None]:
        train, validation = self._files
        return (
            Conversations(read_examples(train, self._images)),
            None if validation is None else Conversations(read_examples(validation, self._images)),
        )


class Conversations(Corpus):
    def __init__(self, examples: Sequence[Example]) -> None:
        self._examples = examples
        self._images = list(dict.fromkeys(image for example in examples for image in example.images))
        self._numbers = {image: number for number, image in enumerate(self._images)}

    def __len__(self) -> int:
        return len(self._examples)

    def sample(self, number: int, draw: random.Random, batch_seed: int) -> Sample:
        example = self._examples[number]
        return Sample(
            pictures=tuple(self._numbers[image] for image in example.images),
            queries=(example.query,) if example.images else (),
            labels=torch.tensor(example.relevant, dtype=torch.int8)[:, None],
            relevant=example.relevant,
            turns=example.turns,
        )

    def picture(self, number: int) -> ImageInput:
        return as_input(self._images[number])

    def picture_keys(self) -> Sequence[str]:
        return file_keys(self._images)
