"""Measure "How many photos show X?" on test photos of val2017, from the question's text.

    python -m eval.counting --coco DIR --work DIR --out counts.json

It asks once for each class that enough of the photos show. The error is relative to the labelled count.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from eval.coco import load_photos, measuring, with_article
from mirage import Answer, MirageModel


def question_about(name: str) -> str:
    return f"How many photos show {with_article(name)}?"


def score(answer: Answer, truth: int) -> dict[str, Any]:
    """A reply with no number counts as 0, and one with no range as a range that misses."""
    count = answer.value if isinstance(answer.value, int) else 0
    likely = answer.interval and [int(str(end)) for end in answer.interval]
    return {
        "question": answer.question,
        "text": answer.text,
        "plan": answer.plan,
        "truth": truth,
        "range": likely,
        "error": abs(count - truth) / truth,
        "held": likely is not None and likely[0] <= truth <= likely[1],
    }


def summarise(rows: list[dict[str, Any]]) -> dict[str, Any]:
    errors = np.array([row["error"] for row in rows])
    medians = np.median(np.random.default_rng(0).choice(errors, (2000, len(errors))), axis=1)
    widths = [(row["range"][1] - row["range"][0]) / row["truth"] for row in rows if row["range"]]
    return {
        "classes": len(rows),
        "median_error": float(np.median(errors)),
        "median_error_95_interval": np.quantile(medians, [0.025, 0.975]).tolist(),
        "with_a_range": len(widths),
        "range_held": sum(row["held"] for row in rows),
        "median_range_width": float(np.median(widths)) if widths else None,
    }


def main() -> None:
    parser = measuring(__doc__)
    parser.add_argument("--photos", type=int, default=1000, help="the first so many, by file name")
    parser.add_argument("--at-least", type=int, default=20, help="photos in which a class must be labelled")
    parser.add_argument("--out", type=Path, help="a JSON file for the summary and every reply")
    args = parser.parse_args()

    model = MirageModel.from_pretrained(args.model)
    photos = load_photos(model, args.coco, args.work, args.part)
    index = photos.index.subset(range(min(args.photos, len(photos.index))))
    truths = (photos.area[: len(index)] > 0).sum(axis=0).tolist()
    rows = []
    for name, truth in zip(photos.classes, truths, strict=True):
        if truth >= max(1, args.at_least):
            rows.append(row := score(model.answer(index, question_about(name)), truth))
            print(f"{name:16} labelled {truth:4}  replied {row['text']:>4}  range {row['range']}", flush=True)
    if not rows:
        parser.error(f"No class is in {args.at_least} of these photos. Raise --photos or lower --at-least.")
    summary = {"model": args.model, "part": args.part, "photos": len(index), **summarise(rows)}
    print(json.dumps(summary, indent=2))
    if args.out:
        args.out.parent.mkdir(parents=True, exist_ok=True)
        args.out.write_text(json.dumps({**summary, "replies": rows}, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
