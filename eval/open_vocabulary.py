"""Has training closed the vocabulary? Measures classes that were kept out of it, and captions.

    python -m eval.open_vocabulary --coco DIR --work DIR --models untrained mirage-small runs/small/held-out

"untrained" is the mark to meet. Captions are also searched with the encoder's own single vector.
"""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import torch
import yaml
from sklearn.metrics import average_precision_score

from eval.coco import Photos, add_arguments, load_photos
from mirage import MirageModel
from mirage.backbones import checkpoint, packing

HELD_OUT = Path(__file__).parents[1] / "train" / "small" / "held-out.yaml"


def measure(model: MirageModel, photos: Photos, count: int) -> str:
    held_out = np.isin(photos.classes, yaml.safe_load(HELD_OUT.read_text())["data"]["init_args"]["leave_out"])
    there = (photos.area > 0).any(axis=0)
    precision = np.zeros(len(photos.classes))
    precision[there] = average_precision_score(
        photos.area[:, there] > 0, photos.logits(model, photos.classes)[:, there], average=None
    )
    ours, plain = [], []
    captions = [photos.captions[n] for n in np.random.default_rng(0).permutation(len(photos.captions))[:count]]
    for start in range(0, len(captions), 512):
        rows, texts = zip(*captions[start : start + 512], strict=True)
        ours += list(photos.logits(model, texts).argmax(axis=0) == rows)
        text = torch.stack(list(model.backbone.embed(texts)))
        whole = photos.index.map(partial(single_vector, text), text.device)
        plain += list(whole.numpy().argmax(axis=0) == rows)
    everything, kept_out = (100 * precision[there & some].mean() for some in (there, held_out))
    return (
        f"mAP {everything:.1f}, of the {held_out.sum()} classes {kept_out:.1f}; {len(ours):,} captions find their "
        f"photo first {np.mean(ours):.1%}, and with the single vector {np.mean(plain):.1%}"
    )


def single_vector(text: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    return packing.dot(tokens, text)[:, 0]  # the first token is the encoder's own


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--models", nargs="+", default=["untrained", "mirage-small"])
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    parser.add_argument("--captions", type=int, default=1000, help="how many to draw (default: %(default)s)")
    args = parser.parse_args()
    for name in args.models:
        model = MirageModel(checkpoint.default_config()) if name == "untrained" else MirageModel.from_pretrained(name)
        print(
            f"{name}: {measure(model, load_photos(model, args.coco, args.work, args.part), args.captions)}", flush=True
        )


if __name__ == "__main__":
    main()
