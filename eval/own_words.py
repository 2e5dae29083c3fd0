"""Measure requests in their writer's own words, from the text to the cited photos.

    python -m eval.own_words --coco DIR --work DIR

A request is served if:
find       it cites photos and reads none, and 70% of the first ten fit the labels (or none fits, and none is cited)
describe   the photo whose caption it holds is among the first five cited
count      the number is within 25% of the labelled one, or within 3
compare    it names the winner, or says Yes or No rightly, and gives both counts
summarise  it cites three kinds or more, and 70% of them are borne out by the labels or captions of a photo cited
           for them; and one of those is of the category that was asked about
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from eval.coco import Photos, load_photos, measuring, share
from mirage import Answer, MirageModel
from mirage.plans.language import Rank
from mirage.query.query import Query

TYPICAL = {
    **{"animals": "dog horse", "vehicles": "bus train", "food": "pizza sandwich", "sports": "tennis baseball"},
    **{"furniture": "couch bed", "electronics": "laptop tv", "appliances": "oven refrigerator"},
    **{"rooms": "kitchen bathroom", "anything": "people"},
}


def labelled(condition: str, photos: Photos) -> np.ndarray:
    """[photos]: whether a condition such as ``(cat + dog) & ~person`` holds."""

    def holds(node: ast.expr) -> np.ndarray:
        if isinstance(node, ast.BinOp):
            return (np.logical_and if isinstance(node.op, ast.BitAnd) else np.logical_or)(
                holds(node.left), holds(node.right)
            )
        if isinstance(node, ast.UnaryOp):
            return ~holds(node.operand)
        return photos.area[:, photos.classes.index(ast.unparse(node).replace("_", " "))] > 0

    return holds(ast.parse(condition, mode="eval").body)


def served(kind: str, truth: str, answer: Answer, photos: Photos, described: int) -> bool:
    rows = [match.position for match in answer.evidence]
    if kind == "describe":
        return described in rows[:5]
    if kind == "find":
        fits = labelled(truth, photos)
        return fits[rows[:10]].mean() >= 0.7 and answer.evidence[0].reply is None if rows else not fits.any()
    if kind == "count":
        count = labelled(truth, photos).sum()
        return type(answer.value) is int and abs(answer.value - count) <= max(3, count / 4)
    if kind == "compare":
        return _compared(truth, answer, photos)
    return _summarised(truth, answer, photos)


def _compared(truth: str, answer: Answer, photos: Photos) -> bool:
    how, *names = truth.split()
    first, second = (labelled(name, photos).sum() * (-1 if how.startswith("fewer") else 1) for name in names)
    if (
        not isinstance(plan := Query.from_dict(answer.query).plan if answer.query else None, Rank)
        or len(plan.values) != 2
    ):
        return False
    if how.endswith("than"):
        return answer.value is bool(first > second)
    return bool(first == second or answer.value == plan.values[int(second > first)])


def _summarised(category: str, answer: Answer, photos: Photos) -> bool:
    cited, listed = defaultdict(list), answer.value if isinstance(answer.value, list) else []
    for match in answer.evidence:
        for kind in (one for one in map(str, listed) if one in (match.reply or "")):
            cited[kind].append(match.position)

    def borne_out(kind: str, rows: list[int]) -> bool:
        names = [name for name, area in zip(photos.classes, photos.area[rows].max(axis=0), strict=True) if area]
        said = " ".join([*names, *(caption for row, caption in photos.captions if row in rows)]).lower()
        return any(re.sub("(ing|es|s)$", "", word)[:5] in said for word in kind.split())

    true = [kind for kind, rows in cited.items() if borne_out(kind, rows[:3])]
    typical = any(word in kind for word in TYPICAL[category].split() for kind in true)
    return len(cited) >= 3 and len(true) >= 0.7 * len(cited) and typical


def main() -> None:
    parser = measuring(__doc__)
    parser.add_argument("--photos", type=int, default=1000, help="the first so many, by file name")
    parser.add_argument("--errors", action="store_true", help="show the requests that were not served")
    args = parser.parse_args()
    model = MirageModel.from_pretrained(args.model)
    whole = load_photos(model, args.coco, args.work, args.part)
    size = min(args.photos, len(whole.index))
    captions = [(row, caption) for row, caption in whole.captions if row < size]
    photos = Photos(whole.index.subset(range(size)), whole.classes, whole.area[:size], captions)

    rng, marks = np.random.default_rng(0), defaultdict(list)
    for line in Path(__file__).with_name(f"requests_{args.part}.txt").read_text(encoding="utf-8").splitlines()[1:]:
        kind, truth, text = line.split(" | ", 2)
        row, caption = captions[rng.integers(len(captions))]
        answer = model.answer(photos.index, text.replace("{}", caption.strip(". \n").lower()), max_new_tokens=16)
        marks[kind].append(served(kind, truth, answer, photos, row))
        if args.errors and not marks[kind][-1]:
            print(f"{truth} | {answer.question}\n    {answer.text}\n    {answer.read_as}", flush=True)
    for kind, right in [*marks.items(), ("all", [one for each in marks.values() for one in each])]:
        print(f"{kind:10} {share(right)}")


if __name__ == "__main__":
    main()
