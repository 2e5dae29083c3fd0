"""``Index``: a read-only view of images and their tokens, on disk or in memory."""

from __future__ import annotations

import operator
import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch

from mirage.errors import InputError, StorageError
from mirage.index.catalogue import EXPECTED, SET_ASIDE, Catalogue, explained, from_stored
from mirage.index.dates import When, period
from mirage.index.files import identify
from mirage.index.shards import MappedShard, Shard
from mirage.media.decode import UnreadableImage
from mirage.media.inputs import Source, absolute
from mirage.media.skipped import Skipped
from mirage.results import Match
from mirage.runtime.console import plural


class Entry(NamedTuple):
    path: str | None
    position: int
    """Its place in the input that it was indexed from, skipped files counted."""
    block: int
    row: int
    taken: str | None
    """In ISO form, which sorts by time."""
    sha256: bytes | None


@dataclass
class Store:
    """What the views of one index share."""

    fingerprint: str
    blocks: Mapping[int, Callable[[], torch.Tensor]]
    """Each gives [rows, tokens, width]."""
    folder: Path | None = None
    root: str | None = None
    in_memory: Mapping[int, Source] = field(default_factory=dict)
    """The images that are not files, by position."""


def other_weights(folder: Path | None) -> StorageError:
    rebuild = f"`mirage index PHOTOS --out {folder} --rebuild`" if folder else "`model.index(images)`"
    return StorageError(
        f"The index {f'at {folder}' if folder else 'given'} was made with other model weights, so its tokens mean "
        f"nothing to this model. Use the model that made it, or rebuild it with {rebuild}."
    )


def _composed(path: str | None) -> str:
    """A Mac stores the ü of Zürich as two characters, and a keyboard types it as one."""
    return unicodedata.normalize("NFC", path or "")


