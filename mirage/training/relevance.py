"""The retriever's loss, and its needle recall."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from mirage.model import MirageModel
from mirage.training.data.samples import UNKNOWN, Sample


@dataclass
class Search:
    """The pictures of a batch that were asked the same queries."""

    samples: list[Sample]
    rows: list[int]
    queries: Any
    logits: torch.Tensor
    """[rows, queries]"""
    labels: torch.Tensor


class Texts:
    """Queries for the retriever. The default's text tower is frozen, so it reads each text once."""

    def __init__(self, model: MirageModel) -> None:
        self._model = model
        self._known: dict[str, torch.Tensor] = {}

    def __call__(self, texts: Sequence[str]) -> Any:
        if self._model.config.is_paper:
            return self._model._queries(texts)
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        with torch.no_grad():
            for start in range(0, len(new), 256):
                some = new[start : start + 256]
                self._known.update(zip(some, self._model._queries(some), strict=True))
        return torch.stack([self._known[text] for text in texts])


def search(model: MirageModel, texts: Texts, tokens: torch.Tensor, samples: Sequence[Sample]) -> list[Search]:
    alike = defaultdict(list)
    for sample in samples:
        if sample.queries:
            alike[sample.queries].append(sample)
    searches = []
    for words, group in alike.items():
        rows, queries = [row for sample in group for row in sample.pictures], texts(words)
        labels = torch.cat([sample.labels for sample in group if sample.labels is not None]).to(tokens.device)
        searches.append(Search(group, rows, queries, model._score(tokens[rows], queries).float(), labels))
    return searches


def cross_entropy(logits: torch.Tensor, labels: torch.Tensor, positive_weight: float, *, shift: bool) -> torch.Tensor:
    """Summed over the known labels.

    Weighting positives raises every logit by the weight's logarithm. With ``shift`` the loss supplies that itself, and
    the scores stay the probabilities that they were.
    """
    each = nn.functional.binary_cross_entropy_with_logits(
        logits + shift * math.log(positive_weight),
        (labels > 0).float(),
        pos_weight=logits.new_tensor(positive_weight),
        reduction="none",
    )
    return (each * (labels != UNKNOWN)).sum()


def needle_recall(searches: Sequence[Search]) -> tuple[int, int]:
    """Of the relevant pictures, how many rank among the top k of their query, k being how many it has; and all."""
    found = needles = 0
    for one in searches:
        relevant = one.labels > 0
        ranks = one.logits.masked_fill(one.labels == UNKNOWN, -math.inf).argsort(0, descending=True).argsort(0)
        found += int((relevant & (ranks < relevant.sum(dim=0))).sum())
        needles += int(relevant.sum())
    return found, needles
