"""Ranking pictures by their text. The weights are set by hand."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mirage.index.view import Index
from mirage.index.words import may_be_glued, words
from mirage.plans.filters import About
from mirage.retrieval.ranking import top

NAMED = 0.75  # the share of a name that has to be there
_HEADING_LINES = 6  # a name counts half this far down, since whoever issues a document heads it
_DOCUMENT_BYTES = 60
# Against BM25, whose best is taken as 1:
_PAIRS, _FILE, _PAGE, _OTHER_WORDS = 0.5, 1.0, 1.0, 0.3
_LOGITS_PER_UNIT = 4.0
_SAYS_NOTHING = {"a", "an", "the", "and", "of", "inc", "ltd", "llc", "co", "corp", "gmbh", "plc", "sdn", "bhd"}


@dataclass(frozen=True)
class TextRanking:
    rows: np.ndarray
    """Best first. If there is a name, only those that have it."""
    logits: np.ndarray
    """Of ``rows``. They order the pictures, and are not calibrated."""
    coverage: float
    """The share of the words, weighed by their rarity, that the best text has."""
    paired: bool = False
    """Whether two of the words stand side by side there, as in the question."""


def documents_of(index: Index) -> np.ndarray:
    """[rows]: whether each is a page, or holds more text than a sign does."""
    return (index.text_sizes >= _DOCUMENT_BYTES) | (index.store.listing.page[index.entries] > 0)


def telling(name: str) -> list[str]:
    """The words by which a name is known."""
    return [word for word in words(name) if word not in _SAYS_NOTHING] or words(name)


def rank(index: Index, about: About, required: str = "") -> TextRanking:
    """``required`` is a name that has to be there."""
    search, name = index.store.text_search, telling(required)
    rows = np.flatnonzero((index.text_sizes > 0) | (index.store.listing.page[index.entries] > 0))
    terms, columns = list(dict.fromkeys([*about.terms, *name])), search.numbers[index.entries[rows]]
    if not len(rows) or not (terms or about.page):
        return TextRanking(rows[:0], np.zeros(0), 0.0)

    def in_view(scores: list[np.ndarray]) -> np.ndarray:  # [phrases, rows], with 0 for a page that has no text
        return np.array([np.append(one, 0)[columns] for one in scores]).reshape(len(scores), len(rows))

    each = in_view([search.loosely(term, always=term in name) for term in terms])
    # FTS5 gives a word that is in half of the texts no weight, which in a handful of texts is most words.
    rarity = np.log1p((len(rows) - (each > 0).sum(axis=1) + 0.5) / ((each > 0).sum(axis=1) + 0.5))
    each = np.where(each > 0, np.maximum(each, rarity[:, None] / 4), 0)
    pairs = in_view([search.scores(pair) for pair in pairwise(about.terms)])
    scores = each.sum(axis=0) + _PAIRS * pairs.sum(axis=0)
    scores /= max(scores.max(), 1e-9)
    shares = rarity @ (each > 0) / max(rarity.sum(), 1e-9)
    kept = scores > 0
    if name:
        shares, lines = in_view([*search.naming(name, rarity[[terms.index(word) for word in name]])])
        scores = each[[term not in name for term in terms]].sum(axis=0)  # the other words choose among a shop's own
        scores *= _OTHER_WORDS / max(scores.max(), 1)
        scores += shares + _HEADING_LINES / (_HEADING_LINES + lines)
        kept = shares >= NAMED
    else:
        on_page = _on_page(index, rows, about.page)
        scores += _FILE * _file_shares(index, rows, terms, each > 0) + _PAGE * on_page
        kept |= on_page > 0
    order = np.flatnonzero(kept)[top(scores[kept])]
    coverage = float(shares[order].max(initial=0))
    logits = _LOGITS_PER_UNIT * (2 * coverage - 1 + scores[order] - scores[order[:1]].sum())
    return TextRanking(rows[order], logits, coverage, bool(pairs[:, order[:1]].any()))


def _file_shares(index: Index, rows: np.ndarray, terms: list[str], has: np.ndarray) -> np.ndarray:
    """[rows]: how much of the question is in the row's whole file, or in its name. That tells which one is meant."""
    _, firsts, files = np.unique(index.store.listing.position[index.entries[rows]], True, True)
    names = [" ".join(words(path.stem)) if (path := index.path(row)) else "" for row in rows[firsts]]
    in_file = np.array([np.bincount(files, one) for one in has]).reshape(len(terms), len(firsts))
    in_name = np.array([[may_be_glued(term) and term in name for name in names] for term in terms], bool)
    strength = np.maximum(in_file / (in_file + 1), in_name.reshape(in_file.shape))
    weights = np.log1p(len(firsts) / (strength > 0).sum(axis=1).clip(min=1))
    shares = weights @ strength
    return (shares / max(shares.max(), 1e-9))[files]


def _on_page(index: Index, rows: np.ndarray, page: int | None) -> np.ndarray:
    """[rows]. The number printed on a page often lags its place in the file, so the next few count for less."""
    pages = index.store.listing.page[index.entries[rows]]
    if page is None:
        return np.zeros(len(rows))
    if page < 0:
        return (pages > 0) * (np.append(pages[1:], 0) <= pages).astype(float)
    return np.where((pages >= max(page, 1)) & (pages <= page + 3), np.where(pages == page, 1, 0.5), 0)
