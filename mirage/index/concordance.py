"""Where each word stands in many texts, as arrays. Python sees only the distinct words, so it is quick to build."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, count

import numpy as np
import regex

from mirage.index.words import UNSPACED, words

_AT_ONCE, _REMEMBERED = 500, 2**17  # texts, and runs of characters between spaces. Both bound the memory of a build
_PUNCTUATION = regex.compile(rf"[^\w\s](?<=[{UNSPACED}].)")
_STOP = "."  # a term in its place, so that in a script without spaces no word is found across it


class Concordance:
    """The texts' words lie end to end. A *place* is a number in that row, and a *term* a number in ``vocabulary``."""

    def __init__(self, texts: Sequence[str]) -> None:
        import pyarrow as pa  # slow to import, and most questions search no text
        import pyarrow.compute as pc

        numbers: dict[str, int] = defaultdict(count().__next__)
        spell = lru_cache(_REMEMBERED)(lambda chunk: tuple(numbers[word] for word in _words_of(chunk)))
        lines_of_texts: list[int] = []
        words_of_lines, terms = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
        for start in range(0, len(texts), _AT_ONCE):
            lines = [text.splitlines() or [""] for text in texts[start : start + _AT_ONCE]]
            chunks = pc.utf8_split_whitespace(pa.array(chain.from_iterable(lines), pa.large_string()))
            distinct = chunks.flatten().dictionary_encode()
            spelt = pa.array(map(spell, distinct.dictionary.to_pylist()), pa.list_(pa.int32())).take(distinct.indices)
            lines_of_texts += map(len, lines)
            words_of_lines.append(np.diff(spelt.offsets.to_numpy()[chunks.offsets.to_numpy()]))
            terms.append(spelt.flatten().to_numpy())
        self.vocabulary = list(numbers)
        self.terms = np.concatenate(terms)
        """At each place."""
        self.first_lines = _starts(lines_of_texts)
        """Of each text, and then the end of the last, as for all the starts that follow."""
        self._line_starts = _starts(np.concatenate(words_of_lines))
        self.text_starts = self._line_starts[self.first_lines]
        self._postings = _by_term(self.terms)
        self._posting_starts = _starts(np.bincount(self.terms, minlength=len(numbers)))
        letters = pa.array(self.vocabulary, pa.large_string()).take(self.terms)
        self._letter_starts = np.frombuffer(letters.buffers()[1], np.int64, len(letters) + 1)
        self._letters = letters.buffers()[2]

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


def _by_term(terms: np.ndarray) -> np.ndarray:
    """A stable argsort, in a fraction of its time: each place is the low half of its key."""
    keys = np.left_shift(terms, 32, dtype=np.int64)
    keys |= np.arange(len(terms), dtype=np.uint32)
    keys.sort()
    return keys.astype(np.uint32)


def _starts(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
