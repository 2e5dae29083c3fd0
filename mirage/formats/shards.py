"""WebDataset caption shards, read by position so that a run can resume anywhere.

The webdataset library only streams, and by default runs ``pipe:`` commands and unpickles members. Here a shard is a
plain tar file: its headers are read once, and after that a caption costs two seeks.
"""

import bisect
import hashlib
import itertools
import os
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mirage.errors import InputError, NotFoundError
from mirage.formats.examples import Caption
from mirage.formats.files import replacing
from mirage.index.cache import cache_folder
from mirage.runtime.console import progress

_IMAGE_SUFFIXES = ("jpg", "jpeg", "png", "webp")
_TABLE_VERSION = 1


class CaptionShards(Sequence[Caption]):
    """The samples that have both an image and a ``txt``. Holds no open file, so loader workers can share it."""

    def __init__(self, shards: Sequence[Path]) -> None:
        self._shards = list(shards)
        self._tables = []
        with progress("Listing shards", len(shards)) as bar:
            bar.unit = "shard"
            for shard in shards:
                self._tables.append(_table_file(shard))
                bar.update()
        sizes = (len(np.load(table, mmap_mode="r")) for table in self._tables)
        self._starts = [0, *itertools.accumulate(sizes)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, position: int) -> Caption:  # type: ignore[override]
        position = range(len(self))[position]
        number = bisect.bisect_right(self._starts, position) - 1
        spans = np.load(self._tables[number], mmap_mode="r")[position - self._starts[number]]
        with self._shards[number].open("rb") as file:
            members = []
            for offset, size in spans.tolist():
                file.seek(offset)
                members.append(file.read(size))
        # One damaged caption among millions from the web must not end a run.
        return Caption(members[0], members[1].decode("utf-8-sig", errors="replace").strip())


def _table_file(shard: Path) -> Path:
    """A cached array, [samples, (image, text), (offset, size)]. On disk, because LAION's would not fit in memory."""
    if not shard.is_file():
        raise NotFoundError(f"The shard {shard} does not exist. Shards must be local files.")
    status = shard.stat()
    identity = f"{_TABLE_VERSION}\0{shard.resolve()}\0{status.st_size}\0{status.st_mtime_ns}"
    table = cache_folder().with_name("shards") / f"{hashlib.sha256(os.fsencode(identity)).hexdigest()[:32]}.npy"
    if not table.exists():
        spans = np.array(list(_samples(shard)), dtype=np.int64)
        if not len(spans):
            raise InputError(f"{shard} holds no image with a .txt of the same name next to it.")
        with replacing(table) as partial:
            np.save(partial, spans)
    return table


def _samples(shard: Path) -> Iterator[list[tuple[int, int]]]:
    try:
        with tarfile.open(shard, "r:") as archive:
            members = [member for member in archive if member.isfile()]
    except (tarfile.TarError, OSError) as error:
        raise InputError(
            f"{shard} is not a whole, uncompressed tar file ({error}). Decompress it, or download it again."
        ) from error
    for _, sample in itertools.groupby(filter(_is_data, members), lambda member: _key_and_suffix(member)[0]):
        spans = {_key_and_suffix(member)[1]: (member.offset_data, member.size) for member in sample}
        image = next((spans[suffix] for suffix in _IMAGE_SUFFIXES if suffix in spans), None)
        if image and "txt" in spans:
            yield [image, spans["txt"]]


def _is_data(member: tarfile.TarInfo) -> bool:
    """macOS's tar puts a hidden "._" file before each member."""
    return not member.name.rpartition("/")[2].startswith(".")


def _key_and_suffix(member: tarfile.TarInfo) -> tuple[str, str]:
    """WebDataset's rule: neighbours are one sample if their names agree up to the first dot."""
    folder, _, name = member.name.rpartition("/")
    stem, _, suffix = name.partition(".")
    return f"{folder}/{stem}", suffix.lower()
