"""BM25 over an index's text, by SQLite's FTS5. The table is in memory, and so a snapshot like the rest."""

from __future__ import annotations

import re
import sqlite3
import threading
import unicodedata
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

_SLIP = 0.7  # what a word that is only nearly there counts for


def words(text: str) -> list[str]:
    """Without case or accents, and with "D.I.Y." and "Watson's" each as one word."""
    text = "".join(sign for sign in unicodedata.normalize("NFKD", text) if not unicodedata.combining(sign)).casefold()
    return re.findall(r"[^\W_]+", re.sub(r"(?<=\b[^\W\d])\.(?=[^\W\d]\b)|['\u2019](?=s\b)", "", text))


def slips_allowed(word: str) -> int:
    """A number with another digit is another number."""
    return 0 if len(word) < 5 or word.isdecimal() else 1 if len(word) < 9 else 2


def may_be_glued(word: str) -> bool:
    """Whether it is long enough to be known inside another word, as where OCR misses a space or a script has none."""
    return len(word) >= (2 if unicodedata.east_asian_width(word[0]) == "W" else 4) and not word.isdecimal()


class TextSearch:
    def __init__(self, texts: Mapping[int, str], entries: int) -> None:
        self.size = len(texts)
        self.numbers = np.full(entries, -1, np.int32)
        """For each entry of the listing, its column in ``scores``; or -1."""
        self.numbers[list(texts)] = np.arange(self.size)
        self._db, self._turn = sqlite3.connect(":memory:", check_same_thread=False), threading.Lock()
        self._db.execute("CREATE VIRTUAL TABLE texts USING fts5(words, content='', tokenize='porter unicode61')")
        known: set[str] = set()
        for number, text in enumerate(texts.values()):
            known.update(own := words(text))
            self._db.execute("INSERT INTO texts (rowid, words) VALUES (?, ?)", [number, " ".join(own)])
        self._known = sorted(known)

    def scores(self, phrase: Sequence[str]) -> np.ndarray:
        """[texts], for some of ``words`` in a row. They are quoted, and hold no quote, so none is ever syntax."""
        scores = np.zeros(self.size)
        with self._turn:
            found = self._db.execute("SELECT rowid, -bm25(texts) FROM texts(?)", [f'"{" ".join(phrase)}"']).fetchall()
        for number, score in found:
            scores[number] = score
        return scores

    def loosely(self, word: str, *, always: bool) -> np.ndarray:
        """With slips of typing or of OCR: ``always``, or else only if no text has the word as it stands."""
        exact = self.scores([word])
        if exact.any() and not always:
            return exact
        most = slips_allowed(word)
        near = process.extract(word, self._known, scorer=OSA.distance, score_cutoff=most, limit=None)
        glued = [other for other in self._known if word in other] if may_be_glued(word) else []
        variants = [*(other for other, *_ in near), *glued, *re.findall(r"\d{2,}", word)]
        loose: np.ndarray = reduce(np.maximum, (self.scores([other]) for other in variants), exact)
        # A slip is rarer than the word, which must not make it count for more.
        return np.where(exact > 0, exact, _SLIP * loose.clip(max=exact.max() or np.inf))
