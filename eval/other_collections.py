"""Measure Yes, No and counts on collections that are not COCO, each apart, from the question's text.

    python -m eval.other_collections --collections DIR --work DIR

Each folder has labels.jsonl, whose even rows are for development and whose odd rows are the test.

imagenet  One photo for each class. Every class of the part is asked about among all the photos, with its own photo
          and without it.
aerial    Seven scenes, counted among the photos of the part. Then ten offered photos are marked, twice over.
          Other users mark ten yes and ten no, or twenty random photos. Each way is drawn five times.
"""

from __future__ import annotations

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eval.coco import share, with_article
from mirage import Answer, Index, MirageModel
from mirage.formats.files import read_records


def load(model: MirageModel, folder: Path, work: Path) -> tuple[Index, np.ndarray]:
    rows = list(read_records(folder / "labels.jsonl"))
    paths = [folder.absolute() / row["image"] for row in rows]
    index = model.index(paths, work / f"collections-{folder.name}-images", ocr=False).subset(paths)
    return index, np.array([row["label"] for row in rows])


def count(answer: Answer) -> float:
    """An answer with no number is as wrong as can be."""
    return answer.value if isinstance(answer.value, int) else np.inf


def holds(answer: Answer, truth: int) -> bool:
    return answer.interval is not None and int(str(answer.interval[0])) <= truth <= int(str(answer.interval[1]))


def imagenet(model: MirageModel, index: Index, labels: np.ndarray, rows: Sequence[int]) -> None:
    found, absent, counts = [], [], []
    for row in rows:
        questions = [f"{words} {with_article(labels[row].lower())}?" for words in ("Is there", "How many photos show")]
        there, counted = model.answer(index, questions)
        found.append(there.value is True and row in [match.position for match in there.evidence])
        absent.append(model.answer(index.subset(np.flatnonzero(labels != labels[row])), questions[0]))
        counts.append(counted)
    refused = [answer.value is False for answer in absent]
    print("imagenet, the class taken out")
    print(f"  a Yes above 90%: {share([one.value is True and (one.confidence or 1) > 0.9 for one in absent])}")
    print(f"  a No: {share(refused)}\n  neither, since not understood: {sum(one.value is None for one in absent)}")
    print(f"with it\n  a Yes that cites it: {share(found)}\n  right, over both: {share(found + refused)}")
    print(f"  counted as three or fewer: {share([count(one) <= 3 for one in counts])}")
    print(f"  as one to three: {share([1 <= count(one) <= 3 for one in counts])}")
    print(f"  the largest count: {max(one.value for one in counts if isinstance(one.value, int))}")
    print(f"  the interval holds 1: {share([holds(one, 1) for one in counts])}", flush=True)


def aerial(model: MirageModel, index: Index, labels: np.ndarray) -> None:
    ratios, held = [], []
    for scene in sorted(set(labels.tolist())):
        marks: dict[int, bool] = {}
        truth, answers = int((labels == scene).sum()), []
        for _ in range(3):
            answers.append(model.answer(index, f"How many photos show {with_article(scene)}?", examples={scene: marks}))
            marks |= {match.position: bool(labels[match.position] == scene) for match in answers[-1].worth_marking}
        print(f"  {scene}: {truth} labelled;", "; ".join(f"{one.value} in {one.interval}" for one in answers))
        ratios.append([count(one) / truth for one in answers])
        held.append([holds(one, truth) for one in answers])
    for marked, own, within in zip((0, 10, 20), np.transpose(ratios), np.transpose(held), strict=True):
        errors = f"median error {np.median(abs(own - 1)):.0%}; the interval holds {within.sum()} of {len(within)}"
        print(f"aerial, {marked} marked: count over truth {np.median(own):.2f}, at most {own.max():.2f}; {errors}")


def aerial_by_choice(model: MirageModel, index: Index, labels: np.ndarray, draws: int = 5) -> None:
    rng = np.random.default_rng(0)
    for way in ("by label", "at random"):
        errors, held = [], []
        for scene in sorted(set(labels.tolist())) * draws:
            fits = labels == scene
            kinds = [*map(np.flatnonzero, (fits, ~fits))] if way == "by label" else [np.arange(len(fits))]
            marks = {int(row): fits[row] for kind in kinds for row in rng.choice(kind, 20 // len(kinds), replace=False)}
            answer = model.answer(index, f"How many photos show {with_article(scene)}?", examples={scene: marks})
            errors.append(count(answer) / fits.sum() - 1)
            held.append(holds(answer, int(fits.sum())))
        ratios = f"count over truth {1 + np.median(errors):.2f}, at most {1 + max(errors):.2f}"
        errs = f"median error {np.median(np.abs(errors)):.0%}; the interval holds {sum(held)} of {len(held)}"
        print(f"aerial, 20 marked {way}: {ratios}; {errs}", flush=True)


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("--collections", type=Path, required=True, help="holds imagenet and aerial")
    parser.add_argument("--work", type=Path, required=True, help="where indexes are kept between runs")
    parser.add_argument("--model", default="mirage-small")
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    parser.add_argument("--only", nargs="+", default=["aerial", "imagenet"])
    parser.add_argument("--every", type=int, default=1, help="ask about one ImageNet class in so many")
    args = parser.parse_args()
    model, first = MirageModel.from_pretrained(args.model), int(args.part == "test")
    if "aerial" in args.only:
        index, labels = load(model, args.collections / "aerial", args.work)
        for measure in (aerial, aerial_by_choice):
            measure(model, index.subset(range(first, len(index), 2)), labels[first::2])
    if "imagenet" in args.only:
        index, labels = load(model, args.collections / "imagenet", args.work)
        imagenet(model, index, labels, range(first, len(index), 2 * args.every))


if __name__ == "__main__":
    main()
