"""What running a plan comes to, before any of it is put into words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mirage.answering.inference.finding import Fits
from mirage.results.notes import Noted
from mirage.results.values import Scalar, Value


class Coverage(NamedTuple):
    images: int
    looks: int = 0
    """How many logits were reranked."""
    by_date: bool | None = None
    """What put the images in order, if their order mattered: their dates, or else the caller."""


class Side(NamedTuple):
    name: str
    value: Scalar
    rows: Sequence[int]


@dataclass
class Result:
    value: Value = None
    rows: Sequence[int] = field(default_factory=list)
    """The images that decided it, best first."""
    scores: Sequence[float] = field(default_factory=list)
    """For each of ``rows``, the probability that it fits what it is cited for, by its own scores alone."""
    fits: Fits | None = None
    """Of a list, every image's probability."""
    found: bool = True
    confidence: float | None = None
    interval: tuple[Scalar, Scalar] | None = None
    counts: np.ndarray | None = None
    """The distribution of a count."""
    tally: Sequence[tuple[Scalar, int]] = ()
    """Values, and how many images have each."""
    replies: dict[int, Value] = field(default_factory=dict)
    """Each image's own value, by row."""
    sides: Sequence[Side] = ()
    """What was compared."""
    sampled: bool = False
    """Whether the value is an estimate from some of the images."""
    choice: str | None = None
    """The value, as one of the caller's choices spells it."""
    failure: Noted | None = None
    """Why there is no value."""
    unsure: bool = False
    """For a reason that ``confidence`` does not show."""
    differ: bool = False
    """Whether the cited images' own values differ."""
    coverage: Coverage | None = None
    """Of a scan."""
    notes: list[Noted] = field(default_factory=list)
