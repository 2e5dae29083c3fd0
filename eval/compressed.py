"""Measure Llama's reading of the 32 tokens on people's questions (vqa-v1), each with its one photo.

    python -m eval.compressed --coco DIR --work DIR

A reply is right if it holds the words of the commonest answer. Each question is also asked of a wrong photo, which
shows what the words alone give away. The first few go to the detail reader too, in turn, for the time.
"""

from __future__ import annotations

from collections import defaultdict
from statistics import median
from time import perf_counter
from typing import Literal

import numpy as np

from eval.coco import load_photos, measuring, share
from eval.people import REPLY_TOKENS, holds, peoples_questions
from mirage import MirageModel
from mirage.evaluation.solvers.mirage_model import reply_of


def main() -> None:
    parser = measuring(__doc__)
    parser.add_argument("--questions", type=int, default=600)
    parser.add_argument("--timed", type=int, default=30, help="questions")
    parser.add_argument("--show", action="store_true", help="print every reply")
    args = parser.parse_args()
    model, rng = MirageModel.from_pretrained(args.model), np.random.default_rng(0)
    photos = load_photos(model, args.coco, args.work, args.part)

    def ask(row: int, text: str, reader: Literal["compressed", "detail"] = "compressed") -> tuple[str, float]:
        photo, start = photos.index.subset([row]), perf_counter()
        answer = model.answer(photo, text, reader=reader, strategy="all", max_new_tokens=REPLY_TOKENS)
        return reply_of(answer), perf_counter() - start

    marks, ratios, count = defaultdict(list), [], len(photos.index)
    for number, one in enumerate(peoples_questions(args.coco, photos, rng)[: args.questions]):
        row, text, truth = one["row"], one["question"], one["answers"][0]
        (reply, seconds), (blind, _) = ask(row, text), ask((row + int(rng.integers(1, count))) % count, text)
        if number < args.timed:
            ratios.append(seconds / ask(row, text, "detail")[1])
        kind = "yes or no" if truth in ("yes", "no") else "a number" if truth.isdigit() else "other"
        for group in ("all", kind):
            marks[group].append((holds(reply, truth), holds(blind, truth)))
        if args.show:
            print(text, truth, reply, blind, sep=" | ", flush=True)
    for group, pairs in marks.items():
        right, wrong_photo = zip(*pairs, strict=True)
        print(f"{group}: {share(right)}; with a wrong photo, {share(wrong_photo)}")
    if ratios:
        print(f"Time, against the detail reader's: {median(ratios):.2f}")


if __name__ == "__main__":
    main()
