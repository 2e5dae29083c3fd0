import numpy as np

from mirage.answering.inference.logits import logit

BASE_RATE = 0.036
EVEN = -float(logit(BASE_RATE))  # from natural to even prior odds


class Table:
    """A collection and its reranker: logits by phrase, what reranking makes of them, and a record of its use."""

    def __init__(self, logits, *, dates=None, detail=None, videos=()):
        self._videos = [np.array(frames) for frames in videos]
        self.table, self._dates, self.detail = logits, dates, detail
        self.looked, self.passes = [], 0

    def __len__(self):
        return len(next(iter(self.table.values())))

    def logits(self, phrases, rows=None):
        self.passes += 1
        return np.array([self.table[phrase] for phrase in phrases], dtype=float).T[
            slice(None) if rows is None else rows
        ]

    def familiarity(self, phrase):
        return 2

    def base_logits(self, phrases):
        return np.full(len(phrases), -EVEN)

    def rerank(self, rows, phrase, logits):
        self.looked += [(row, phrase) for row in rows]
        return np.array([None if self.detail is None else self.detail[phrase][row] for row in rows], dtype=float)

    def videos(self):
        return self._videos

    def dates(self):
        return self._dates or [None] * len(self)


def certain(images, phrases=("dog", "cat", "bird"), **options):
    """A table that is never wrong. Each image is the phrases that it shows."""
    return Table({p: [np.inf if p in image else -np.inf for image in images] for p in phrases}, **options)
