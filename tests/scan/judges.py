import numpy as np

from mirage.scan.judge import Judge
from mirage.scan.odds import logit

BASE_RATE = 0.036
EVEN = -float(logit(BASE_RATE))  # from natural to even prior odds


class TableJudge(Judge):
    """Logits by phrase, with what a look in detail would say, and a record of what was asked of it."""

    def __init__(self, logits, *, dates=None, detail=None):
        self.logits, self._dates, self.detail = logits, dates, detail
        self.looked, self.questions, self.passes = [], [], 0

    def __len__(self):
        return len(next(iter(self.logits.values())))

    def shows(self, phrases):
        self.passes += 1
        return np.array([self.logits[phrase] for phrase in phrases], dtype=float).T

    def base_rates(self, phrases):
        return np.full(len(phrases), BASE_RATE)

    def look(self, row, phrase):
        self.looked.append((row, phrase))
        return None if self.detail is None else self.detail[phrase][row]

    def read(self, row, question):
        self.questions.append((row, question))
        return "Red."

    def dates(self):
        return self._dates or super().dates()


def certain(images, phrases=("dog", "cat", "bird"), **options):
    """A judge that is never wrong. Each image is the phrases that it shows."""
    return TableJudge({p: [np.inf if p in image else -np.inf for image in images] for p in phrases}, **options)
