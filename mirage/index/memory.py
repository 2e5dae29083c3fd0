"""An index that lives in memory: for lists, generators, and folders when the cache is off."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

import torch
from PIL import Image

from mirage.index.catalogue import explained
from mirage.index.embedding import Embed, Job
from mirage.index.view import Entry, Index, Store
from mirage.media.decode import UnreadableImage, read_image
from mirage.media.inputs import Inputs, Source, skipped_source
from mirage.runtime.console import progress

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


def index_in_memory(inputs: Inputs, embed: Embed, fingerprint: str, *, for_reading: bool = True) -> Index:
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
    with progress("Encoding", inputs.total) as bar:
        for result in embed(jobs()):
            bar.update()
            if result.values is None:
                problems[result.position] = result.reason
                continue
            block, row = divmod(len(entries), _BLOCK_ROWS)
            if row == 0:
                blocks.append(result.values.new_empty(_BLOCK_ROWS, *result.values.shape))
            blocks[block][row] = result.values
            taken = dates.pop(result.position, result.taken)
            date = taken.isoformat() if taken else None
            entries.append(Entry(paths.get(result.position), result.position, block, row, date, None))

    skipped = [skipped_source(paths.get(position), position, why) for position, why in sorted(problems.items())]
    if not entries:
        raise inputs.nothing_readable(skipped)
    readers = {number: partial(blocks.__getitem__, number) for number in range(len(blocks))}
    return Index(Store(fingerprint, readers, root=inputs.folder, in_memory=originals), entries, skipped, inputs.notes)
