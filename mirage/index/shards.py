"""Shards: safetensors files of tokens, written once and memory-mapped."""

from __future__ import annotations

import os
import secrets
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
import xxhash

from mirage.backbones.weights import tensor_bytes
from mirage.errors import StorageError
from mirage.runtime.hub import map_tensors

SHARDS_FOLDER = "shards"
MAX_ROWS = 512  # 25 MB with the default model: cheap to rewrite, and 100,000 images need only 200 files


class DamagedShard(StorageError):
    def __init__(self, file: Path, problem: str) -> None:
        super().__init__(
            f"The index shard {file} is damaged: {problem}. "
            f"Run `mirage index PHOTOS --out {file.parent.parent}` to encode its images again; the rest are kept."
        )


class Shard(NamedTuple):
    """A row of the catalogue's ``shards`` table."""

    id: int
    rows: int
    size: int
    digest: str

    def file(self, index: Path) -> Path:
        return index / SHARDS_FOLDER / f"{self.id:016x}.safetensors"


class MappedShard:
    """Mapped at once, so that it outlives a writer's clean-up; checksummed on first use, so that opening is quick."""

    def __init__(self, index: Path, shard: Shard, *, verified: bool = False) -> None:
        self._file, self._shard, self._verified = shard.file(index), shard, verified
        self._check_size()
        try:
            self._tokens = map_tensors(self._file)["tokens"]
        except FileNotFoundError as error:
            raise DamagedShard(self._file, "it is missing") from error
        except (safetensors.SafetensorError, KeyError) as error:
            raise DamagedShard(self._file, "its header has been altered") from error

    def __call__(self) -> torch.Tensor:
        """[rows, tokens, width]"""
        self._check_size()  # touching a mapping past the end of its file would kill the process
        if not self._verified and _digest(self._tokens) != self._shard.digest:
            raise DamagedShard(self._file, "it has been altered, and no longer matches its checksum")
        self._verified = True
        return self._tokens

    def _check_size(self) -> None:
        try:
            size = self._file.stat().st_size
        except FileNotFoundError:  # cleaned up after we mapped it, or about to be reported as missing
            return
        if size != self._shard.size:
            raise DamagedShard(self._file, f"it has {size:,} bytes instead of {self._shard.size:,}")


def write_shard(index: Path, tokens: torch.Tensor) -> Shard:
    """Put ``tokens`` safely on disk. Until the catalogue names the file it is an orphan, which no reader sees."""
    content = safetensors.torch.save({"tokens": tokens})
    shard = Shard(secrets.randbits(63), len(tokens), len(content), _digest(tokens))
    with open(shard.file(index), "xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    sync_folder(index / SHARDS_FOLDER)
    return shard


def sync_folder(folder: Path) -> None:
    if os.name == "nt":  # Windows cannot open a folder, and journals its entries itself
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _digest(tokens: torch.Tensor) -> str:
    digest = xxhash.xxh3_128(f"{str(tokens.dtype).removeprefix('torch.')} {list(tokens.shape)}".encode())
    digest.update(tensor_bytes(tokens))
    return digest.hexdigest()
