"""Where each word stands in many texts, as arrays. Python sees only the distinct words, so it is quick to build."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count

import numpy as np
import regex

from mirage.index.words import UNSPACED, words

_PUNCTUATION = regex.compile(rf"[^\w\s](?<=[{UNSPACED}].)")
_STOP = "."  # a term in its place, so that in a script without spaces no word is found across it


class Concordance:
    """The texts' words lie end to end. A *place* is a number in that row, and a *term* a number in ``vocabulary``."""

    def __init__(self, texts: Sequence[str]) -> None:
        import pyarrow as pa  # slow to import, and most questions search no text
        import pyarrow.compute as pc

        lines = [text.splitlines() or [""] for text in texts]
        chunks = pc.utf8_split_whitespace(pa.array(chain.from_iterable(lines), pa.large_string()))
        distinct = chunks.flatten().dictionary_encode()
        numbers: dict[str, int] = defaultdict(count().__next__)
        spelt = [[numbers[word] for word in _words_of(chunk)] for chunk in distinct.dictionary.to_pylist()]
        terms = pa.array(spelt, pa.large_list(pa.int32())).take(distinct.indices)
        self.vocabulary = list(numbers)
        self.terms: np.ndarray = terms.flatten().to_numpy()
        """At each place."""
        self.first_lines = _starts([len(own) for own in lines])
        """Of each text, and then the end of the last, as for all that follow."""
        self._line_starts = terms.offsets.to_numpy()[chunks.offsets.to_numpy()]
        self.text_starts = self._line_starts[self.first_lines]
        self._postings = np.sort(self.terms.astype(np.int64) << 32 | np.arange(len(self.terms))).astype(np.uint32)
        self._posting_starts = _starts(np.bincount(self.terms, minlength=len(numbers)))
        letters = pa.array(self.vocabulary, pa.large_string()).take(self.terms)
        self._letter_starts = np.frombuffer(letters.buffers()[1], np.int64, len(letters) + 1)
        self._letters = letters.buffers()[2].to_pybytes()

    def places(self, terms: Iterable[int]) -> np.ndarray:
        each = (self._postings[self._posting_starts[term] : self._posting_starts[term + 1]] for term in terms)
        return np.concatenate([np.zeros(0, np.int64), *each])

    def spelling(self, letters: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Wherever a text has these letters, spaces aside: the place, how many words they touch, and if whole ones."""
        sought = letters.encode()
        starts = np.array([found.start() for found in re.finditer(re.escape(sought), self._letters)], np.int64)
        ends, edges = starts + len(sought), self._letter_starts
        first, after = np.searchsorted(edges, starts, "right") - 1, np.searchsorted(edges, ends)
        kept = self.text_of(first) == self.text_of(after - 1)
        return first[kept], (after - first)[kept], ((edges[first] == starts) & (edges[after] == ends))[kept]

    def text_of(self, places: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.text_starts, places, "right") - 1

    def line_of(self, places: np.ndarray) -> np.ndarray:
        """Counted through all the texts."""
        return np.searchsorted(self._line_starts, places, "right") - 1


def _words_of(chunk: str) -> list[str]:
    if chunk.isascii():
        return [chunk.lower()] if chunk.isalnum() else words(chunk)
    return [word for piece in _PUNCTUATION.split(chunk) for word in (_STOP, *words(piece))][1:]


def _starts(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
