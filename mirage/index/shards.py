"""Shards: safetensors files of tokens, written once and memory-mapped."""

from __future__ import annotations

import json
import os
import secrets
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from io import FileIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
import xxhash

from mirage.backbones import packing
from mirage.backbones.weights import tensor_bytes
from mirage.errors import StorageError
from mirage.index import sketch
from mirage.index.catalogue import Shard
from mirage.runtime import private
from mirage.runtime.hub import map_tensors

MAX_ROWS = 2048  # 29 MB with the default model: cheap to rewrite, and a million images need only 500 files
_MAX_BYTES = 32 * 2**20
_SPARSE = 2  # rows are few if they are under one in so many

Rows = slice | np.ndarray


def capacity(image: torch.Tensor) -> int:
    """How many images, stored as this one is, fill a shard."""
    return min(MAX_ROWS, max(1, _MAX_BYTES // image.nbytes))


class DamagedShard(StorageError):
    def __init__(self, file: Path, problem: str) -> None:
        super().__init__(
            f"The index shard {file} is damaged: {problem}. "
            f"Run `mirage index PHOTOS --out {file.parent.parent}` to encode its images again; the rest are kept."
        )


class Block:
    """Some images' tokens, as they are stored."""

    basis = 0

    def __init__(self, tokens: torch.Tensor) -> None:
        self._tensors = {"tokens": tokens}

    def __len__(self) -> int:
        return len(self._tensors["tokens"])

    @property
    def is_packed(self) -> bool:
        return packing.is_packed(self._tensors["tokens"])

    def tensor(self, name: str) -> torch.Tensor:
        return self._tensors[name]

    def take(self, rows: Rows) -> torch.Tensor:
        """A slice copies nothing."""
        tokens = self._tensors["tokens"]
        return tokens[rows] if isinstance(rows, slice) else tokens.index_select(0, torch.from_numpy(rows))


class MappedShard(Block):
    """Mapped at once, so that it outlives a writer's clean-up. Each part is checksummed when it is first used."""

    def __init__(self, index: Path, shard: Shard, *, verified: bool = False) -> None:
        self._file, self._shard, self.basis = shard.file(index), shard, shard.basis
        self._verified, self._unchecked = verified, np.full(shard.rows, not verified)
        self._start: int | None = None  # of the tokens, in the file
        self._check_size()
        try:
            self._tensors = map_tensors(self._file)
        except FileNotFoundError as error:
            raise DamagedShard(self._file, "it is missing") from error
        except (safetensors.SafetensorError, RuntimeError) as error:
            raise DamagedShard(self._file, "its header has been altered") from error
        self._require("tokens" in self._tensors)
        self._checks = self._tensors["checks"].numpy().view(np.uint64) if "checks" in self._tensors else None

    def __len__(self) -> int:
        return self._shard.rows

    def tensor(self, name: str) -> torch.Tensor:
        self._check_size()  # touching a mapping past the end of its file would kill the process
        self._require(self._verified or _digest(self._tensors) == self._shard.digest)
        self._verified = True
        return self._tensors[name]

    def take(self, rows: Rows) -> torch.Tensor:
        stored = self.tensor("tokens")
        images = self._read(rows)
        tokens = super().take(rows) if images is None else torch.from_numpy(images.reshape(-1, *stored.shape[1:]))
        if self._checks is not None and self._unchecked[rows].any():
            self._require(_checks(_as_bytes(tokens) if images is None else images) == self._checks[rows].tolist())
            self._unchecked[rows] = False
        return tokens

    def _read(self, rows: Rows) -> np.ndarray | None:
        """A few rows, [rows, bytes], from the file. Through the map, each would bring megabytes into memory."""
        if isinstance(rows, slice) or len(rows) * _SPARSE >= len(self) or not self.is_packed:
            return None
        size = self._tensors["tokens"].stride(0)
        images = np.empty((len(rows), size), np.uint8)
        with suppress(FileNotFoundError), open(self._file, "rb", buffering=0) as file:  # the map outlives the file
            if self._start is None:
                length = int.from_bytes(file.read(8), "little")
                self._start = 8 + length + json.loads(file.read(length))["tokens"]["data_offsets"][0]
            for row, image in zip(rows.tolist(), images, strict=True):
                _read_into(file, image, self._start + row * size)
            return images
        return None

    def _require(self, intact: bool) -> None:
        if not intact:
            raise DamagedShard(self._file, "it has been altered, and no longer matches its checksum")

    def _check_size(self) -> None:
        try:
            size = self._file.stat().st_size
        except FileNotFoundError:  # cleaned up after we mapped it, or about to be reported as missing
            return
        if size != self._shard.size:
            raise DamagedShard(self._file, f"it has {size:,} bytes instead of {self._shard.size:,}")


class Basis(NamedTuple):
    number: int
    """As in ``Shard.basis``."""
    axes: torch.Tensor


def write_shard(index: Path, tokens: torch.Tensor, basis: Basis | None = None) -> Shard:
    """Put ``tokens`` safely on disk. Until the catalogue names the file it is an orphan, which no reader sees."""
    tensors = {
        "tokens": tokens,
        "checks": torch.from_numpy(np.array(_checks(_as_bytes(tokens)), np.uint64).view(np.int64)),
    }
    if basis is not None:
        tensors |= {"sketch": sketch.draw(tokens, basis.axes), "basis": basis.axes}
    content = safetensors.torch.save(tensors)
    shard = Shard(secrets.randbits(63), len(tokens), len(content), _digest(tensors), basis.number if basis else 0)
    write_synced(shard.file(index), content)
    return shard


def write_synced(path: Path, content: bytes) -> None:
    with open(path, "xb", opener=partial(os.open, mode=private.FILE_MODE)) as file:
        private.inherit(path)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    if os.name == "nt":  # Windows cannot open a folder, and journals its entries itself
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _read_into(file: FileIO, image: np.ndarray, offset: int) -> None:
    if sys.platform == "win32":
        file.seek(offset)
        file.readinto(image.data)
    else:
        os.preadv(file.fileno(), [image.data], offset)


def _as_bytes(tokens: torch.Tensor) -> np.ndarray:
    return tokens.flatten(1).view(torch.uint8).numpy()


def _checks(images: np.ndarray) -> list[int]:
    """One for each image, so that a search need not read the images that it passes over."""
    return list(map(xxhash.xxh3_64_intdigest, images))


def _digest(tensors: Mapping[str, torch.Tensor]) -> str:
    """A shard of format 1 has only ``tokens``, which this then covers."""
    digest = xxhash.xxh3_128()
    for name, tensor in sorted(tensors.items()):
        named = f"{name} " if len(tensors) > 1 else ""
        digest.update(f"{named}{str(tensor.dtype).removeprefix('torch.')} {list(tensor.shape)}".encode())
        if name != "tokens" or "checks" not in tensors:
            digest.update(tensor_bytes(tensor))
    return digest.hexdigest()
