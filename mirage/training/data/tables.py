"""Questions and answers about single images, from a spreadsheet."""

from __future__ import annotations

import random
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from haystacks import Photos
from mirage.errors import InputError, NotFoundError
from mirage.formats.examples import Example
from mirage.formats.labels import labels_of, read_table
from mirage.losses.batch import Sample
from mirage.training.data.conversations import Conversations
from mirage.training.data.loading import StageData
from mirage.training.data.samples import Corpus

_MAX_QUERIES = 128  # of the labels, in one batch


class TableData(StageData):
    teaches_replies = True

    def __init__(self, train: Path, validation: Path | None = None, **loading: Any) -> None:
        """
        Args:
            train: a CSV file with the columns ``image``, ``question`` and ``answer``. Paths start at its folder. A
                column ``label`` names a thing that the image shows, for the retriever.
            validation: another such file.
        """
        super().__init__(**loading)
        self._train, self._held_out = train, validation

    def corpora(self) -> tuple[Corpus, Corpus | None]:
        return _Rows(self._train), None if self._held_out is None else _Rows(self._held_out)

    def labelled(self) -> Photos | None:
        return self._validation.labels if isinstance(self._validation, _Rows) else None


class _Rows(Conversations):
    def __init__(self, file: Path) -> None:
        rows = read_table(file, ("image", "question", "answer"), optional=("label",))
        if not rows or not all(all(row[:3]) for row in rows):
            raise InputError(f"{file} needs rows that each have an image, a question and an answer. Fill them in.")
        files = [(file.parent / image.replace("\\", "/")).absolute() for image, *_ in rows]
        if missing := [path for path in files if not path.is_file()]:
            raise NotFoundError(f"{missing[0]} does not exist. Paths in {file} start at its folder.")
        super().__init__(
            [Example((path,), (True,), ((row[1], row[2]),)) for path, row in zip(files, rows, strict=True)]
        )
        # In the order in which the images are numbered.
        self.labels = labels_of([(str(path), row[3]) for path, row in zip(files, rows, strict=True)])

    def sample(self, number: int, draw: random.Random, batch_seed: int) -> Sample:
        sample, classes = super().sample(number, draw, batch_seed), self.labels.classes
        columns = sorted(random.Random(batch_seed).sample(range(len(classes)), min(len(classes), _MAX_QUERIES)))
        labels = torch.from_numpy(self.labels.holds[list(sample.pictures)][:, columns]).to(torch.int8)
        return replace(sample, queries=tuple(classes[column] for column in columns), labels=labels)
