"""Searching an index's text for words, by BM25, and for names. The table is in memory, and a snapshot like the rest."""

from __future__ import annotations

import re
import sqlite3
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import lru_cache, partial

import numpy as np
import xxhash
from rapidfuzz import process
from rapidfuzz.distance import OSA

from mirage.index.concordance import Concordance
from mirage.index.listing import Listing
from mirage.index.words import is_unspaced, may_be_glued, may_slip, slips_allowed, stands_within, words

__all__ = ["TextSearch", "words"]

_K1, _B = 1.2, 0.75  # BM25's usual constants
_SLIP = 0.7  # what a word that is only nearly there counts for, in a score
# And in a name. The last is a short word with a letter wrong: too little for a name of one word.
_WITHIN, _MISSPELT, _ONE_SLIP = 0.9, 0.85, 0.5
_LEAST_DIGITS = 4  # of a number that is looked for among other digits, if it stands nowhere else
_KEPT = 2  # tables, in one process
_built: dict[bytes, TextSearch] = {}  # the last used is the last
_turn = threading.Lock()


class TextSearch:
    def __init__(self, texts: Mapping[int, str], entries: int) -> None:
        self.size = len(texts)
        self.numbers = np.full(entries, -1, np.int32)
        """For each entry of the listing, its column in ``scores``; or -1."""
        self.numbers[list(texts)] = np.arange(self.size)
        self._words = Concordance(list(texts.values()))
        self._forms = lru_cache(1024)(partial(_forms, self._words.vocabulary))

    @classmethod
    def of(cls, listing: Listing) -> TextSearch:
        """Kept by content, since a folder is opened anew for each question."""
        key = xxhash.xxh3_128_digest(listing.texts.data) + xxhash.xxh3_128_digest(listing.text_starts.data)
        with _turn:
            if (search := _built.pop(key, None)) is None:
                entries = np.flatnonzero(np.diff(listing.text_starts)).tolist()
                search = cls({entry: listing.text(entry) for entry in entries}, len(listing))
            _built[key] = search
            if len(_built) > _KEPT:
                del _built[next(iter(_built))]
        return search

    def scores(self, phrase: Sequence[str]) -> np.ndarray:
        """[texts], for some of ``words`` in a row, in any of their English forms."""
        if any(map(is_unspaced, phrase)):
            return self._bm25(self._words.spelling("".join(phrase))[0])
        first, *others = map(self._forms, phrase)
        places = self._words.places(first)
        for step, terms in enumerate(others, 1):
            places = places[places + step < self._words.text_starts[self._words.text_of(places) + 1]]
            places = places[np.isin(self._words.terms[places + step], terms)]
        return self._bm25(places)

    def loosely(self, word: str, *, always: bool) -> np.ndarray:
        """Misspelt or within a longer word too: ``always``, or else only if no text has the word as it stands."""
        exact = self.scores([word])
        if is_unspaced(word) or (exact.any() and not always):
            return exact
        variants = [self._bm25(self._near(word, slips_allowed(word))), self._bm25(self._within(word))]
        loose = np.max([*variants, *(self.scores([number]) for number in re.findall(r"\d{2,}", word))], axis=0)
        # A slip is rarer than the word, which must not make it count for more.
        return np.where(exact > 0, exact, _SLIP * loose.clip(max=exact.max(initial=0) or np.inf))

    def naming(self, name: Sequence[str], weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[texts] twice: the largest share of a name that stands on two lines in a row, and the number of the first."""
        first_lines = self._words.first_lines
        shares = np.zeros(first_lines[-1])
        for word, weight in zip(name, weights / weights.sum(), strict=True):
            shares += weight * self._by_two_lines(self._likenesses(word))
        if len(name) > 1 and may_be_glued(glued := "".join(name)):
            shares = np.maximum(shares, self._by_two_lines([(1.0, self._words.spelling(glued)[0])]))
        best = np.maximum.reduceat(shares, first_lines[:-1])
        at_best = np.flatnonzero(shares == np.repeat(best, np.diff(first_lines)))
        return best, at_best[np.searchsorted(at_best, first_lines[:-1])] - first_lines[:-1]

    def _likenesses(self, word: str) -> list[tuple[float, np.ndarray]]:
        """The places that may stand for a word, by how much they count, the least first."""
        places, pieces, is_whole = self._words.spelling(word)
        if is_unspaced(word):
            return [(1.0, places)]
        return [
            (_ONE_SLIP, self._near(word, may_slip(word) and len(word) > 2)),
            (_MISSPELT, self._near(word, slips_allowed(word))),
            (_WITHIN, self._within(word)),
            (1.0, places[is_whole & ((pieces <= 2) | (len(word) > 6))]),  # broken by OCR, a hyphen or wide spacing
        ]

    def _by_two_lines(self, likenesses: list[tuple[float, np.ndarray]]) -> np.ndarray:
        """[lines]: the best on each line, or on the next of its text."""
        lines = np.zeros(self._words.first_lines[-1] + 1)
        for likeness, places in likenesses:
            lines[self._words.line_of(places)] = likeness
        following = lines.copy()
        following[self._words.first_lines] = 0
        return np.maximum(lines[:-1], following[1:])

    def _near(self, word: str, slips: int) -> np.ndarray:
        known = self._words.vocabulary if slips else []
        near = process.extract(word, known, scorer=OSA.distance, score_cutoff=slips, limit=None)
        return self._words.places(term for *_, term in near)

    def _within(self, word: str) -> np.ndarray:
        holders = {term: other for term, other in enumerate(self._words.vocabulary) if word in other}
        terms = [term for term, other in holders.items() if stands_within(word, other)]
        return self._words.places(terms or (holders if word.isdecimal() and len(word) >= _LEAST_DIGITS else []))

    def _bm25(self, places: np.ndarray) -> np.ndarray:
        if not len(places):
            return np.zeros(self.size)
        counts, lengths = (
            np.bincount(self._words.text_of(places), minlength=self.size),
            np.diff(self._words.text_starts),
        )
        texts = np.count_nonzero(counts)
        rarity = max(np.log((self.size - texts + 0.5) / (texts + 0.5)), 1e-6)
        return rarity * counts * (_K1 + 1) / (counts + _K1 * (1 - _B + _B * lengths / lengths.mean()))


def _forms(vocabulary: list[str], word: str) -> list[int]:
    """The terms that have the same stem. Only a stem's last two letters may be other than its words'."""
    (stem,) = _stems([word])
    start = stem[: max(1, len(stem) - 2)]
    alike = {other: term for term, other in enumerate(vocabulary) if other.startswith(start)}
    return [term for term, own in zip(alike.values(), _stems(list(alike)), strict=True) if own == stem]


def _stems(given: Sequence[str]) -> list[str]:
    """By Porter's rules, which SQLite has."""
    stems = list(given)
    english = [at for at, word in enumerate(stems) if "a" <= word[-1] <= "z"]
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE text USING fts5(words, content='', tokenize='porter ascii')")
        db.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(text, instance)")
        db.execute("INSERT INTO text (rowid, words) VALUES (1, ?)", [" ".join(stems[at] for at in english)])
        for stem, offset in db.execute("SELECT CAST(term AS BLOB), offset FROM stems"):
            stems[english[offset]] = stem.decode(errors="replace")
    return stems
