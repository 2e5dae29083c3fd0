"""An index that lives in memory: for lists, generators, and folders when the cache is off."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import torch
from PIL import Image

from mirage.backbones import packing
from mirage.index.catalogue import explained
from mirage.index.embedding import Encoding, Job
from mirage.index.files import identify
from mirage.index.listing import Entry, Listing
from mirage.index.shards import Block
from mirage.index.view import Index, Store
from mirage.media.decode import UnreadableImage, read_image
from mirage.media.inputs import Inputs, Source, skipped_source
from mirage.runtime.console import Progress, progress

_BLOCK_ROWS = 256
_SPILLED_SIDE = 1024  # what the detail reader can use


class _Originals(dict[int, Source]):
    """The images that are not files, kept for the detail reader.

    A list's images are the caller's already. A generator's go to temporary files, or they would all end up in memory.
    """

    def __init__(self) -> None:
        super().__init__()
        self._folder: Path | None = None

    def spill(self, position: int, image: Image.Image) -> None:
        with explained(Path(tempfile.gettempdir())):
            if self._folder is None:
                self._folder = Path(tempfile.mkdtemp(prefix="mirage-"))
                weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
            # Exact while that is cheap. A large image is shrunk for the reader anyway, which hides JPEG's losses.
            file = self._folder / f"{position}.{'png' if max(image.size) <= _SPILLED_SIDE else 'jpg'}"
            image.save(file, compress_level=1, quality=90)
        self[position] = str(file)


def index_in_memory(
    inputs: Inputs, encoding: Encoding, *, for_reading: bool = True, on_progress: Progress | None = None
) -> Index:
    """Without ``for_reading``, a generator's images are not kept, and the index serves only for searching."""
    originals = _Originals()
    paths: dict[int, str] = {}
    dates: dict[int, datetime | None] = {}
    problems: dict[int, str] = {}

    def jobs() -> Iterator[Job]:
        for position, source in enumerate(inputs.sources):
            if isinstance(source, str):
                paths[position] = source
            elif inputs.total is not None:
                originals[position] = source
            else:
                try:  # now, since a generator may close or overwrite the image once it moves on
                    picture = read_image(source, min_side=_SPILLED_SIDE)
                except UnreadableImage as error:
                    problems[position] = str(error)
                    continue
                source, dates[position] = picture.pixels, picture.taken
                if for_reading:
                    originals.spill(position, source)
            yield position, source

    entries: list[Entry] = []
    blocks: list[torch.Tensor] = []
    slots: dict[bytes | int, int] = {}  # by hash or position. Copies of a file share one, as they do on disk
    with progress("Encoding", inputs.total) as bar:
        for done, result in enumerate(encoding.embed(jobs()), start=1):
            bar.update()
            if on_progress:
                on_progress(done, inputs.total)
            if result.values is None:
                problems[result.position] = result.reason
                continue
            path, values = (
                paths.get(result.position, ""),
                packing.pack(result.values) if encoding.pack else result.values,
            )
            sha256 = _hash(path)
            block, row = divmod(slots.setdefault(sha256 or result.position, len(slots)), _BLOCK_ROWS)
            if block == len(blocks):
                blocks.append(values.new_empty(_BLOCK_ROWS, *values.shape))
            blocks[block][row] = values
            taken = dates.pop(result.position, result.taken)
            date = taken.isoformat() if taken else None
            entries.append(Entry(os.fsencode(path), result.position, block, row, date))

    skipped = [skipped_source(paths.get(position), position, why) for position, why in sorted(problems.items())]
    if not entries:
        raise inputs.nothing_readable(skipped)
    store = Store(encoding.fingerprint, Listing.of(entries), list(map(Block, blocks)), None, inputs.folder, originals)
    return Index(store, None, skipped, inputs.notes)


def _hash(path: str) -> bytes | None:
    with suppress(UnreadableImage):
        return identify(path)[0] if path else None
    return None
