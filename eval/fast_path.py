"""What the 8-bit path costs in retrieval: the same photos through both paths, searched for COCO's class names."""

import json
from argparse import ArgumentParser

import numpy as np
import torch
from sklearn.metrics import average_precision_score

from eval.coco import add_arguments, load_photos
from mirage import MirageModel

_RESAMPLES = 1000


@torch.no_grad()
def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--photos", type=int, help="only the first so many test photos")
    args = parser.parse_args()
    model = MirageModel.from_pretrained(device="cpu")
    precisions, tokens = {}, {}
    for path, model.backbone.encoder.fast in (("int8", True), ("float32", False)):
        photos = load_photos(model, args.coco, args.work / path, "test", args.photos)
        logits, present = photos.logits(model, photos.classes), photos.area > 0
        seen = present.any(axis=0)
        precisions[path] = 100 * average_precision_score(present[:, seen], logits[:, seen], average=None)
        tokens[path] = torch.stack([photos.index.tokens(row) for row in range(len(photos.index))]).float()
    changes = precisions["int8"] - precisions["float32"]
    resampled = np.random.default_rng(0).choice(changes, (_RESAMPLES, len(changes))).mean(axis=1)
    cosines = torch.cosine_similarity(tokens["int8"], tokens["float32"], dim=-1)
    result = {
        "photos": len(cosines),
        "classes": len(changes),
        "mAP": {path: values.mean() for path, values in precisions.items()},
        "change_95_percent_over_classes": np.quantile(resampled, [0.025, 0.975]).tolist(),
        "token_cosine": {"mean": float(cosines.mean()), "least": float(cosines.min())},
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
