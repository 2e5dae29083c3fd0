"""What the parts of calibration share."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression

from mirage import Index, MirageModel
from mirage.console import progress
from mirage.judging import IndexJudge
from mirage.modules.fingerprint import fingerprint
from mirage.request import Request, unparsed


def logistic(features: ArrayLike, truth: ArrayLike, *, balanced: bool = False) -> list[float]:
    """The bias, then a weight per feature. The penalty matters only to the fits on a few dozen opinions."""
    fit = LogisticRegression(C=1.0, max_iter=1000, class_weight="balanced" if balanced else None).fit(features, truth)
    return [round(float(value), 4) for value in (*fit.intercept_, *fit.coef_[0])]


class Opinions:
    """Both readers' logits that a photo shows a phrase. They are kept in a file, so that a stopped run resumes."""

    def __init__(self, model: MirageModel, index: Index, file: Path) -> None:
        self._judge, self._file = IndexJudge(model, index, Request(unparsed("calibration", None))), file
        self._weights = fingerprint([*model.qformer.parameters(), *model.projector.parameters()])[:8]
        self._known = json.loads(file.read_bytes()) if file.exists() else {}

    def __call__(self, cases: Sequence[tuple[int, str]], *, compressed: bool) -> np.ndarray:
        said = []
        with progress("Glancing" if compressed else "Looking", len(cases)) as bar:
            for row, phrase in cases:
                key = f"{self._weights if compressed else 'detail'} {self._judge.name(row)} {phrase}"
                if key not in self._known:
                    self._known[key] = self._judge.opinion(row, phrase, compressed=compressed)
                    self._file.write_text(json.dumps(self._known))
                said.append(self._known[key])
                bar.update()
        return np.array(said)
