"""The seam for a closer, costlier view of a few images."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np


class Reranker(Protocol):
    def rerank(self, rows: Sequence[int], phrase: str, logits: np.ndarray) -> np.ndarray:
        """Better logits that these images show ``phrase``, given the retriever's. NaN where it cannot tell."""
