"""What the 8-bit path costs in retrieval: the same photos through both paths, searched for COCO's class names."""

import json

import numpy as np
import torch
from sklearn.metrics import average_precision_score

from eval.coco import load_photos, measuring
from mirage import MirageModel

_RESAMPLES, _CAPTIONS = 1000, 40
_PATHS = ("int8", True), ("float32", False)


@torch.no_grad()
def main() -> None:
    parser = measuring(__doc__)
    parser.add_argument("--photos", type=int, help="only the first so many photos")
    args = parser.parse_args()
    model = MirageModel.from_pretrained(args.model, device="cpu")
    precisions, tokens, judged = {}, {}, {}
    for path, model.backbone.encoder.fast in _PATHS:
        photos = load_photos(model, args.coco, args.work / path, args.part, args.photos)
        logits, present = photos.logits(model, photos.classes), photos.area > 0
        seen = present.any(axis=0)
        precisions[path] = 100 * average_precision_score(present[:, seen], logits[:, seen], average=None)
        tokens[path] = torch.stack([photos.index.tokens(row) for row in range(len(photos.index))]).float()
    phrases = [*photos.classes, *(caption for _, caption in photos.captions[:_CAPTIONS])]
    for path, model.backbone.encoder.fast in _PATHS:  # on the same tokens, so only the text tower differs
        judged[path] = photos.logits(model, phrases), np.array([*map(model.backbone.is_a_noun, phrases)])
    (logits, nouns), (exact, exact_nouns) = judged.values()
    changes = precisions["int8"] - precisions["float32"]
    resampled = np.random.default_rng(0).choice(changes, (_RESAMPLES, len(changes))).mean(axis=1)
    cosines = torch.cosine_similarity(tokens["int8"], tokens["float32"], dim=-1)
    result = {
        "photos": len(cosines),
        "classes": len(changes),
        "mAP": {path: values.mean() for path, values in precisions.items()},
        "change_95_percent_over_classes": np.quantile(resampled, [0.025, 0.975]).tolist(),
        "token_cosine": {"mean": float(cosines.mean()), "least": float(cosines.min())},
        "text_alone": {
            "phrases": len(phrases),
            "logit_change": {"mean": float(abs(logits - exact).mean()), "most": float(abs(logits - exact).max())},
            "matches": int((exact > 0).sum()),
            "judged_otherwise": int(((logits > 0) != (exact > 0)).sum()),
            "known_on_one_path_only": np.array(phrases)[nouns != exact_nouns].tolist(),
        },
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
