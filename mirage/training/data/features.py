"""A frozen encoder's features, computed once and kept on disk. Encoding costs far more than all that follows it."""

from __future__ import annotations

import shutil
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
import xxhash
from filelock import FileLock
from torch.utils.data import DataLoader, Dataset

from mirage.backbones.vision.encoder import VisionTower
from mirage.errors import InputError, StorageError
from mirage.media.decode import DECODER_VERSION
from mirage.media.unreadable import UnreadableImage
from mirage.runtime import private
from mirage.runtime.console import format_size, progress
from mirage.runtime.devices import Batcher
from mirage.training.data.samples import Corpus

_FORMAT_VERSION = 1  # part of the file's name: a cache in another format is made again
_PADDED_FORMAT_VERSION = 2  # of the paper's architecture, whose format 1 ignored EXIF rotation


class Pixels(Dataset[torch.Tensor]):
    """A corpus's pictures at the encoder's size."""

    def __init__(self, corpus: Corpus, encoder: VisionTower) -> None:
        self._corpus, self._preprocessing = corpus, encoder.preprocessing

    def __getitem__(self, number: int) -> torch.Tensor:
        source = None
        try:
            source = self._corpus.picture(number)
            return self._preprocessing.resize(self._preprocessing.read(source))
        except (UnreadableImage, OSError) as error:
            name = source if isinstance(source, str) else f"Picture {number:,} of the training data"
            raise InputError(f"{name} cannot be read: {error}. Mend it, or take it out.") from error

    def take(self, numbers: list[int]) -> torch.Tensor:
        side = self._preprocessing.side
        return torch.stack([self[n] for n in numbers]) if numbers else torch.empty(0, side, side, 3, dtype=torch.uint8)


class FeatureCache:
    """One float16 array [pictures, positions, width], and beside it the count of rows that are finished."""

    def __init__(self, folder: Path, corpus: Corpus, encoder: VisionTower) -> None:
        keys = corpus.picture_keys()
        version = _PADDED_FORMAT_VERSION if encoder.preprocessing.pads else _FORMAT_VERSION
        identity = repr((version, DECODER_VERSION, encoder.fingerprint, list(keys)))
        self._file = folder / f"{xxhash.xxh3_64_hexdigest(identity.encode(errors='replace'))}.npy"
        self._count = len(keys)

    def take(self, numbers: list[int]) -> torch.Tensor:
        return torch.from_numpy(self._features[numbers])

    @torch.no_grad()
    def fill(self, pixels: Pixels, encoder: VisionTower, workers: int) -> None:
        """Encode what is missing. A killed run goes on where it was, and other processes wait for this one."""
        private.make_folder(self._file.parent)
        marker = self._file.with_suffix(".done")
        with FileLock(self._file.with_suffix(".lock")):
            done = int(marker.read_text() or 0) if marker.exists() and self._file.exists() else 0
            if done == self._count:
                return
            batcher = Batcher.for_images(encoder.device)
            loader = DataLoader(pixels, batcher.size, sampler=range(done, self._count), num_workers=workers)
            with progress("Caching features", self._count - done) as bar:
                for batch in loader:
                    features = batcher.run(lambda part: encoder(part).to(torch.float16).cpu(), batch).numpy()
                    if not done:
                        self._create(features.shape[1:])
                    with self._file.open("r+b") as file:  # not through a map, where a full disk is a crash
                        file.seek((done - self._count) * features[0].nbytes, 2)
                        file.write(features.data)
                    done += len(batch)
                    marker.write_text(str(done))
                    bar.update(len(batch))

    def __getstate__(self) -> dict[str, object]:
        return {"_file": self._file, "_count": self._count}  # a loader's worker maps the file for itself

    @cached_property
    def _features(self) -> np.ndarray:
        return np.load(self._file, mmap_mode="r")

    def _create(self, shape: tuple[int, ...]) -> None:
        size, free = 2 * self._count * int(np.prod(shape)), shutil.disk_usage(self._file.parent).free
        if size > free:
            raise StorageError(
                f"The feature cache needs {format_size(size)}, and {self._file.parent} has {format_size(free)}. "
                "Give `cache` another folder, or null to encode as training goes."
            )
        np.lib.format.open_memmap(private.touch(self._file), "w+", np.float16, (self._count, *shape))
