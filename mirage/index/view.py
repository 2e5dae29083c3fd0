"""``Index``: a read-only view of images and their tokens, on disk or in memory."""

from __future__ import annotations

import operator
import os
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mirage.backbones import packing
from mirage.errors import InputError, StorageError
from mirage.index.catalogue import SET_ASIDE, Catalogue, explained, from_stored
from mirage.index.damaged_pages import damaged_pages
from mirage.index.dates import period
from mirage.index.facts import FactTable
from mirage.index.files import content_hash
from mirage.index.filtering import FACTS, passing
from mirage.index.listing import NO_HASH, Listing
from mirage.index.lookup import Lookup, composed
from mirage.index.manifest import Manifest
from mirage.index.pictures import kept_picture
from mirage.index.schema import MAYBE_SIDEWAYS, STREAMING, UNREAD
from mirage.index.shards import Block, MappedShard
from mirage.index.text_search import TextSearch
from mirage.media.inputs import Input, absolute
from mirage.media.part import Part
from mirage.media.skipped import Skipped
from mirage.media.unreadable import UnreadableImage
from mirage.results import Match
from mirage.results.notes import Advised, Note
from mirage.runtime.console import plural
from mirage.runtime.devices import Batcher

MAX_COPIES = 100  # listed with one match, or many copies that are all cited would take their number squared
_FEW_ROWS = 4
_OWN_FILTERS = ("folder", "since", "until")


@dataclass
class Store:
    """What the views of one index share."""

    fingerprint: str
    listing: Listing
    blocks: Sequence[Block]
    folder: Path | None = None
    root: str | None = None
    in_memory: Mapping[int, Input] = field(default_factory=dict)
    """The images that are not files, by position."""
    unfinished: str | None = None
    """What the index lacks, in words, if its last update did not finish."""
    maybe_sideways: bool = False
    """Whether, if it is the paper's architecture's, it may hold photos that were not turned upright."""
    replies: OrderedDict[bytes, bytes] = field(default_factory=OrderedDict, repr=False)
    """What ``Readings`` holds in memory, the oldest first."""
    replies_size: int = 0
    stored_facts: FactTable | None = None

    def path(self, entry: int) -> str | None:
        name = self.listing.name(entry)
        return from_stored(name, self.root or "") if name else None

    @cached_property
    def text_search(self) -> TextSearch:
        return TextSearch.of(self.listing)

    @cached_property
    def facts(self) -> FactTable:
        return self.stored_facts or FactTable.unread(len(self.listing))

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.listing, self.facts, self.root)


def other_weights(folder: Path | None) -> StorageError:
    rebuild = f"`mirage index PHOTOS --out {folder} --rebuild`" if folder else "`model.index(images)`"
    return StorageError(
        f"The index {f'at {folder}' if folder else 'given'} was made with other model weights, so its tokens mean "
        f"nothing to this model. Use the model that made it, or rebuild it with {rebuild}."
    )


def places(path: str | os.PathLike[str], root: str | None) -> list[str]:
    """What a path may mean: from the indexed folder, from the working folder, or through links."""
    from_root = [os.path.normpath(os.path.join(root, path))] if root else []
    return [*from_root, absolute(path), os.path.realpath(absolute(path))]


