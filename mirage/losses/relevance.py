"""The retriever's loss, and its needle recall."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from mirage.backbones.backbone import Backbone
from mirage.losses.batch import UNKNOWN, Sample


@dataclass
class Search:
    """The pictures of a batch that were asked the same queries."""

    queries: Sequence[torch.Tensor]
    logits: torch.Tensor
    """[pictures, queries]"""
    labels: torch.Tensor


def search(
    backbone: Backbone, tokens: torch.Tensor, samples: Sequence[Sample]
) -> tuple[list[Search], list[tuple[int, slice]]]:
    """The searches; and for each sample that has queries, the number of its search and its pictures' place there."""
    rows: dict[tuple[str, ...], list[int]] = {}
    labels, places = defaultdict(list), []
    for sample in samples:
        if sample.queries and sample.labels is not None:
            start = len(rows.setdefault(sample.queries, []))
            places.append((list(rows).index(sample.queries), slice(start, start + len(sample.pictures))))
            rows[sample.queries] += sample.pictures
            labels[sample.queries].append(sample.labels)
    searches = []
    for words in rows:
        queries = backbone.embed(words)
        logits = backbone.score(tokens[rows[words]], queries).float()
        searches.append(Search(queries, logits, torch.cat(labels[words]).to(tokens.device)))
    return searches, places


def loss(
    backbone: Backbone, pairs: Sequence[tuple[torch.Tensor, torch.Tensor]], positive_weight: float
) -> tuple[torch.Tensor, int]:
    """The sum over the known labels of (logits, labels) pairs, and their number."""
    total = torch.zeros((), device=backbone.device)
    for logits, labels in pairs:
        each = backbone.relevance_loss(logits.float(), (labels > 0).float(), positive_weight)
        total = total + (each * (labels != UNKNOWN)).sum()
    return total, int(sum((labels != UNKNOWN).sum() for _, labels in pairs))


def needle_recall(searches: Sequence[Search]) -> tuple[int, int]:
    """Of the relevant pictures, how many rank among the top k of their query, k being how many it has; and all."""
    found = needles = 0
    for one in searches:
        relevant = one.labels > 0
        ranks = one.logits.masked_fill(one.labels == UNKNOWN, -math.inf).argsort(0, descending=True).argsort(0)
        found += int((relevant & (ranks < relevant.sum(dim=0))).sum())
        needles += int(relevant.sum())
    return found, needles
