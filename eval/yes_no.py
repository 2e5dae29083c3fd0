"""Measure yes/no answers at real odds, and draw how far their confidence can be trusted.

    python -m eval.yes_no --coco DIR --work DIR --plot reliability.png

seen    "In the photo with A, is there T?" among 10 photos. A and T are drawn as the benchmark draws them, but the
        photo is any that shows A, so T is there as often as it really is.
exists  "Is there X?" among 1,000. Half have no X, and half have it in one photo, which a Yes must cite.
rare    The same, for things that no photo shows.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from eval.coco import Photos, load_photos, measuring, share, with_article
from mirage import Answer, MirageModel
from mirage.evaluation.statistics import bootstrap

# Model-chosen, and none of them used in calibration.
RARE_THINGS = (
    *("walrus", "lighthouse on a cliff", "harp", "rhinoceros", "space shuttle", "jellyfish", "typewriter", "peacock"),
    *("panda", "man riding a unicycle", "iceberg", "koala in a tree", "bagpipes", "sloth", "hot air balloon", "shark"),
    *("ostrich", "sewing machine", "raccoon in the kitchen", "lion on the beach"),
)
BINS = np.array([0, 0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 1.001])


class Trial(NamedTuple):
    there: bool
    claimed: float
    """The answer's probability of Yes. A refusal to answer counts as 0."""
    cites_it: bool


def trial(answer: Answer, there: bool, needle: int) -> Trial:
    confidence = 1.0 if answer.confidence is None else answer.confidence
    claimed = confidence if answer.value is True else 1 - confidence
    return Trial(there, claimed, any(match.position == needle for match in answer.evidence))


def seen(model: MirageModel, photos: Photos, size: int) -> Iterator[Trial]:
    rng, holds = np.random.default_rng(0), photos.area > 0
    both = holds.T.astype(float) @ holds
    allowed = (both > 0) & (both < both.diagonal()[:, None]) & (both < both.diagonal())
    allowed[photos.classes.index("person")] = False
    for anchor, target in cycle(rng.permutation(np.argwhere(allowed))):
        needle = rng.choice(np.flatnonzero(holds[:, anchor]))
        rows = [*rng.choice(np.flatnonzero(~holds[:, anchor]), size - 1, replace=False), needle]  # last, to win no tie
        names = (with_article(photos.classes[column]) for column in (anchor, target))
        answer = model.answer(photos.index.subset(rows), "In the photo with {}, is there {}?".format(*names))
        yield trial(answer, holds[needle, target], size - 1)


def exists(model: MirageModel, photos: Photos, size: int) -> Iterator[Trial]:
    rng, holds = np.random.default_rng(0), photos.area > 0
    for column in cycle(rng.permutation(np.flatnonzero(holds.any(axis=0) & ((~holds).sum(axis=0) >= size)))):
        for there in (False, True):
            rows = rng.choice(np.flatnonzero(~holds[:, column]), size, replace=False)
            rows[-1] = rng.choice(np.flatnonzero(holds[:, column])) if there else rows[-1]
            answer = model.answer(photos.index.subset(rows), f"Is there {with_article(photos.classes[column])}?")
            yield trial(answer, there, size - 1)


def plot(groups: dict[str, list[Trial]], path: Path) -> None:
    axes = (figure := Figure(figsize=(5, 4.6), layout="constrained")).subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linestyle=":")
    for name, trials in groups.items():
        there, claimed, _ = np.array(trials).T
        bins = [members for number in range(1, len(BINS)) if (members := np.digitize(claimed, BINS) == number).any()]
        rates = np.array([there[members].mean() for members in bins])
        ends = np.array([bootstrap(there[members].tolist())[1:] for members in bins]).T / 100
        axes.errorbar([claimed[members].mean() for members in bins], rates, abs(ends - rates), marker="o", label=name)
    axes.set(xlabel="Claimed probability of Yes", ylabel="Share that was there, with a 95% interval")
    figure.legend(loc="outside upper center", frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = measuring(__doc__)
    parser.add_argument("--seen", type=int, default=1000, help="questions")
    parser.add_argument("--exists", type=int, default=632, help="questions")
    parser.add_argument("--size", type=int, default=1000, help="photos, for exists and rare")
    parser.add_argument("--plot", type=Path, help="an image file for the reliability diagram")
    args = parser.parse_args()
    model = MirageModel.from_pretrained(args.model)
    photos = load_photos(model, args.coco, args.work, args.part)

    groups = {}
    if trials := list(islice(exists(model, photos, args.size), args.exists)):
        groups[f"Is there X? among {args.size:,} photos"] = trials
        right = [(one.claimed > 0.5 and one.cites_it) if one.there else one.claimed <= 0.5 for one in trials]
        print(f"exists  right: {share(right)}\n  absent: {share(right[::2])}\n  in one photo: {share(right[1::2])}")
        answers = model.answer(
            photos.index.subset(range(args.size)), [f"Is there {with_article(one)}?" for one in RARE_THINGS]
        )
        print(f"rare    right: {share([answer.value is False for answer in answers])}", flush=True)
    if trials := list(islice(seen(model, photos, 10), args.seen)):
        groups["In the photo with A, is there T? among 10"] = trials
        said = [one for one in trials if one.claimed > 0.5]
        print(f"seen    right: {share([(one.claimed > 0.5) == one.there for one in trials])}")
        print(f"  always No: {share([not one.there for one in trials])}")
        print(f"  true ones found: {share([one.claimed > 0.5 for one in trials if one.there])}")
        print(f"  a Yes is right: {share([one.there for one in said])}")
        print(f"  a Yes claims: {np.mean([one.claimed for one in said]):.1%}")
    if args.plot:
        plot(groups, args.plot)


if __name__ == "__main__":
    main()
