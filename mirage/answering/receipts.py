"""The receipts of an index: which rows are pages of one, and what each comes to."""

from __future__ import annotations

from collections.abc import Iterable
from weakref import WeakKeyDictionary

import numpy as np

from mirage.index.view import Index
from mirage.media.receipts import Receipt, are_sheets_of_one, grouped


class Receipts:
    """A receipt is read from all of its pages, even those that a filter has left out of this view."""

    def __init__(self, index: Index) -> None:
        self._listing, self._entries = index.store.listing, index.entries
        self._pages: dict[int, tuple[int, ...]] = {}
        self._receipts: dict[tuple[int, int], Receipt] = {}

    def __getitem__(self, row: int) -> Receipt:
        return self._read(self._pages_of(row))

    def page(self, row: int) -> Receipt:
        """As if the row's picture were all of it."""
        return self._read((int(self._entries[row]),))

    def together(self, rows: Iterable[int]) -> list[list[int]]:
        """The rows of each receipt, in the order in which they come."""
        groups: dict[int, list[int]] = {}
        for row in rows:
            groups.setdefault(self._pages_of(row)[0], []).append(row)
        return list(groups.values())

    def once(self, rows: Iterable[int]) -> list[int]:
        """One of these rows for each receipt: if it can, the last that shows the total."""
        return [self._with_the_total(own) for own in self.together(rows)]

    def whole(self, rows: np.ndarray) -> np.ndarray:
        """[rows]: whether each is one of these, or another page of the same receipt."""
        each = {pages[0]: pages for pages in map(self._pages_of, rows.tolist())}
        return np.isin(self._entries, [entry for pages in each.values() for entry in pages])

    def _with_the_total(self, rows: list[int]) -> int:
        if len(rows) == 1 or (total := self[rows[0]].total) is None:
            return rows[0]
        showing = (row for row in rows if any(abs(line.amount) == abs(total) for line in self.page(row).lines))
        return max(showing, default=rows[0])

    def _read(self, entries: tuple[int, ...]) -> Receipt:
        if (key := (entries[0], entries[-1])) not in self._receipts:
            self._receipts[key] = Receipt("\n".join(map(self._listing.text, entries)))
        return self._receipts[key]

    def _pages_of(self, row: int) -> tuple[int, ...]:
        if (entry := int(self._entries[row])) not in self._pages:
            groups = self._in_file(entry) if self._listing.page[entry] else [self._sheets(entry)]
            self._pages |= {one: group for group in groups for one in group}
        return self._pages[entry]

    def _in_file(self, entry: int) -> list[tuple[int, ...]]:
        first, last, position = entry, entry, self._listing.position
        while first and position[first - 1] == position[entry]:
            first -= 1
        while last + 1 < len(position) and position[last + 1] == position[entry]:
            last += 1
        texts = [self._listing.text(one) for one in range(first, last + 1)]
        return [tuple(first + place for place in places) for places in grouped(texts)]

    def _sheets(self, entry: int) -> tuple[int, ...]:
        """An invoice may have been photographed a sheet at a time."""
        first = last = entry
        while first and self._goes_on(first - 1):
            first -= 1
        while last + 1 < len(self._listing) and self._goes_on(last):
            last += 1
        return tuple(range(first, last + 1))

    def _goes_on(self, entry: int) -> bool:
        pair, starts = (entry, entry + 1), self._listing.text_starts
        if any(starts[one] == starts[one + 1] or self._listing.page[one] for one in pair):
            return False
        return are_sheets_of_one(*(self._read((one,)) for one in pair))


_known: WeakKeyDictionary[Index, Receipts] = WeakKeyDictionary()


def receipts_in(index: Index) -> Receipts:
    """What has been read of them is kept as long as the view is."""
    return _known.setdefault(index, Receipts(index))
