"""The images of an index as columns, so that a million open at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

NO_HASH = bytes(32)
_DATE = "datetime64[us]"


class About(NamedTuple):
    """What is known of one picture of a file, beside its tokens."""

    part: int = 0
    """Its number in the file."""
    page: int | None = None
    time: float | None = None
    text: str | None = None
    """None until it has been read."""
    digest: int | None = None
    """Of the pixels that the encoder was given. 0 if it is not known, and None if it is from before format 4."""

    @classmethod
    def of(cls, number: int, picture: object, digest: int | None = None) -> About:
        """``picture`` is what was encoded, which has more to tell if it is a ``Part``."""
        return cls(number, *(getattr(picture, name, None) for name in ("page", "time", "text")), digest)  # type: ignore[call-arg]


class Entry(NamedTuple):
    name: bytes
    """The path as the catalogue stores it. Empty for an image in memory."""
    position: int
    """Its file's place in the input that it was indexed from, skipped files counted."""
    block: int
    row: int
    sha256: bytes = NO_HASH
    about: tuple = About()
    taken: str | None = None
    """In ISO form."""


@dataclass(frozen=True)
class Listing:
    names: np.ndarray
    """Bytes, end to end."""
    starts: np.ndarray
    """Of each name, and then the end of the last."""
    position: np.ndarray
    block: np.ndarray
    row: np.ndarray
    sha256: np.ndarray
    taken: np.ndarray
    """As integers, which safetensors can hold."""
    part: np.ndarray
    page: np.ndarray
    """0 for what is no page."""
    time: np.ndarray
    """NaN for what is no frame."""
    is_read: np.ndarray
    texts: np.ndarray
    text_starts: np.ndarray
    digest: np.ndarray | None = None
    """0 where it is not known, and None if none is."""

    @classmethod
    def of(cls, entries: Iterable[tuple]) -> Listing:
        """From tuples laid out as ``Entry``."""
        names, position, block, row, hashes, abouts, taken = transposed(entries, len(Entry._fields))
        part, page, time, texts, digests = transposed(abouts, len(About._fields))
        return cls(
            *joined(names),
            np.array(position, np.int32),
            np.array(block, np.int32),
            np.array(row, np.int32),
            np.frombuffer(b"".join(hashes), np.uint8).reshape(len(names), len(NO_HASH)),
            np.array(taken, _DATE).view(np.int64),
            np.array(part, np.int32),
            np.array([number or 0 for number in page], np.int32),
            np.array(time, np.float64),
            np.array([text is not None for text in texts], bool),
            *joined([text.encode(errors="replace") if text else b"" for text in texts]),
            np.array([one or 0 for one in digests], np.int64) if any(digests) else None,
        )

    def __len__(self) -> int:
        return len(self.position)

    @property
    def dates(self) -> np.ndarray:
        return self.taken.view(_DATE)

    def name(self, number: int) -> bytes:
        return self.names[self.starts[number] : self.starts[number + 1]].tobytes()

    def text(self, number: int) -> str:
        return self.texts[self.text_starts[number] : self.text_starts[number + 1]].tobytes().decode()

    def place(self, number: int) -> tuple[int | None, float | None]:
        """Its page and its time."""
        return int(self.page[number]) or None, None if np.isnan(self.time[number]) else float(self.time[number])

    def about(self, number: int) -> About:
        text, digest = self.text(number) if self.is_read[number] else None, self.digest
        return About(
            int(self.part[number]), *self.place(number), text, None if digest is None else int(digest[number]) or None
        )

    def __iter__(self) -> Iterator[Entry]:
        content = self.names.tobytes()
        names = (content[start:end] for start, end in pairwise(self.starts.tolist()))
        numbers = (column.tolist() for column in (self.position, self.block, self.row))
        dates = (date and date.isoformat() for date in self.dates.tolist())
        return map(Entry, names, *numbers, map(bytes, self.sha256), map(self.about, range(len(self))), dates)


def transposed(rows: Iterable[tuple], width: int) -> list[tuple]:
    return list(zip(*rows, strict=True)) or [()] * width


def joined(items: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
    return np.frombuffer(b"".join(items), np.uint8), np.cumsum([0, *map(len, items)], dtype=np.int64)
