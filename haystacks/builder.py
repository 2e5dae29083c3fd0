"""Drawing questions and their haystacks from labelled photos."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from haystacks.coco import Photos
from haystacks.errors import HaystackError
from haystacks.question import Meaning, Question

MAX_IMAGES = 50_000_000  # in one set, questions times size: about 1.5 GB of JSON
_NEVER_ANCHOR = "person"  # most photos hold one, which would leave few distractors


def build(
    photos: Photos,
    size: int,
    *,
    needles: Sequence[int] = (1,),
    questions: int = 1000,
    seed: int = 0,
    distractors: Sequence[Photos] = (),
) -> list[Question]:
    """Questions over ``size`` images each. Every wording is asked twice, once true and once false.

    Under one seed, fewer questions are the start of more, and a larger size only adds distractors to a smaller.

    Args:
        needles: how many a question has: ``[1]``, or counts to draw from, such as ``[2, 3]``.
        distractors: further photos, which are never needles.
    """
    needles = sorted(set(needles))
    _check(size, needles, questions, seed)
    pool = _Pool.of(photos, distractors)
    kinds = ["single"] if needles == [1] else ["all", "any"]
    pairs = {(kind, count): pool.pairs(kind, count) for kind in kinds for count in needles}
    largest = min(count + int((~pool.holds).sum(axis=0)[found[:, 0]].min()) for (_, count), found in pairs.items())
    if size > largest:
        raise HaystackError(
            f"These {len(pool.paths):,} photos are too few for N = {size:,}: the largest N possible is {largest:,}. "
            "Ask for less, or add photos as distractors."
        )
    built: list[Question] = []
    for twins in range(questions // 2):
        random = np.random.RandomState([seed, twins])  # numpy keeps this generator's stream the same for ever
        kind, count = kinds[twins % len(kinds)], needles[random.randint(len(needles))]
        anchor, target = pairs[kind, count][random.randint(len(pairs[kind, count]))]
        meaning = Meaning(kind, photos.classes[anchor], photos.classes[target])
        answers = random.permutation(["yes", "no"]).tolist()
        # Both questions' needles come first, so that further distractors leave them as they were.
        drawn = [pool.needles(random, anchor, target, count, _with_target(kind, count, one)) for one in answers]
        for answer, chosen in zip(answers, drawn, strict=True):
            others = pool.distractors(random, anchor, target)[: size - count]
            extra = {"id": len(built), "needle": meaning.anchor, "target": meaning.target}
            built.append(Question(meaning.worded(), answer, chosen.tolist(), others.tolist(), extra))
    return built


def _check(size: int, needles: list[int], questions: int, seed: int) -> None:
    if not needles or (needles != [1] and needles[0] < 2):
        raise HaystackError(f"A set has one needle, or several such as 2 and 3, not {needles}. Build each apart.")
    if size < needles[-1]:
        raise HaystackError(f"N = {size} has no room for {needles[-1]} needles. Ask for N = {needles[-1]} or more.")
    if questions < 2 or questions % 2:
        raise HaystackError(f"Each wording is asked twice, so the number of questions must be even, not {questions}.")
    if size * questions > MAX_IMAGES:
        raise HaystackError(
            f"A set holds at most {MAX_IMAGES:,} images in all. Ask for fewer questions at N = {size:,}."
        )
    if not 0 <= seed < 2**32:
        raise HaystackError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")


def _with_target(kind: str, count: int, answer: str) -> int:
    """How many needles hold the target. A false "all" and a true "any" turn on exactly one."""
    return (count - 1 if kind == "all" else 0) + (answer == "yes")


@dataclass(frozen=True)
class _Pool:
    paths: np.ndarray
    holds: np.ndarray
    """[photos, classes]"""
    own: Photos
    """The first rows, which alone may be needles."""

    @classmethod
    def of(cls, own: Photos, others: Sequence[Photos]) -> _Pool:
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

    def pairs(self, kind: str, count: int) -> np.ndarray:
        """[pairs, 2]: each anchor and target that allow both answers, and a distractor that holds the target."""
        holds = self.own.holds.astype(np.float32)
        both = holds.T @ holds  # [anchors, targets]
        anchor_alone = both.diagonal()[:, None] - both
        allowed = (both >= _with_target(kind, count, "yes")) & (anchor_alone >= count - _with_target(kind, count, "no"))
        allowed &= anchor_alone.T > 0
        allowed[[row for row, name in enumerate(self.own.classes) if name.lower() == _NEVER_ANCHOR]] = False
        if not allowed.any():
            raise HaystackError(
                f"No two classes in these {len(holds):,} photos appear both together and apart often enough for "
                f"questions with {count} needle{'s' * (count > 1)}. Use more photos."
            )
        return np.argwhere(allowed)

    def needles(self, random: np.random.RandomState, anchor: int, target: int, count: int, true: int) -> np.ndarray:
        holds = self.own.holds
        rows = [
            *random.permutation(np.flatnonzero(holds[:, anchor] & holds[:, target]))[:true],
            *random.permutation(np.flatnonzero(holds[:, anchor] & ~holds[:, target]))[: count - true],
        ]
        return self.paths[random.permutation(rows)]

    def distractors(self, random: np.random.RandomState, anchor: int, target: int) -> np.ndarray:
        """Every photo without the anchor. The first holds the target, so that even a small haystack has one."""
        rows = random.permutation(np.flatnonzero(~self.holds[:, anchor]))
        decoy = random.choice(np.flatnonzero(self.holds[rows, target]))
        rows[[0, decoy]] = rows[[decoy, 0]]
        return self.paths[rows]
