"""All that a reader needs of the catalogue, in one checksummed file, which an update leaves behind at its end.

It opens without a query for each image, and it can restore a damaged catalogue.
"""

from __future__ import annotations

import json
import os
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from pathlib import Path

import numpy as np
import safetensors.numpy
import xxhash

from mirage.index.catalogue import Catalogue, Place, Shard, damaged, key_of
from mirage.index.facts import FactTable
from mirage.index.listing import Listing
from mirage.index.schema import MANIFEST, MAYBE_SIDEWAYS
from mirage.index.shards import write_synced

_PREFIX = "manifest-"
_FACTS = "facts."
_EARLIER = "SELECT path, position, shard, row, sha256, {}, NULL, taken FROM files LEFT JOIN contents USING (sha256)"
_ENTRIES = {
    1: _EARLIER.format("0, NULL, NULL, NULL"),
    **dict.fromkeys((2, 3), _EARLIER.format("part, page, time, text")),
    4: """SELECT coalesce(source, path), position, shard, row, sha256, part, page, time, text, digest,
        strftime('%Y-%m-%dT%H:%M:%S', taken, CAST(coalesce(time, 0) AS INTEGER) || ' seconds'),
        north, east, tags, fields
        FROM files LEFT JOIN contents USING (sha256) LEFT JOIN facts USING (path) LEFT JOIN records USING (path)""",
}


@dataclass(frozen=True)
class Manifest:
    listing: Listing
    """In order of position, so those that are set aside come first. A block is a place in ``shards``."""
    fingerprint: str
    place: Place
    shards: list[Shard]
    skipped: list[tuple[int, str, str]]
    """Position, stored path and reason."""
    facts: FactTable | None = None
    """None before format 4."""

    @classmethod
    def of(cls, catalogue: Catalogue) -> Manifest:
        """From its tables, within a transaction."""
        db = catalogue.db
        try:
            shards = catalogue.shards()
            blocks = {shard.id: block for block, shard in enumerate(shards)}
            entries = sorted(db.execute(_ENTRIES[catalogue.version]), key=itemgetter(1))  # a file's parts stay in order
            listing = Listing.of((*one[:2], blocks[one[2]], *one[3:5], one[5:10], one[10]) for one in entries)
            facts = FactTable.of(one[11:] for one in entries) if catalogue.version > 3 else None
            skipped = db.execute("SELECT position, path, reason FROM skipped ORDER BY position")
            named = [(position, os.fsdecode(path), reason) for position, path, reason in skipped]
            manifest = cls(listing, catalogue.get("fingerprint") or "", catalogue.place(), shards, named, facts)
            manifest._check_places()
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            raise damaged(catalogue.folder, "its tables do not agree") from error
        return manifest

    @classmethod
    def current(cls, catalogue: Catalogue) -> Manifest:
        """From the file that the catalogue names. An unfinished index has none, nor has one of format 1."""
        stored = cls.read(catalogue.folder / f"{_PREFIX}{digest}") if (digest := catalogue.get(MANIFEST)) else None
        return stored or cls.checked(catalogue)

    @classmethod
    def checked(cls, catalogue: Catalogue) -> Manifest:
        """From the tables, once they have passed every check that there is."""
        verified, manifest = catalogue.verify(), cls.of(catalogue)
        finished_in_format_2 = not verified and catalogue.version == 2 and catalogue.expected() is None
        if finished_in_format_2 and catalogue.get(MANIFEST) != manifest.digest:
            raise damaged(catalogue.folder, "it no longer matches its checksum")
        return manifest

    @classmethod
    def read(cls, file: Path) -> Manifest | None:
        """None unless it is whole."""
        with suppress(FileNotFoundError, KeyError, TypeError, ValueError, safetensors.SafetensorError):
            arrays = safetensors.numpy.load(file.read_bytes())
            if file.name == _PREFIX + _digest(arrays):
                fingerprint, place, shards, skipped = json.loads(arrays.pop("rest").tobytes())
                own = {name.removeprefix(_FACTS): arrays.pop(name) for name in list(arrays) if name.startswith(_FACTS)}
                rest = fingerprint, Place(*place), [Shard(*one) for one in shards], skipped
                return cls(Listing(**arrays), *rest, FactTable.from_arrays(own) if own else None)
        return None

    @cached_property
    def digest(self) -> str:
        return _digest(self._arrays())

    def file(self, folder: Path) -> Path:
        return folder / f"{_PREFIX}{self.digest}"

    def write(self, folder: Path) -> None:
        self.file(folder).unlink(missing_ok=True)
        write_synced(self.file(folder), safetensors.numpy.save(self._arrays()))

    def restore(self, file: Path) -> None:
        """Fill a new catalogue. It lacks the files' stamps, so the next update hashes them again."""
        entries = [(one, self.shards[one.block].id) for one in self.listing]
        facts = self.facts or FactTable.unread(len(entries))
        with closing(Catalogue(file.parent, file.name)) as catalogue, catalogue.transaction() as db:
            catalogue.set("fingerprint", self.fingerprint)
            catalogue.set(MAYBE_SIDEWAYS, "")  # a manifest does not say which format it is from
            catalogue.set("root", self.place.locate(file.parent) or "")
            catalogue.set("root_from_index", self.place.from_index)
            db.executemany("INSERT INTO shards VALUES (?, ?, ?, ?, ?)", self.shards)
            db.executemany("INSERT INTO skipped VALUES (?, ?, ?)", [(n, os.fsencode(p), r) for n, p, r in self.skipped])
            catalogue.put_contents((one.sha256, shard, one.row, *one.about) for one, shard in entries)
            for number in np.flatnonzero(self.listing.part == 0).tolist():
                one, record_id = entries[number][0], facts.fields[number].get("id")
                key, tags = one.name if record_id is None else key_of(record_id), facts.tags.text(number)
                north, east = facts.position_of(number) or (None, None)
                catalogue.put_files([(key, one.position, one.sha256, -1, 0, 0)])
                catalogue.put_facts([(key, 0, one.taken, north, east, tags if facts.is_read[number] else None)])
                catalogue.put_records([(key, facts.fields.text(number), one.name)] * (record_id is not None))

    def _arrays(self) -> dict[str, np.ndarray]:
        rest = json.dumps([self.fingerprint, self.place, self.shards, self.skipped], default=repr).encode()
        columns = {name: column for name, column in vars(self.listing).items() if column is not None}
        columns |= {_FACTS + name: column for name, column in (self.facts.arrays() if self.facts else {}).items()}
        return columns | {"rest": np.frombuffer(rest, np.uint8)}

    def _check_places(self) -> None:
        """Each content has a row of its own, within its shard."""
        listing, sizes = self.listing, np.array([shard.rows for shard in self.shards], np.int64)
        places = listing.block.astype(np.int64) << 32 | listing.row
        pictures = listing.sha256[:, :8].copy().view(np.int64)[:, 0] + listing.part
        shared = len(np.unique(places)) < len(np.unique(pictures))
        if shared or not ((listing.row >= 0) & (listing.row < sizes[listing.block])).all():
            raise ValueError


def manifest_files(folder: Path) -> list[Path]:
    """The newest first. There are several only if an update was stopped at its very end."""
    return sorted(folder.glob(f"{_PREFIX}{'[0-9a-f]' * 32}"), key=os.path.getmtime, reverse=True)


def _digest(arrays: dict[str, np.ndarray]) -> str:
    digest = xxhash.xxh3_128()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
