"""Compare the retriever with CLIP-style search, by the encoder's one vector an image, given the same phrase.

    python -m eval.precision_recall --coco DIR --work DIR

Precision is the best at or beyond each recall, averaged over COCO's classes, so neither needs a threshold. A needle is
one photo of a class among others that lack it. No crops are taken.
"""

from __future__ import annotations

from functools import partial

import numpy as np
import torch
from sklearn.metrics import average_precision_score, precision_recall_curve

from eval.coco import load_photos, measuring, with_article
from eval.open_vocabulary import single_vector
from mirage import MirageModel

RECALLS, SIZES = (0.5, 0.75, 0.9), (100, 1000)


def measure(holds: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """Of one class. Both are [photos]."""
    precision, recall, _ = precision_recall_curve(holds, scores)
    beaten = (scores[holds, None] > scores[~holds]).mean(axis=1)  # [needles]: the share of the others
    return {
        "mAP": average_precision_score(holds, scores),
        **{f"precision at {level:.0%} recall": precision[recall >= level].max() for level in RECALLS},
        **{f"needle first among {size:,}": (beaten ** (size - 1)).mean() for size in SIZES},
    }


@torch.no_grad()
def main() -> None:
    args = measuring(__doc__).parse_args()
    model = MirageModel.from_pretrained(args.model)
    photos = load_photos(model, args.coco, args.work, args.part)
    searches = {"retriever": photos.logits(model, photos.classes)}
    prompted = [f"a photo of {with_article(name)}" for name in photos.classes]
    for name, phrases in (("one vector", photos.classes), ('one vector, "a photo of"', prompted)):
        text = torch.stack(list(model.backbone.embed(phrases)))
        searches[name] = photos.index.map(partial(single_vector, text), text.device).numpy()
    for name, scores in searches.items():
        rows = [measure(holds, column) for holds, column in zip(photos.area.T > 0, scores.T, strict=True) if any(holds)]
        print(f"{name}:", "; ".join(f"{key} {np.mean([row[key] for row in rows]):.1%}" for key in rows[0]))


if __name__ == "__main__":
    main()
