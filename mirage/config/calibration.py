"""The fitted weights and priors that turn logits into decisions. Field names are those of stored checkpoints."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TypeVar

from mirage.errors import InputError

Logits = TypeVar("Logits")


@dataclass(frozen=True)
class Blend:
    """A logistic model over the retriever's logit (``before``) and a reranker's, which runs only if it has weight."""

    bias: float = 0.0
    before: float = 1.0
    reader: float = 0.0

    def __call__(self, before: float, reader: float) -> float:
        return self.bias + self.before * before + self.reader * reader


@dataclass(frozen=True)
class Verdict:
    """How "In the photo with A, is there T?" is put at even odds, and the weight of each reranker."""

    bias: float = 0.0
    score: float = 1.0
    base_rate: float = -1.0
    """With the two above, a logistic model over T's logit and its base rate's, which gives the logit at even odds."""
    glance: Blend = field(default_factory=lambda: Blend(before=0.0, reader=1.0))
    """Reranks with the compressed reader, at even odds."""
    look: Blend = field(default_factory=lambda: Blend(reader=0.5))
    """Reranks with a reader of pixels, at natural odds."""
    zoom: Blend = field(default_factory=Blend)
    """Reranks with a crop's logit, at natural odds."""
    none: Blend = field(default_factory=lambda: Blend(reader=0.5))
    """Reranks with the reader's logit that a count is not 0."""
    count: Blend = field(default_factory=lambda: Blend(before=0.5, reader=0.5))
    """Weighs the counter's log-probability of each number with the reader's."""
    colour: Blend = field(default_factory=lambda: Blend(before=0.0, reader=1.0))
    """Weighs the retriever's logit for the thing in each colour with the reader's log-probability of that colour."""

    def at_even_odds(self, logits: Logits, base_logit: Logits | float) -> Logits:
        return self.score * logits + self.bias + self.base_rate * base_logit  # type: ignore[operator, return-value]


@dataclass(frozen=True)
class Judging:
    """How a model that has rivals or attributes revises a phrase's logit."""

    own: float = 0.48
    rivals_there: float = 0.3
    rivals_in_whole: float = 0.65
    bias: float = 1.4
    """An unfamiliar noun's ceiling: its own logit, less its rivals' lead at its best token and in the whole image."""
    remote: float = 5.0
    """What that usually takes from an image that is too far off to be weighed."""
    rarer: float = 1.5
    """How much lower such a noun's base logit is than the retriever says."""
    share_slope: float = 2.0
    share_bias: float = 3.0
    """From the logit of an attribute's share in its family to that of its being a fair word. Many things have two."""
    described_bias: float = 0.5
    """Added to the logit that a thing with attributes is there."""
    part_found: float = 2.0
    part_weight: float = 0.4
    parts_bias: float = 2.4
    """A description gains this, and the weight times the log-probability of each part at that threshold."""
    relation_trust: float = 0.5
    """The share that it keeps of a positive logit."""


@dataclass(frozen=True)
class ScanSettings:
    """What the plan executor believes before it sees a collection, and how much reranking it may spend."""

    rarity: float = 1.5
    """A thing that a question singles out is in n times as many images with n ** -rarity times the probability."""
    lone: float = 0.05
    """How often "all photos with a dog" is said with no thought of a second one."""
    granted: float = 0.7
    """The probability that what a question takes for granted is there."""
    background: float = 0.65
    """How far a phrase's presence is discounted for each logit by which unrelated images score above the usual."""
    usual_gap: float = 4.1
    """How far an unrelated image's logit usually lies below that of the phrase's base rate."""
    presence_weight: float = 1.0
    """Of the evidence for a phrase's presence, since the images' errors are not independent."""
    context: float = 1.2
    """How much higher a thing's logit is, there or not, in the images about which someone would think to ask of it."""
    trust: float = 0.7
    """The weight of the retriever's evidence in those images, which are harder than most."""
    typical: float = 0.5
    """The probability that a thing is as common in a collection as its base rate says."""
    rate_spread: float = 2.5
    """If it is not, how far its rate strays: a standard deviation, in log odds."""
    telling_matches: float = 5.0
    """A count learns that rate as if from this many matches at most, since the errors for one phrase are shared."""
    rate_lift: float = 7.5
    """The most that the rate may then rise, in log odds. Scores that are too high would otherwise lift each other."""
    everyday_spread: float = 0.9
    strange_spread: float = 1.3
    """How far off the logits of a word without labels may all be, if it is everyday and if it is unfamiliar."""
    far_spread: float = 0.0
    """The same, for each logit by which a collection's unrelated images score above the usual."""
    mistaken: float = 0.15
    """The probability that every match for an unfamiliar word is a look-alike, however well they score."""
    coverage: float = 0.9
    """The probability with which a count's likely range is meant to hold the truth."""
    zooms: int = 6
    """The most crops that are encoded for one question."""
    looks: int = 4
    """The most scores that a second look reranks for one question."""
    worth_a_look: float = 0.03
    """The least doubt about the reply that one score must cause to be reranked, on a scale from 0 to 0.25."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_share = name in ("lone", "granted", "typical", "mistaken", "coverage")
            may_be_zero = name in ("rarity", "background", "context", "zooms", "looks", "worth_a_look")
            may_be_zero = may_be_zero or name in ("everyday_spread", "strange_spread", "far_spread")
            if not (0 < value < (1 if is_share else math.inf) or (may_be_zero and value == 0)):
                allowed = "between 0 and 1" if is_share else "0 or more" if may_be_zero else "above 0"
                raise InputError(f"The scan setting {name!r} must be {allowed}, not {value!r}.")
