"""In a large index, picking by their sketches the images that are worth scoring in full."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import torch

from mirage.backbones.backbone import Probe
from mirage.index import sketch
from mirage.index.shards import Block
from mirage.index.view import Index
from mirage.retrieval.ranking import top
from mirage.runtime.threads import ahead

_SHARDS = 16  # matched by one thread at a time
_ALWAYS_SCORED = 100  # so many of the best logits are never estimates
_FIRST_BATCH, _ALLOWED, _ONE_IN = 236, 1536, 50  # a search scores so many at least; at most so many, or one in so many
_NEAR = 3  # times the number wanted


def size_for(images: int) -> int:
    """Enough to hold most of the exact best ten."""
    return max(1024, int(4 * images**0.5))


def rough_scores(index: Index, probes: Sequence[Probe]) -> np.ndarray | None:
    """[probes, rows], infinite for an image that has no sketch. None if none has."""
    blocks = index.store.blocks
    newest = max(blocks, key=lambda block: block.basis)
    if not newest.basis or not probes:
        return None
    patterns = [sketch.pattern(*probe, newest.tensor("basis")) for probe in probes]

    def match(block: Block) -> np.ndarray:
        if block.basis != newest.basis:
            return np.full((len(patterns), len(block)), np.inf, np.float32)
        return np.stack([sketch.match(block.tensor("sketch").numpy(), pattern) for pattern in patterns])

    def match_some(start: int) -> np.ndarray:
        return np.concatenate(list(map(match, blocks[start : start + _SHARDS])), axis=1)

    threads = torch.get_num_threads()
    parts = ahead(match_some, range(0, len(blocks), _SHARDS), threads=threads, depth=2 * threads)
    return np.concatenate(list(parts), axis=1).take(index.slots, axis=1)


def best(rough: np.ndarray, size: int) -> np.ndarray:
    """[rows]: whether each is among some probe's best ``size``, or has no sketch."""
    chosen = np.isinf(rough[0])
    kept = min(size + int(chosen.sum()), len(chosen))
    for scores in rough:
        chosen[np.argpartition(scores, -kept)[-kept:]] = True
    return chosen


def widening(
    rough: np.ndarray, score: Callable[[np.ndarray], np.ndarray], wanted: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows, in order, and their logits. The shortlist doubles until its later half holds none of the best.

    So a rare thing takes one batch, and a crowd of near twins takes several.
    """
    unsketched, size = int(np.isinf(rough).sum()), max(_FIRST_BATCH, int(1.5 * len(rough) ** 0.5)) + 2 * wanted
    order = top(rough, unsketched + max(size, _ALLOWED + 2 * wanted, len(rough) // _ONE_IN))
    logits = score(order[: unsketched + size])
    while len(logits) < len(order) and top(logits, _NEAR * wanted).max() >= unsketched + size // 2:
        size *= 2
        logits = np.append(logits, score(order[len(logits) : unsketched + size]))
    by_row = np.argsort(order[: len(logits)])
    return order[by_row], logits[by_row]


def estimate(rough: np.ndarray, logits: np.ndarray, scored: np.ndarray, sample: np.ndarray) -> None:
    """Fill in one phrase's ``logits`` where they were not ``scored``, from a fair ``sample`` of such rows.

    The sample's logits are dealt out in the order of the rough scores. That keeps their distribution, on which a count
    depends, though not each image's own.
    """
    levels, counts = np.unique(rough[sample].round(1), return_counts=True)
    ordered = np.sort(logits[sample]).clip(max=np.sort(logits[scored])[-_ALWAYS_SCORED:][0])
    rest = np.flatnonzero(~scored)
    # Equal rough scores share a stretch of the sample, over which they are spread evenly.
    level = np.searchsorted(levels, rough[rest].round(1)).clip(max=len(levels) - 1)
    logits[rest] = ordered[(np.cumsum(counts) - counts)[level] + rest % counts[level]]
