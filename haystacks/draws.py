"""Two ways to choose a question's classes, needles and distractors."""

from __future__ import annotations

from typing import ClassVar, Protocol

import numpy as np

from haystacks.pool import Pool


class Draw(Protocol):
    twins: bool
    """Whether each wording is asked with both answers."""

    def pairs(self, pool: Pool, kind: str, count: int) -> np.ndarray:
        """[anchors, targets] of bool: what may be asked, with ``count`` needles."""

    def with_target(self, random: np.random.RandomState, kind: str, count: int, answer: str) -> int:
        """How many needles hold the target."""

    def distractors(self, random: np.random.RandomState, pool: Pool, anchor: int, target: int) -> np.ndarray:
        """The rows of every photo without the anchor. A haystack takes as many of the first as it needs."""


class Official:
    """As in the official files. Their builder is not published, so these constants are measured on them."""

    twins = False
    _TARGETS = 32  # the commonest classes
    _DISTRACTORS_WITH_TARGET = 0.42
    # One needle settles a false "all" or a true "any". Each of the others holds the target with this probability.
    _OTHER_NEEDLES_WITH_TARGET: ClassVar = {"all": 0.12, "any": 0.42}

    @staticmethod
    def allows(pool: Pool, count: int) -> np.ndarray:
        """[anchors, targets] of bool: the pairs that have needles enough for either answer."""
        return (pool.together >= count) & (pool.apart >= count) & pool.things[:, None]

    def pairs(self, pool: Pool, kind: str, count: int) -> np.ndarray:
        rank = np.argsort(-pool.together.diagonal() * pool.things, kind="stable").argsort()
        return self.allows(pool, count) & pool.things & (rank < self._TARGETS)

    def with_target(self, random: np.random.RandomState, kind: str, count: int, answer: str) -> int:
        if (kind, answer) not in (("all", "no"), ("any", "yes")):
            return count * (answer == "yes")
        return (answer == "yes") + random.binomial(count - 1, self._OTHER_NEEDLES_WITH_TARGET[kind])

    def distractors(self, random: np.random.RandomState, pool: Pool, anchor: int, target: int) -> np.ndarray:
        rows = pool.without(random, anchor)
        holds, share = pool.holds[rows, target], self._DISTRACTORS_WITH_TARGET
        # Two Poisson streams, merged: each next photo holds the target with that probability, until a kind runs out.
        arrivals = random.exponential(size=len(rows))
        for stream, rate in ((holds, share), (~holds, 1 - share)):
            arrivals[stream] = arrivals[stream].cumsum() / rate
        return rows[np.argsort(arrivals, kind="stable")]


class Paired:
    """Any class may be the target, and a wording's two answers differ by one needle. So words give no answer away."""

    twins = True

    def pairs(self, pool: Pool, kind: str, count: int) -> np.ndarray:
        fewest = self._fewest(kind, count)
        return (pool.together > fewest) & (pool.apart >= count - fewest) & (pool.apart.T > 0) & pool.things[:, None]

    def with_target(self, random: np.random.RandomState, kind: str, count: int, answer: str) -> int:
        return self._fewest(kind, count) + (answer == "yes")

    def distractors(self, random: np.random.RandomState, pool: Pool, anchor: int, target: int) -> np.ndarray:
        rows = pool.without(random, anchor)
        decoy = random.choice(np.flatnonzero(pool.holds[rows, target]))  # goes first, so that a small haystack has one
        rows[[0, decoy]] = rows[[decoy, 0]]
        return rows

    @staticmethod
    def _fewest(kind: str, count: int) -> int:
        return count - 1 if kind == "all" else 0


DRAWS: dict[str, Draw] = {"official": Official(), "paired": Paired()}
