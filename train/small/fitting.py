"""What the parts of calibration share."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression

from mirage import Index, MirageModel
from mirage.answering.reading import Originals, Readers
from mirage.answering.reranking import reader_logit
from mirage.backbones.weights import fingerprint
from mirage.readers.llama import LOOK_PROMPT, SEEN_PROMPT
from mirage.runtime.console import progress


def logistic(features: ArrayLike, truth: ArrayLike, *, balanced: bool = False) -> list[float]:
    """The bias, then a weight per feature. The penalty matters only to the fits on a few dozen cases."""
    fit = LogisticRegression(C=1.0, max_iter=1000, class_weight="balanced" if balanced else None).fit(features, truth)
    return [round(float(value), 4) for value in (*fit.intercept_, *fit.coef_[0])]


class ReaderLogits:
    """Either reader's logits that a photo shows a phrase. They are kept in a file, so that a stopped run resumes."""

    def __init__(self, model: MirageModel, index: Index, file: Path) -> None:
        self._readers, self._index, self._file = Readers(model.backbone, None), index, file
        self._weights = fingerprint(model.backbone.projector.parameters(), model.backbone.fingerprint)[:8]
        self._known = json.loads(file.read_bytes()) if file.exists() else {}

    def __call__(self, cases: Sequence[tuple[int, str]], *, compressed: bool) -> np.ndarray:
        said = []
        with progress("Reading", len(cases)) as bar:
            for row, phrase in cases:
                key = f"{self._weights if compressed else 'detail'} {self._index.path(row)} {phrase}"
                if key not in self._known:
                    self._known[key] = self._read(row, phrase, compressed=compressed)
                    self._file.write_text(json.dumps(self._known))
                said.append(self._known[key])
                bar.update()
        return np.array(said)

    def _read(self, row: int, phrase: str, *, compressed: bool) -> float:
        if compressed:
            return reader_logit(self._readers.compressed, self._index.tokens(row), SEEN_PROMPT.format(phrase))
        return reader_logit(self._readers.checker, Originals(self._index).open(row), LOOK_PROMPT.format(phrase))
