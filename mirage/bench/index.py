"""Measuring an index at sizes that would take hours to encode, by repeating the tokens of a few real photos."""

from __future__ import annotations

import multiprocessing
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from PIL import Image

from mirage.backbones import packing
from mirage.bench.timing import median_seconds, memory_mb
from mirage.index.cache import size_on_disk
from mirage.index.embedding import Embedded, Encoding, Job
from mirage.index.update import update_index
from mirage.index.view import Index
from mirage.media.inputs import gather
from mirage.media.samples import sample_photos

if TYPE_CHECKING:
    from mirage.model import MirageModel

_FILES_PER_FOLDER = 1000


@dataclass(frozen=True)
class IndexMeasurement:
    entries: int
    bytes_per_image: float
    build_seconds: float
    build_peak_mb: float | None
    open_seconds: float
    unchanged_seconds: float
    first_search_seconds: float
    search_seconds: float


def measure_index(model: MirageModel, entries: int, folder: str | None = None) -> IndexMeasurement:
    samples = model.index(sample_photos())
    tokens = np.stack([samples.tokens(row).numpy() for row in range(len(samples))])
    with tempfile.TemporaryDirectory(prefix="mirage-bench-", dir=folder) as scratch:
        photos, path = Path(scratch, "photos"), Path(scratch, "index")
        _write_distinct_images(photos, entries)
        # In a process of its own, so that neither the model nor an earlier size hides its memory.
        with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
            build_seconds, peak = pool.submit(_build, photos, path, tokens, samples.store.fingerprint).result()
        index = Index.open(path)
        return IndexMeasurement(
            entries=len(index),
            bytes_per_image=size_on_disk(path) / entries,
            build_seconds=build_seconds,
            build_peak_mb=peak,
            open_seconds=median_seconds(lambda: Index.open(path), runs=5),
            unchanged_seconds=median_seconds(lambda: model.index(photos, path), runs=3),
            first_search_seconds=median_seconds(lambda: model.search(index, "a red kite"), runs=1),
            search_seconds=median_seconds(lambda: model.search(index, "a red kite"), runs=5),
        )


def _write_distinct_images(folder: Path, count: int) -> None:
    for number in range(count):
        file = folder / str(number // _FILES_PER_FOLDER) / f"IMG_{number}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.frombytes("L", (4, 1), number.to_bytes(4)).save(file)


def _build(photos: Path, path: Path, tokens: np.ndarray, fingerprint: str) -> tuple[float, float | None]:
    def repeat(jobs: Iterable[Job]) -> Iterator[Embedded]:
        for position, _ in jobs:
            yield Embedded(position, torch.tensor(tokens[position % len(tokens)]))

    encoding = Encoding(repeat, fingerprint, packing.suits(tokens.shape[-1]))
    return median_seconds(lambda: update_index(path, gather(photos), encoding), runs=1), memory_mb("VmHWM")
