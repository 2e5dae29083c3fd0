"""Which entries of an index a name fits: as a place, a tag, a folder, a file's name or a record's field."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property

import numpy as np
import pyarrow as pa

from mirage.index.catalogue import from_stored
from mirage.index.columns import Columns
from mirage.index.facts import FactTable
from mirage.index.listing import Listing
from mirage.media.names import folded, holds
from mirage.media.places import LEVELS, Area, areas_named

FOLDER, FILE_NAME = "folder", "file name"
_OUTSKIRTS = 2.5  # times a city's reach, within the county or region of its name


def composed(path: str | None) -> str:
    """A Mac stores the ü of Zürich as two characters, and a keyboard types it as one."""
    return unicodedata.normalize("NFC", path or "")


class Lookup:
    """Every mask is over the whole listing. A kind is a tag's name, ``FOLDER``, ``FILE_NAME`` or a field's name."""

    def __init__(self, listing: Listing, facts: FactTable, root: str | None) -> None:
        self._listing, self.facts, self._root = listing, facts, root
        self.names = cache(self._names)

    def is_a_field(self, kind: str) -> bool:
        """A record's field goes before the file's fact of the same name."""
        return kind in self.facts.fields.names

    def columns(self, kind: str) -> Columns | None:
        """None for those that are read off the paths."""
        return self.facts.fields if self.is_a_field(kind) else None if kind in (FOLDER, FILE_NAME) else self.facts.tags

    def values(self, kind: str) -> list:
        """Each once."""
        if columns := self.columns(kind):
            return columns.values_of(kind)
        return list(self._folder_names) if kind == FOLDER else self._file_names

    def holding(self, kind: str, wanted: Sequence[bool] | np.ndarray | None = None) -> np.ndarray:
        """Those with any of ``values(kind)``, or with any that is ``wanted``."""
        if columns := self.columns(kind):
            return columns.holding(kind, wanted)
        wanted = np.ones(len(self.values(kind)), bool) if wanted is None else np.asarray(wanted, bool)
        if kind == FILE_NAME:
            return wanted
        folders, codes = self.folders
        has = np.zeros(len(folders), bool)
        has[[code for own, hit in zip(self._folder_names.values(), wanted, strict=True) if hit for code in own]] = True
        return has[codes]

    def of_entry(self, kind: str, entry: int) -> list:
        if columns := self.columns(kind):
            held = columns[entry].get(kind)
            return held if isinstance(held, list) else [held] * (held is not None)
        folders, codes = self.folders
        return list(
            filter(None, [os.path.basename(folders[codes[entry]]) if kind == FOLDER else self._file_names[entry]])
        )

    def commonest(self, kind: str, most: int) -> list:
        """Of a tag's or a field's values."""
        columns = self.columns(kind) or self.facts.tags
        values = columns.values_of(kind)
        return [values[at] for at in np.argsort(-columns.counts(kind), kind="stable")[:most]]

    def _names(self, kind: str) -> list[str]:
        """Its values, folded. What is no text has no name."""
        return [folded(one) if isinstance(one, str) else "" for one in self.values(kind)]

    def hits(self, kind: str, fits: Callable[[str], bool]) -> np.ndarray:
        """For each of ``values(kind)``, whether its folded name fits."""
        return np.array([bool(one) and fits(one) for one in self.names(kind)], bool)

    def fitting(self, kind: str, fits: Callable[[str], bool]) -> np.ndarray:
        return self.holding(kind, self.hits(kind, fits))

    def mentioning(self, kind: str, name: str) -> np.ndarray:
        name = folded(name)
        return self.fitting(kind, lambda one: holds(one, name))

    def under(self, prefix: str) -> np.ndarray:
        """``prefix`` is a whole folder's path, composed, with a separator at its end."""
        folders, codes = self.folders
        return np.array([os.path.join(one, "").startswith(prefix) for one in folders], bool)[codes]

    def in_area(self, area: Area) -> np.ndarray:
        """By the position, or else by the place that the file names."""
        tags = self.facts.tags
        inside = tags.equal_to("country", [area.country])
        if area.level.startswith("countr") or not inside.any():
            return inside
        named = inside & tags.equal_to(area.level, [area.name])
        if area.centre is None:
            return named
        rows, distances = np.flatnonzero(inside), np.full(len(inside), np.nan)
        distances[rows] = area.centre.kilometres_to(*self.facts.position[:, rows])
        outskirts = self._any(map(self.in_area, area.namesakes)) & (distances < _OUTSKIRTS * area.reach)
        same_region = tags.equal_to("region", [area.region]) | ~tags.holding("region")
        return (named & same_region) | (distances < area.reach) | outskirts

    def in_place(self, name: str) -> dict[Area, np.ndarray]:
        """For each area of that name that holds any. "Paris, Texas" is the one that lies in the other."""
        first, *wider = name.split(",") if not areas_named(name) else [name]
        around = [self._any(map(self.in_area, areas_named(one))) for one in wider]
        found = {area: np.all([self.in_area(area), *around], axis=0) for area in areas_named(first)}
        return {area: mask for area, mask in found.items() if mask.any()}

    @cached_property
    def is_placed(self) -> np.ndarray:
        return ~np.isnan(self.facts.position[0]) | self._any(map(self.facts.tags.holding, LEVELS))

    @cached_property
    def folders(self) -> tuple[list[str], np.ndarray]:
        """Each folder that holds files, as a composed path, and which of them each entry is in. "" is for none."""
        names, starts = self._listing.names, self._listing.starts
        slashes = np.concatenate([[-1], np.flatnonzero((names == ord("/")) | (names == ord(os.sep)))])
        cuts = np.maximum(slashes[np.searchsorted(slashes, starts[1:]) - 1] + 1, starts[:-1])
        edges = np.append(np.stack([starts[:-1], cuts], axis=1).ravel(), starts[-1])  # folder, name, folder, name...
        halves = pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, [None, *map(pa.py_buffer, (edges, names))])
        coded = halves.take(np.arange(0, len(halves), 2)).dictionary_encode()
        paths = [from_stored(one + b".", self._root or "") for one in coded.dictionary.to_pylist()]
        folders = [*(composed(os.path.normpath(path)) for path in paths), ""]
        return folders, np.where(np.diff(starts) > 0, coded.indices.to_numpy(), len(folders) - 1)

    @cached_property
    def _folder_names(self) -> dict[str, list[int]]:
        """With the folders that are it or lie in it. None lies above the one that was indexed."""
        folders, codes = self.folders
        used = {code: folders[code] for code in np.unique(codes).tolist() if folders[code]}
        drives = {os.path.splitdrive(one)[0] for one in used.values()}
        top = self._root or (os.path.commonpath(list(used.values())) if len(drives) == 1 else "")
        above, named = os.path.join(composed(os.path.dirname(top)), ""), dict[str, list[int]]()
        for code, folder in used.items():
            for name in filter(None, folder.removeprefix(above).split(os.sep)):
                named.setdefault(name, []).append(code)
        return named

    @cached_property
    def _file_names(self) -> list[str]:
        return [os.path.basename(os.fsdecode(self._listing.name(entry))) for entry in range(len(self._listing))]

    def _any(self, masks: Iterable[np.ndarray]) -> np.ndarray:
        return np.any([np.zeros(len(self._listing), bool), *masks], axis=0)
