"""An index that lives in memory: for lists, generators, and folders when the cache is off."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path

import torch
from PIL import Image

from mirage.backbones import packing
from mirage.index.catalogue import explained
from mirage.index.embedding import Encoding, Job
from mirage.index.facts import FactRow, FactTable
from mirage.index.files import identify
from mirage.index.listing import About, Entry, Listing
from mirage.index.shards import Block
from mirage.index.transcription import Transcriber
from mirage.index.view import Index, Store
from mirage.media.decode import read_image
from mirage.media.facts.sidecars import Sidecars
from mirage.media.inputs import Input, Inputs, image_of, skipped_source
from mirage.media.records import Record
from mirage.media.skipped import Skipped
from mirage.media.sources import pictures_of
from mirage.media.unreadable import UnreadableImage
from mirage.runtime.console import Progress, progress

_BLOCK_ROWS = 256
_SPILLED_SIDE = 1024  # what the detail reader can use


class _Originals(dict[int, Input]):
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
    facts: dict[int, tuple[FactRow, str | None]] = {}  # with a record's fields
    problems: dict[int, Skipped] = {}
    pictures: list[tuple[int, About]] = []  # by job, each with its position
    names: dict[int, Record | str | None] = {}  # by which it would be reported
    sidecars = Sidecars()

    def of_source(position: int, source: Input) -> Iterator[Input]:
        if isinstance(source, str):
            paths[position] = source
            yield from pictures_of(source)
        elif isinstance(inputs.sources, list):
            originals[position] = source
            yield source
        else:  # read now, since a generator may close or overwrite the image once it moves on
            picture = read_image(source, min_side=_SPILLED_SIDE)
            if for_reading:
                originals.spill(position, picture)
            yield picture

    def jobs() -> Iterator[Job]:
        for position, given in enumerate(inputs.sources):
            source, record = image_of(given), given if isinstance(given, Record) else None
            path = source if isinstance(source, str) else None
            names[position] = replace(record, image=b"") if record else path
            facts[position] = FactRow.read(source, sidecars.of(path) if path else ()), record.fields if record else None
            try:
                for number, picture in enumerate(of_source(position, source)):
                    pictures.append((position, About.of(number, picture) if path else About()))
                    yield len(pictures) - 1, picture
            except UnreadableImage as error:
                problems[position] = skipped_source(names[position], position, str(error))

    entries: list[Entry] = []
    blocks: list[torch.Tensor] = []
    slots: dict[tuple[bytes | int, int], int] = {}  # by hash or position, and part. Copies share one, as on disk
    hashed, done = lru_cache(1)(_hash), 0
    with progress("Encoding", inputs.total) as bar:
        for result in encoding.embed(jobs()):
            position, about = pictures[result.position]
            bar.update(position + 1 - done)
            done = position + 1
            if on_progress:
                on_progress(done, inputs.total)
            if result.values is None:
                problems[position] = skipped_source(names[position], position, result.reason)
                continue
            path, values = paths.get(position, ""), packing.pack(result.values) if encoding.pack else result.values
            block, row = divmod(slots.setdefault((hashed(path) or position, about.part), len(slots)), _BLOCK_ROWS)
            if block == len(blocks):
                blocks.append(values.new_empty(_BLOCK_ROWS, *values.shape))
            blocks[block][row] = values
            began = facts[position][0].taken
            taken = began and (datetime.fromisoformat(began) + timedelta(seconds=int(about.time or 0))).isoformat()
            entries.append(Entry(os.fsencode(path), position, block, row, about=about, taken=taken))

    skipped = [problems[position] for position in sorted(problems)]
    if not (entries := [entry for entry in entries if entry.position not in problems]):
        raise inputs.nothing_readable(skipped)
    store = Store(encoding.fingerprint, Listing.of(entries), list(map(Block, blocks)), None, inputs.folder, originals)
    store.stored_facts = FactTable.of((*facts[one.position][0][2:], facts[one.position][1]) for one in entries)
    if encoding.transcriber is not None:
        store = _transcribed(store, encoding.transcriber)
    return Index(store, None, skipped, inputs.notes)


def _transcribed(store: Store, transcriber: Transcriber) -> Store:
    index = Index(store)
    if not (texts := {index.slots[row]: text for row, text in transcriber.read(index, transcriber.choose(index))}):
        return store
    entries = (
        entry._replace(about=About(*entry.about)._replace(text=texts[slot])) if slot in texts else entry
        for entry, slot in zip(store.listing, index.slots, strict=True)
    )
    return replace(store, listing=Listing.of(entries))


def _hash(path: str) -> bytes | None:
    with suppress(UnreadableImage):
        return identify(path)[0] if path else None
    return None