class Index:
    """Images encoded once, to be asked about many times. Get one from ``MirageModel.index`` or ``Index.open``.

    It is a snapshot: later changes on disk do not reach it, and do not disturb it.
    Only the members that docs/api.md lists are public.
    """

    def __init__(
        self,
        store: Store,
        entries: np.ndarray | None = None,
        skipped: Sequence[Skipped] = (),
        notes: Sequence[str] = (),
    ) -> None:
        self.store = store
        self.entries = np.arange(len(store.listing)) if entries is None else entries
        """For each row of this view, its number in the listing."""
        self._skipped = list(skipped)
        self._notes = list(notes)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Index:
        """Open the index stored in the folder ``path``. Needs no model, and works while it is being written."""
        folder = Path(absolute(path))
        # No writer can commit during this transaction, so none can delete a shard before we have mapped it.
        with explained(folder), closing(Catalogue(folder)) as catalogue, catalogue.transaction(write=False):
            return cls.from_manifest(Manifest.current(catalogue), catalogue)

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        place = f"at {self.store.folder}" if self.store.folder else "in memory"
        return f"<Index of {plural(len(self), 'image')} {place}>"

    @cached_property
    def paths(self) -> list[Path | None]:
        """Each entry's file, in order; ``None`` for an image given in memory. A PDF has an entry for each page."""
        return [self.path(row) for row in range(len(self))]

    @property
    def skipped(self) -> list[Skipped]:
        """The files that could not be read when the index was last brought up to date."""
        return list(self._skipped)

    @property
    def notes(self) -> list[str]:
        """What every result from this view must say."""
        return [*filter(None, [self.store.unfinished]), *self._notes, *self._damage]

    def subset(self, paths_or_positions: Iterable[str | os.PathLike[str] | int]) -> Index:
        """A view of these entries, in the order given. A relative path may start at the indexed folder."""
        if isinstance(paths_or_positions, str | os.PathLike | int):
            paths_or_positions = [paths_or_positions]
        rows = np.array([row for item in paths_or_positions for row in self._rows_of(item)], np.int64)
        return Index(self.store, self.entries[rows], notes=self._notes)

    def filter(self, /, **wanted: Any) -> Index:
        """A view of the images that pass every filter.

        Args:
            folder: that they lie under.
            since, until: a year, a month or a day, as in ``"2024-06"``. Both ends are included.
            place, keyword, person, title, caption, rating, favourite, camera, lens: what their files say.
            wanted: a record's ``id``, or any of its fields, which goes before all those.

        But for the first three, each is a value, a list of which any will do, or a function of a value.
        """
        lookup, skipped, notes = self.store.lookup, self._skipped, list(self._notes)
        folder, since, until = (None if lookup.is_a_field(one) else wanted.pop(one, None) for one in _OWN_FILTERS)
        wanted = {
            name: one for name, one in wanted.items() if one is not None or name not in FACTS or lookup.is_a_field(name)
        }
        entries = self.entries
        if folder is not None:
            prefixes = tuple(composed(os.path.join(place, "")) for place in places(folder, self.store.root))
            entries = next((own for one in prefixes if len(own := entries[lookup.under(one)[entries]])), entries[:0])
            skipped = [file for file in skipped if composed(str(file.path)).startswith(prefixes)]
        if wanted and (unread := self.rows(np.flatnonzero(~self.store.facts.is_read[self.entries])).files):
            raise StorageError(str(Advised.of(Note.FACTS_UNREAD(files=unread))))
        before = entries
        for name, value in wanted.items():
            entries = entries[passing(lookup, name, value)[entries]]
        if wanted.get("place") and not lookup.is_a_field("place"):
            unplaced = Index(self.store, before[~lookup.is_placed[before] & ~np.isin(before, entries)]).files
            notes += [Note.LACKING(files=unplaced, fact="position").statement()] * bool(unplaced)
        if since is not None or until is not None:
            (first, last), dates = period(since, until), self.store.listing.dates[entries]
            if undated := int(np.isnat(dates).sum()):
                notes.append(f"The date filter left out {plural(undated, 'image')} with no date.")
            entries = entries[(dates >= np.datetime64(first)) & (dates <= np.datetime64(last))]
        return Index(self.store, entries, skipped, notes)

    @classmethod
    def from_manifest(
        cls, manifest: Manifest, catalogue: Catalogue, *, verified: bool = False, notes: Sequence[str] = ()
    ) -> Index:
        folder = catalogue.folder
        root, entries = manifest.place.locate(folder), np.flatnonzero(manifest.listing.position != SET_ASIDE)
        is_first = manifest.listing.part == 0
        files = int(is_first[entries].sum())
        if aside := int(is_first.sum()) - files:
            kept = "Their tokens are kept in case a drive is unplugged; --prune removes them."
            notes = [*notes, f"Left out {plural(aside, 'indexed image')} now missing or out of reach. {kept}"]
        skipped = [
            Skipped(Path(from_stored(os.fsencode(key), root)), why) if root else Skipped(None, f"record {key}: {why}")
            for _, key, why in manifest.skipped
        ]
        unfinished = _unfinished(catalogue, files + len(skipped))
        blocks = [MappedShard(folder, shard, verified=verified) for shard in manifest.shards]
        store = Store(manifest.fingerprint, manifest.listing, blocks, folder, root, unfinished=unfinished)
        store.stored_facts = manifest.facts
        store.maybe_sideways = catalogue.version < 3 or catalogue.get(MAYBE_SIDEWAYS) is not None
        return cls(store, entries, skipped, notes)

    def rows(self, rows: Sequence[int] | np.ndarray) -> Index:
        return Index(self.store, self.entries[np.asarray(rows, np.int64)])

    def narrowed(self, rows: np.ndarray) -> Index:
        """As ``rows``, with all that this view says of what was left out."""
        view = Index(self.store, self.entries[rows], self._skipped, self._notes)
        view._is_one_file = self._is_one_file  # the only video among photos still counts as one
        view._damage = self._damage
        return view

    def matches(
        self, rows: Sequence[int], scores: Sequence[float], positions: Sequence[int] | None = None
    ) -> list[Match]:
        """By default numbered by their rows."""
        entries, listing = self.rows(rows).entries, self.store.listing
        matches, numbers = [], list(map(int, rows)) if positions is None else positions
        for row, entry, position, score in zip(rows, entries.tolist(), numbers, scores, strict=True):
            (page, time), (own_id, metadata) = listing.place(entry), self.store.facts.described(entry)
            facts = {
                "taken": listing.dates[entry].item(),
                "page": page,
                "time": time,
                "id": own_id,
                "metadata": metadata,
            }
            matches.append(Match(self.path(row), position, score, copies=self._other_copies(row), **facts))
        return matches

    @property
    def files(self) -> int:
        return len(np.unique(self.store.listing.position[self.entries])) if self._has_parts else len(self)

    @cached_property
    def is_frame(self) -> np.ndarray:
        return ~np.isnan(self.store.listing.time[self.entries])

    @cached_property
    def videos(self) -> list[np.ndarray]:
        """The rows of each video that has several, which count as one. Alone in a view, a video is its moments."""
        rows = np.flatnonzero(self.is_frame)
        if not len(rows) or self._is_one_file:
            return []
        files = self.store.listing.position[self.entries[rows]]
        order = np.argsort(files, kind="stable")
        each = np.split(rows[order], np.flatnonzero(np.diff(files[order])) + 1)
        return [frames for frames in each if len(frames) > 1]

    @property
    def has_text(self) -> bool:
        return bool(len(self.store.listing.texts) and self.text_sizes.any())

    @cached_property
    def text_sizes(self) -> np.ndarray:
        """In bytes. 0 for a picture that has no text, or has not been read."""
        starts = self.store.listing.text_starts
        return starts[self.entries + 1] - starts[self.entries] if starts[-1] else np.zeros(len(self), np.int8)

    def text(self, row: int) -> str:
        return self.store.listing.text(self.entries[row])

    def rows_of_file(self, row: int) -> list[int]:
        if not self._has_parts or self.store.listing.place(self.entries[row]) == (None, None):
            return [row]
        positions = self.store.listing.position[self.entries]
        return np.flatnonzero(positions == positions[row]).tolist()

    def path(self, row: int) -> Path | None:
        path = self.store.path(self.entries[row])
        return None if path is None else Path(path)

    def dates(self) -> list[datetime | None]:
        return self.store.listing.dates[self.entries].tolist()

    def distinct(self, rows: Iterable[int]) -> list[int]:
        """Of the rows that are copies of one picture, or frames of one video, only the first."""
        first: dict[int, int] = {}
        for row in rows:
            first.setdefault(self._stands_for.get(row, row), row)
        return list(first.values())

    @property
    def has_copies(self) -> np.ndarray:
        """[rows]: whether its file is here under another name too."""
        return np.isin(np.arange(len(self)), list(self._copies))

    @cached_property
    def repeats(self) -> int:
        """How many rows ``distinct`` may leave out."""
        return len(self._stands_for) - len(set(self._stands_for.values()))

    @cached_property
    def slots(self) -> np.ndarray:
        """For each row, where its tokens are, counted through all the blocks. Copies of a file share one."""
        listing, starts = self.store.listing, np.cumsum([0, *map(len, self.store.blocks)])
        return starts[listing.block[self.entries]] + listing.row[self.entries]

    def tokens(self, row: int) -> torch.Tensor:
        """[tokens, width]"""
        return packing.unpack(self.stored(row))

    def stored(self, row: int) -> torch.Tensor:
        listing, entry = self.store.listing, self.entries[row]
        return self.store.blocks[listing.block[entry]].take(slice(listing.row[entry], listing.row[entry] + 1))[0]

    def chunks(self, size: int) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
        """Rows of this view with their tokens, in the order and the form in which they are stored."""
        order = np.argsort(self.slots, kind="stable")
        listing, entries = self.store.listing, self.entries[order]
        blocks, within = listing.block[entries], listing.row[entries].astype(np.int64)
        edges = np.flatnonzero(np.diff(blocks, prepend=-1, append=-1)).tolist()
        pieces: list[torch.Tensor] = []
        done = 0
        for first, last in pairwise(edges):
            for start in range(first, last, size):
                rows = within[start : min(start + size, last)]
                unbroken = len(rows) > _FEW_ROWS and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all()
                piece = self.store.blocks[blocks[first]].take(slice(rows[0], rows[-1] + 1) if unbroken else rows)
                # A shortlist has a few rows in each shard, which are gathered so that each call is worth making.
                if pieces and (start + len(rows) - done > size or piece.dtype != pieces[0].dtype):
                    yield order[done:start], _joined(pieces)
                    pieces, done = [], start
                pieces.append(piece)
        if pieces:
            yield order[done:], _joined(pieces)

    def map(self, score: Callable[[torch.Tensor], torch.Tensor], device: torch.device) -> torch.Tensor:
        """Apply ``score``, from tokens as they are stored to [images, ...], a chunk at a time. Ends on the CPU."""
        batcher = Batcher.for_tokens(device)
        rows, values = zip(*((rows, batcher.run(score, some)) for rows, some in self.chunks(batcher.size)), strict=True)
        scored = torch.cat(values).cpu()  # once, so that a GPU need not wait after each chunk
        return torch.empty_like(scored).index_copy_(0, torch.from_numpy(np.concatenate(rows)), scored)

    def original(self, row: int) -> Input:
        """The image that an entry was made from. Raises ``UnreadableImage`` if its file has gone or changed."""
        listing, entry = self.store.listing, self.entries[row]
        sha256, folder = listing.sha256[entry].tobytes(), self.store.folder
        if (path := self.store.path(entry)) is None:
            return kept_picture(folder, sha256) if folder else self.store.in_memory[int(listing.position[entry])]
        if sha256 not in (content_hash(path), NO_HASH):
            raise UnreadableImage("changed since it was indexed")
        return path if listing.place(entry) == (None, None) else Part(path, *listing.place(entry))

    @cached_property
    def _damage(self) -> list[str]:
        return damaged_pages(self.store.listing, self.entries, self.store.path)

    @cached_property
    def _is_one_file(self) -> bool:
        return self.files == 1

    @cached_property
    def _has_parts(self) -> bool:
        return bool(self.store.listing.part.any())

    @cached_property
    def _stands_for(self) -> dict[int, int]:
        first = {row: rows[0] for row, rows in self._copies.items()}
        for rows in map(np.ndarray.tolist, self.videos):
            first |= dict.fromkeys(rows, first.get(rows[0], rows[0]))
        return first

    @cached_property
    def _copies(self) -> dict[int, list[int]]:
        """For each row whose file has copies under other names, all of their rows."""
        groups: dict[int, list[int]] = {}
        for row in np.flatnonzero(np.bincount(self.slots)[self.slots] > 1).tolist():
            groups.setdefault(self.slots[row], []).append(row)
        several = (rows for rows in groups.values() if len({self.store.path(self.entries[row]) for row in rows}) > 1)
        return {row: rows for rows in several for row in rows}

    def _other_copies(self, row: int) -> tuple[Path, ...]:
        others = map(self.path, self._copies.get(row, [])[: MAX_COPIES + 1])
        return tuple(path for path in others if path and path != self.path(row))[:MAX_COPIES]

    @cached_property
    def _rows_by_path(self) -> dict[str | None, int]:
        exact = {self.store.path(entry): row for row, entry in enumerate(self.entries.tolist())}
        return {**{composed(path): row for path, row in exact.items()}, **exact}

    def _rows_of(self, item: str | os.PathLike[str] | int) -> list[int]:
        if isinstance(item, str | os.PathLike):
            for place in places(item, self.store.root):
                if (row := self._rows_by_path.get(place, self._rows_by_path.get(composed(place)))) is not None:
                    return self.rows_of_file(row)
            raise InputError(f"{item} is not in this index. `index.paths` lists what is.")
        if isinstance(item, bool) or not hasattr(item, "__index__") or not -len(self) <= item < len(self):
            raise InputError(f"{item!r} is neither a path nor a position among this index's {len(self):,} entries.")
        return [operator.index(item)]


def _unfinished(catalogue: Catalogue, files: int) -> str | None:
    """``files`` is how many it holds or has skipped."""
    if catalogue.get(STREAMING):
        return "The index is unfinished: it may lack records. Unless it is still running, index them again to finish."
    if (expected := catalogue.expected()) is None:
        return None
    # Format 2 did not record how far OCR had come, which was the last step.
    unread = "" if catalogue.version < 3 and files >= expected else catalogue.get(UNREAD)
    lacks = [plural(expected - files, "file")] if expected > files else []
    if unread not in (None, "0"):
        lacks.append(f"the text of {plural(int(unread), 'picture')}" if unread else "any text that OCR has yet to read")
    again = "Unless it is still running, index the photos again to finish."
    return f"The index is unfinished: it lacks {', and '.join(lacks)}. {again}" if lacks else None


def _joined(pieces: list[torch.Tensor]) -> torch.Tensor:
    return pieces[0] if len(pieces) == 1 else torch.cat(pieces)
