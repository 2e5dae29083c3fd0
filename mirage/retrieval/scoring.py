"""Scoring every image of an index against phrases."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import torch

from mirage.errors import InputError
from mirage.index.view import Index
from mirage.retrieval import shortlist
from mirage.retrieval.judging import Judges
from mirage.retrieval.ranking import top

MAX_IN_FULL = 65_536  # a second's work. Of more images, most are estimated from their sketches


class Scores:
    """The judged logits for one index, computed once however many questions need them.

    ``thorough`` is for a question about every image, rather than about the best few.
    """

    def __init__(self, judges: Judges, index: Index) -> None:
        self.judges, self._index = judges, index
        self.in_full = False
        """Whether to estimate none, however many there are."""
        self._exact: dict[tuple[str, ...], np.ndarray] = {}
        self._estimated: dict[tuple[tuple[str, ...], bool], tuple[np.ndarray, np.ndarray | None]] = {}

    @property
    def _scores_all(self) -> bool:
        return self.in_full or len(self._index) <= MAX_IN_FULL

    def prefetch(self, groups: Iterable[Sequence[str]]) -> None:
        """Score each group of phrases just as ``logits`` would, but in one pass over the tokens."""
        new = [group for group in dict.fromkeys(map(tuple, groups)) if group and group not in self._exact]
        if new and self._scores_all:
            logits = self._compute(self._index, new).split(list(map(len, new)), dim=1)
            self._exact |= {group: one.numpy() for group, one in zip(new, logits, strict=True)}

    def logits(self, phrases: Sequence[str], rows: Sequence[int] | None = None) -> np.ndarray:
        """[rows, phrases], each scored in full; by default for every row."""
        if rows is None and self._scores_all:
            self.prefetch([phrases])
            return self._exact[tuple(phrases)]
        return self._compute(self._index if rows is None else self._index.rows(rows), [phrases]).numpy()

    def survey(self, phrases: Sequence[str], *, thorough: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """Every row's logits and, unless all were, whether each was scored in full."""
        if self._scores_all:
            return self.logits(phrases), None
        if (key := (tuple(phrases), thorough)) not in self._estimated:
            budget = MAX_IN_FULL // 2 if thorough else shortlist.size_for(len(self._index))
            self._estimated[key] = self._estimate(phrases, budget) or (self.logits(phrases), None)
        return self._estimated[key]

    @torch.no_grad()
    def _estimate(self, phrases: Sequence[str], budget: int) -> tuple[np.ndarray, np.ndarray] | None:
        """Score so many of the likeliest images, and as many of the others, which stand for the rest."""
        rough = shortlist.rough_scores(self._index, self.judges.probes(phrases))
        if rough is None:
            return None
        scored = shortlist.best(rough, budget // len(phrases))
        if len(rest := np.flatnonzero(~scored)) <= budget:
            return None
        sample = np.random.default_rng(0).choice(rest, budget, replace=False)
        scored[sample] = True
        logits = np.empty(rough.shape, np.float32)
        logits[:, scored] = self._compute(self._index.rows(np.flatnonzero(scored)), [phrases]).T
        for one, own in zip(rough, logits, strict=True):
            shortlist.estimate(one, own, scored, sample)
        return logits.T, scored

    @torch.no_grad()
    def base_logits(self, phrases: Sequence[str]) -> np.ndarray:
        """[phrases]: for a photo, sight unseen."""
        return self.judges.base_logits(phrases).numpy()

    @torch.no_grad()
    def _compute(self, index: Index, groups: Sequence[Sequence[str]]) -> torch.Tensor:
        scorers = [*map(self.judges.scorer, groups)]
        return index.map(lambda tokens: torch.cat([one(tokens) for one in scorers], dim=1), self.judges.backbone.device)


def score_tokens(judges: Judges, tokens: torch.Tensor, phrases: Sequence[str]) -> torch.Tensor:
    """A caller's own tokens -> logits [images, phrases]."""
    backbone = judges.backbone
    shape = backbone.tokens_per_image, backbone.token_width
    if not isinstance(tokens, torch.Tensor | np.ndarray) or tuple(tokens.shape[1:]) != shape or not len(tokens):
        found = list(tokens.shape) if hasattr(tokens, "shape") else f"a {type(tokens).__name__}"
        raise InputError(f"tokens must be [images, {shape[0]}, {shape[1]}], as `encode` returns them, not {found}.")
    return judges.scorer(phrases)(torch.as_tensor(tokens).to(backbone.device, torch.float32))


def ranked(logits: np.ndarray, count: int | None = None) -> list[int]:
    return top(logits, count).tolist()


def probabilities(logits: np.ndarray, rows: Sequence[int]) -> list[float]:
    return torch.from_numpy(logits[list(rows)]).double().sigmoid().tolist()
