"""Batches as a function of the seed and the step, so that a resumed run, or one on more processes, sees the same."""

from __future__ import annotations

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import lightning
import numpy as np
from torch.utils.data import DataLoader, Dataset, Sampler

from haystacks import Photos
from mirage.errors import InputError, check_positive
from mirage.losses.batch import Batch
from mirage.training.data.features import FeatureCache, Pixels
from mirage.training.data.samples import Corpus


class StageData(lightning.LightningDataModule, ABC):
    teaches_replies = False
    """Whether the user wants these answers from ``answer``, which then takes the reader that learnt them."""

    def __init__(self, batch_size: int = 32, workers: int = 0, cache: Path | None = None, seed: int = 0) -> None:
        """
        Args:
            batch_size: samples in a batch, over all processes together.
            workers: loading processes, for each training process.
            cache: a folder for the frozen encoder's features. Without one, images are encoded as training goes.
            seed: of the order of samples, and of whatever is drawn for them.
        """
        super().__init__()
        check_positive("batch_size", batch_size)
        self.batch_size, self.workers, self.cache, self.seed = batch_size, workers, cache, seed

    @abstractmethod
    def corpora(self) -> tuple[Corpus, Corpus | None]:
        """For training, and for validation if there is any."""

    def labelled(self) -> Photos | None:
        """Validation images with the things that they show, on which a tuned retriever is calibrated."""
        return None

    def setup(self, stage: str) -> None:
        self._training, self._validation = self.corpora()
        if self.batch_size % self._trainer.world_size:
            raise InputError(f"batch_size must be a multiple of the {self._trainer.world_size} processes.")
        if not self.steps_per_epoch:
            raise InputError(f"{len(self._training):,} samples do not fill one step. Lower batch_size.")

    @property
    def steps_per_epoch(self) -> int:
        return len(self._training) // (self.batch_size * self._trainer.accumulate_grad_batches)

    def train_dataloader(self) -> DataLoader[Batch]:
        length = self.steps_per_epoch * self._trainer.accumulate_grad_batches
        return self._loader(self._training, length, _FromWhereItStopped(self._trainer, length))

    def val_dataloader(self) -> DataLoader[Batch] | list[Any]:
        if self._validation is None:
            return []
        length = math.ceil(len(self._validation) / self.batch_size)
        return self._loader(self._validation, length, range(length))

    @property
    def _trainer(self) -> Any:
        return self.trainer

    def _loader(self, corpus: Corpus, length: int, order: Sampler[int] | range) -> DataLoader[Batch]:
        trainer = self._trainer
        encoder = trainer.lightning_module.backbone.encoder
        pixels = Pixels(corpus, encoder)
        images: Pixels | FeatureCache = pixels
        if self.cache is not None:
            images = FeatureCache(self.cache, corpus, encoder)
            images.fill(pixels, encoder, self.workers)
        share = slice(trainer.global_rank, None, trainer.world_size)
        batches = _Batches(corpus, images, self.batch_size, length, share, self.seed)
        on_gpu = trainer.strategy.root_device.type == "cuda"
        workers = self.workers if corpus is self._training or self.cache is None else 0
        return DataLoader(
            batches, None, sampler=order, num_workers=workers, pin_memory=on_gpu, persistent_workers=workers > 0
        )


class _FromWhereItStopped(Sampler[int]):
    """Batch numbers, counted over the whole run, up to the end of the present epoch."""

    def __init__(self, trainer: lightning.Trainer, length: int) -> None:
        self._trainer, self._length = trainer, length

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[int]:
        start = self._trainer.global_step * self._trainer.accumulate_grad_batches
        yield from range(start, (start // self._length + 1) * self._length)


class _Batches(Dataset[Batch]):
    def __init__(
        self, corpus: Corpus, images: Pixels | FeatureCache, size: int, per_epoch: int, share: slice, seed: int
    ) -> None:
        self._corpus, self._images, self._size = corpus, images, size
        self._per_epoch, self._share, self._seed = per_epoch, share, seed

    def __getitem__(self, number: int) -> Batch:
        epoch, within = divmod(number, self._per_epoch)
        count = len(self._corpus)
        order = _shuffled(count, self._seed, epoch) if self._corpus.shuffled else range(count)
        # Validation's last batch wraps round just far enough to give every process an equal share.
        end = min((within + 1) * self._size, count + -count % self._share.step)
        chosen = [int(order[place % count]) for place in range(within * self._size, end)]
        draw = random.Random(f"{self._seed}/{number}")
        batch_seed, *seeds = (draw.getrandbits(63) for _ in range(len(chosen) + 1))
        rows: dict[int, int] = {}
        samples = []
        for item, seed in zip(chosen[self._share], seeds[self._share], strict=True):
            sample = self._corpus.sample(item, random.Random(seed), batch_seed)
            samples.append(replace(sample, pictures=tuple(rows.setdefault(p, len(rows)) for p in sample.pictures)))
        return Batch(self._images.take(list(rows)), samples, seeds[self._share])


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)
