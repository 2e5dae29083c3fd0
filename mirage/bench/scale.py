"""A very large index: its size, how long it takes to open and ask, and what its sketches cost in accuracy."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from mirage.answering.inference import counting
from mirage.bench import synthetic
from mirage.bench.peers import PlainSiglip
from mirage.bench.timing import alternating, memory_mb
from mirage.index.cache import size_on_disk
from mirage.index.view import Index
from mirage.model import MirageModel
from mirage.retrieval.scoring import Scores, ranked

SMALL = 10_000
THINGS = ("person", "car", "cat", "cup")
SOUGHT = (*THINGS, "dog", "a red kite", "pizza", "snow", "lighthouse", "a man riding a horse on the beach")
_YES_NO = "For the image with a cat, is there a dog?"


class Figure(NamedTuple):
    name: str
    value: float | None
    beside: str = ""


def measure_scale(model: MirageModel, real: Index, size: int, runs: int, folder: str | None) -> Iterator[Figure]:
    encoder: Any = model.backbone.encoder

    def timed(*works: Any, runs: int = runs) -> list[float]:
        return alternating(list(works), runs, before=encoder.forget_phrases)

    with tempfile.TemporaryDirectory(prefix="mirage-bench-", dir=folder) as scratch:
        sizes = min(SMALL, size // 2), size
        small, large = (synthetic.write(Path(scratch, str(n)), n, real, model.backbone) for n in sizes)
        yield Figure("Disk for an image (kB)", size_on_disk(large) / size / 1e3)
        yield Figure("Opening (s)", timed(partial(Index.open, large))[0])
        few = synthetic.open_index(small)
        model.answer(few, _YES_NO)
        before, index = memory_mb("VmRSS"), synthetic.open_index(large)
        found = [[match.position for match in model.search(index, words)] for words in SOUGHT]
        after = memory_mb("VmRSS")
        yield Figure("Memory beside the model, after ten searches (MB)", before and after and after - before)

        siglip = PlainSiglip(model)
        vectors = torch.randn(size, model.backbone.token_width, device=model.backbone.device)
        for words in ("a red kite", "car"):  # a rare thing, and one with a crowd of close matches
            ours, flat = timed(partial(model.search, index, words), partial(siglip.search, vectors, words))
            beside = f"{flat / ours:.2f}x the speed of SigLIP's text, then one vector each"
            yield Figure(f'Search for "{words}" (s)', ours, beside)
        del siglip, vectors
        ours, at_few = timed(*(partial(model.answer, one, _YES_NO) for one in (index, few)))
        yield Figure("Yes/no question (s)", ours, f"{ours / at_few:.2f}x the time at {len(few):,}")

        scores, errors, seconds = Scores(model.pipeline.judges(), index), [], []
        exact, bases = scores.logits(SOUGHT).T.astype(float), scores.base_logits(SOUGHT)
        recall = np.mean([np.isin(ranked(logits, 10), rows) for logits, rows in zip(exact, found, strict=True)])
        yield Figure("Of the exact best ten, found (%)", 100 * float(recall), f"over {len(SOUGHT)} phrases")
        for thing, logits, base in zip(THINGS, exact, bases, strict=False):
            truth = counting.quantile(counting.count_images(logits, base, model.config.scan)[0], 0.5)

            def count(thing: str = thing, truth: int = truth) -> None:
                answer = model.answer(index, f"How many photos show a {thing}?")
                errors.append(abs(int(str(answer.value)) - truth) / max(truth, 1))

            seconds += timed(count, runs=1)
        yield Figure("Count (s)", max(seconds), f"the slowest of {len(THINGS)} things")
        yield Figure("Its error against a scan in full (%)", 100 * max(errors), "the largest")
