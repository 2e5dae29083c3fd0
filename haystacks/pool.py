"""The labelled photos that needles and distractors are drawn from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from haystacks.coco import Photos
from haystacks.errors import HaystackError

_PERSON = "person"  # most photos hold one, so as an anchor it would leave few distractors


@dataclass(frozen=True)
class Pool:
    paths: np.ndarray
    holds: np.ndarray
    """[photos, classes]"""
    own: Photos
    """The first rows, which alone may be needles."""

    @classmethod
    def of(cls, own: Photos, others: Sequence[Photos]) -> Pool:
        paths, holds = list(own.paths), [own.holds]
        for other in others:
            if unlabelled := sorted(set(own.classes) - set(other.classes)):
                raise HaystackError(
                    f"The distractors are not labelled for {unlabelled[0]!r}, so any of them may show it. "
                    "Use photos that are labelled with the same classes."
                )
            known = set(paths)
            new = [row for row, path in enumerate(other.paths) if path not in known]
            paths += [other.paths[row] for row in new]
            holds.append(other.holds[new][:, [other.classes.index(name) for name in own.classes]])
        return cls(np.array(paths, dtype=object), np.concatenate(holds), own)

    @cached_property
    def things(self) -> np.ndarray:
        """[classes] of bool: all but ``person``."""
        return np.array([name.lower() != _PERSON for name in self.own.classes], dtype=bool)

    @cached_property
    def together(self) -> np.ndarray:
        """[anchors, targets]: how many possible needles hold both."""
        holds = self.own.holds.astype(np.float32)
        return holds.T @ holds

    @cached_property
    def apart(self) -> np.ndarray:
        """[anchors, targets]: how many hold the anchor and not the target."""
        return self.together.diagonal()[:, None] - self.together

    def check_room(self, size: int, asked: Iterable[tuple[int, int]]) -> None:
        """``asked`` holds each question's anchor and number of needles."""
        free = (~self.holds).sum(axis=0)
        if size > (largest := min(count + int(free[anchor]) for anchor, count in asked)):
            raise HaystackError(
                f"These {len(self.paths):,} photos are too few for N = {size:,}: the largest N possible is "
                f"{largest:,}. Ask for less, or add photos as distractors."
            )

    def needles(self, random: np.random.RandomState, anchor: int, target: int, count: int, true: int) -> list[str]:
        """``count`` photos with the anchor, of which ``true`` hold the target."""
        holds = self.own.holds
        rows = [
            *random.permutation(np.flatnonzero(holds[:, anchor] & holds[:, target]))[:true],
            *random.permutation(np.flatnonzero(holds[:, anchor] & ~holds[:, target]))[: count - true],
        ]
        return self.paths[random.permutation(rows)].tolist()

    def without(self, random: np.random.RandomState, anchor: int) -> np.ndarray:
        """The rows of every photo that lacks the anchor, shuffled."""
        return random.permutation(np.flatnonzero(~self.holds[:, anchor]))
