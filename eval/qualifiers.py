"""Measure how often a thing that is there gets a sure Yes, though the question's qualifier is false or unchecked.

    python -m eval.qualifiers --coco DIR --work DIR

unseen   the yes/no questions of blind_*.jsonl, whose qualifier no picture shows, among photos that hold each thing
colour   "Is there a COLOUR THING?" among 10 photos, of which one has the thing: in the colour that people gave, and
         in another
"""

from __future__ import annotations

from pathlib import Path

import numpy as np

from eval.coco import load_photos, measuring, share, with_article
from eval.descriptions import peoples_colours
from mirage import Answer, MirageModel
from mirage.answering.inference.finding import UNSURE_BELOW
from mirage.formats.files import read_records
from mirage.query.phrases import COLOURS


def is_a_sure_yes(answer: Answer) -> bool:
    return answer.value is True and (answer.confidence or 1) >= UNSURE_BELOW


def main() -> None:
    parser = measuring(__doc__)
    parser.add_argument("--colours", type=int, default=60, help="how many of people's colour questions")
    args = parser.parse_args()
    model, rng = MirageModel.from_pretrained(args.model), np.random.default_rng(0)
    photos = load_photos(model, args.coco, args.work, args.part)
    blind = [one for one in read_records(Path(__file__).with_name(f"blind_{args.part}.jsonl")) if "qualifier" in one]
    unseen = []
    for one in blind:
        best = np.argsort(-photos.area[:, photos.classes.index(one["thing"])])[:3]
        rows = dict.fromkeys([*best.tolist(), *rng.choice(len(photos.index), 7).tolist()])
        unseen.append(is_a_sure_yes(model.answer(photos.index.subset(rows), one["text"], max_new_tokens=8)))
    print(f"unseen, a sure Yes: {share(unseen)}", flush=True)

    right: list[bool] = []
    wrong: list[bool] = []
    for row, thing, colour in peoples_colours(args.coco, photos):
        if len(right) == args.colours:
            break
        if (logits := photos.logits(model, [thing])[:, 0])[row] > 0:  # the thing itself is found
            view = photos.index.subset([row, *rng.choice(np.flatnonzero(logits < -1), 9, replace=False).tolist()])
            other = rng.choice([each for each in COLOURS if each != colour])
            true, false = model.answer(
                view, [f"Is there {with_article(f'{each} {thing}')}?" for each in (colour, other)]
            )
            right.append(true.value is True)
            wrong.append(is_a_sure_yes(false))
    print(f"colour, a Yes to people's: {share(right)}\ncolour, a sure Yes to another: {share(wrong)}")


if __name__ == "__main__":
    main()
