"""A reader as a reranker: its answer to "is the thing in this image?", blended with the retriever's logit."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mirage.answering.reading import YES_NO, generate, weigh
from mirage.readers.reader import Reader
from mirage.readers.replies import named_choice

_WORDS_LOGIT = 10.0  # what a Yes counts for from a reader that gives no probability
_REPLY_TOKENS = 128


@dataclass(frozen=True)
class ReaderReranker:
    reader: Reader[Any]
    show: Callable[[int], Any | None]
    """A row's image in the form that the reader takes, or None if it cannot be opened."""
    prompt: str
    """With a slot for the phrase."""
    blend: Callable[[str, float, float], float]
    """From the phrase, the retriever's logit and the reader's."""

    def rerank(self, rows: Sequence[int], phrase: str, logits: np.ndarray) -> np.ndarray:
        revised = np.full(len(rows), math.nan)
        for place, row in enumerate(rows):
            if (image := self.show(row)) is not None:
                said = reader_logit(self.reader, image, self.prompt.format(phrase))
                revised[place] = self.blend(phrase, float(logits[place]), said)
        return revised


def reader_logit(reader: Reader[Any], image: Any, prompt: str) -> float:
    """The logit of Yes against No. NaN if the reader's words give neither."""
    if (probs := weigh(reader, [image], prompt, YES_NO)) is not None:
        yes, no = np.log(probs.clip(1e-300))
        return float(yes - no)
    said = named_choice(generate(reader, [image], prompt, _REPLY_TOKENS), YES_NO)
    return math.nan if said is None else _WORDS_LOGIT if said == "yes" else -_WORDS_LOGIT