class Index:
    """Images encoded once, to be asked about many times. Get one from ``MirageModel.index`` or ``Index.open``.

    It is a snapshot: later changes on disk do not reach it, and do not disturb it.
    Only the members that docs/api.md lists are public.
    """

    def __init__(
        self, store: Store, entries: list[Entry], skipped: Sequence[Skipped] = (), notes: Sequence[str] = ()
    ) -> None:
        self.store = store
        self.entries = entries
        self._skipped = list(skipped)
        self.notes = list(notes)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Index:
        """Open the index stored in the folder ``path``. Needs no model, and works while it is being written."""
        folder = Path(absolute(path))
        with explained(folder), closing(Catalogue(folder)) as catalogue:
            return cls.from_catalogue(catalogue)

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        place = f"at {self.store.folder}" if self.store.folder else "in memory"
        return f"<Index of {plural(len(self), 'image')} {place}>"

    @cached_property
    def paths(self) -> list[Path | None]:
        """Each entry's file, in order; ``None`` for an image given in memory."""
        return [self.path(row) for row in range(len(self))]

    @property
    def skipped(self) -> list[Skipped]:
        """The files that could not be read when the index was last brought up to date."""
        return list(self._skipped)

    def subset(self, paths_or_positions: Iterable[str | os.PathLike[str] | int]) -> Index:
        """A view of these entries, in the order given. A relative path may start at the indexed folder."""
        if isinstance(paths_or_positions, str | os.PathLike | int):
            paths_or_positions = [paths_or_positions]
        return Index(self.store, [self.entries[self._row_of(item)] for item in paths_or_positions])

    def filter(
        self, *, folder: str | os.PathLike[str] | None = None, since: When | None = None, until: When | None = None
    ) -> Index:
        """A view of the photos under ``folder`` that were taken from ``since`` to ``until``, both included.

        A date may be a year, a month or a day, as in ``"2024-06"``. Photos with no EXIF date pass no date filter.
        """
        entries, skipped, notes = self.entries, self._skipped, list(self.notes)
        if folder is not None:
            places = self._places(folder)
            prefixes = dict.fromkeys(_composed(os.path.join(place, "")) for place in places)
            under = ([entry for entry in entries if _composed(entry.path).startswith(prefix)] for prefix in prefixes)
            entries = next(filter(None, under), [])
            skipped = [file for file in skipped if _composed(str(file.path)).startswith(tuple(prefixes))]
        if since is not None or until is not None:
            first, last = period(since, until)
            if undated := sum(entry.taken is None for entry in entries):
                notes.append(f"The date filter left out {plural(undated, 'image')} with no EXIF date.")
            start, end = first.isoformat(), last.isoformat()
            entries = [entry for entry in entries if entry.taken and start <= entry.taken <= end]
        return Index(self.store, entries, skipped, notes)

    @classmethod
    def from_catalogue(cls, catalogue: Catalogue, *, verified: bool = False, notes: Sequence[str] = ()) -> Index:
        # No writer can commit during this transaction, so none can delete a shard before we have mapped it.
        with catalogue.transaction(write=False) as db:
            root = catalogue.root() or ""
            files = db.execute(
                "SELECT path, position, shard, row, taken, sha256 FROM files JOIN contents USING (sha256)"
            )
            known = [Entry._make((from_stored(row[0], root), *row[1:])) for row in files]
            entries = sorted(
                (entry for entry in known if entry.position != SET_ASIDE), key=operator.attrgetter("position")
            )
            if aside := len(known) - len(entries):
                kept = "Their tokens are kept in case a drive is unplugged; --prune removes them."
                notes = [*notes, f"Left out {plural(aside, 'indexed image')} now missing or out of reach. {kept}"]
            skipped = [
                Skipped(Path(from_stored(path, root)), reason)
                for path, reason in db.execute("SELECT path, reason FROM skipped ORDER BY position")
            ]
            if (waiting := int(catalogue.get(EXPECTED) or 0) - len(entries) - len(skipped)) > 0:
                again = "Unless it is still running, index the photos again to finish."
                notes = [f"The index is unfinished: it lacks {plural(waiting, 'file')}. {again}", *notes]
            blocks = {
                row[0]: MappedShard(catalogue.folder, Shard(*row), verified=verified)
                for row in db.execute("SELECT * FROM shards").fetchall()
            }
            store = Store(catalogue.get("fingerprint") or "", blocks, catalogue.folder, root)
        return cls(store, entries, skipped, notes)

    def matches(self, rows: Sequence[int], scores: Sequence[float], *, by_input_position: bool) -> list[Match]:
        """Numbered by the input that was indexed, or else by this view."""
        return [
            Match(self.path(row), self.entries[row].position if by_input_position else row, score)
            for row, score in zip(rows, scores, strict=True)
        ]

    def path(self, row: int) -> Path | None:
        path = self.entries[row].path
        return None if path is None else Path(path)

    def _places(self, path: str | os.PathLike[str]) -> list[str]:
        """What a path may mean: from the indexed folder, from the working folder, or through links."""
        from_root = [os.path.normpath(os.path.join(self.store.root, path))] if self.store.root else []
        return [*from_root, absolute(path), os.path.realpath(absolute(path))]

    @cached_property
    def _rows_by_path(self) -> dict[str | None, int]:
        exact = {entry.path: row for row, entry in enumerate(self.entries)}
        return {**{_composed(path): row for path, row in exact.items()}, **exact}

    def _row_of(self, item: str | os.PathLike[str] | int) -> int:
        if isinstance(item, str | os.PathLike):
            for place in self._places(item):
                if (row := self._rows_by_path.get(place, self._rows_by_path.get(_composed(place)))) is not None:
                    return row
            raise InputError(f"{item} is not in this index. `index.paths` lists what is.")
        if isinstance(item, bool) or not hasattr(item, "__index__") or not -len(self) <= item < len(self):
            raise InputError(f"{item!r} is neither a path nor a position among this index's {len(self):,} entries.")
        return operator.index(item)

    def tokens(self, row: int) -> torch.Tensor:
        entry = self.entries[row]
        return self.store.blocks[entry.block]()[entry.row]

    def chunks(self, size: int) -> Iterator[tuple[list[int], torch.Tensor]]:
        """Every entry's tokens, as (rows of this view, [rows, tokens, width]), in the order that they are stored."""
        by_block = defaultdict(list)
        for row, entry in enumerate(self.entries):
            by_block[entry.block].append((entry.row, row))
        for block, pairs in by_block.items():
            tokens = self.store.blocks[block]()
            pairs.sort()
            for start in range(0, len(pairs), size):
                stored, rows = map(list, zip(*pairs[start : start + size], strict=True))
                unbroken = stored == list(range(stored[0], stored[-1] + 1))  # then a slice, which copies nothing
                yield rows, tokens[stored[0] : stored[-1] + 1] if unbroken else tokens[stored]

    def original(self, row: int) -> Source:
        """The image that an entry was made from. Raises ``UnreadableImage`` if its file has gone or changed."""
        entry = self.entries[row]
        if entry.path is None:
            return self.store.in_memory[entry.position]
        if identify(entry.path)[0] != entry.sha256 and entry.sha256 is not None:
            raise UnreadableImage("changed since it was indexed")
        return entry.path
