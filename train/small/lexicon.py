"""Give a calibrated model's projector its lexicon, and write the lexicon's words to words.txt beside it.

    python -m train.small.lexicon --coco COCO --model runs/small/calibrated --out runs/small/lexicon

The words are the labels' classes, and what people say most in the training answers and captions.
"""

from __future__ import annotations

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch

from mirage import MirageModel
from mirage.backbones.small.backbone import SmallBackbone
from mirage.formats.captions import read_captions
from mirage.formats.examples import Caption
from mirage.model import save
from mirage.training.data.views import Photo, read_photos
from mirage.training.lexicon import add_lexicon

EMPTY_WORDS = """
    the and with are its his her their some for this that there she they them from has have been while next near down
    out over into top front other each very yes not none one two three four five six seven eight nine ten several many
    who which what off around through behind under above along beside another both all can just being him but like
"""
SAMPLE = 256  # photos


def said_of(photos: Sequence[Photo], written: Sequence[Caption]) -> Counter[str]:
    """Of how many photos each word, or answer of two words, was said."""
    counts: Counter[str] = Counter()
    texts = defaultdict(list)
    for caption in written:
        texts[caption.image].append(caption.text)
    for photo in photos:
        answers = [answer.lower() for _, answer in photo.asked]
        words = re.findall("[a-z]{3,}", " ".join([*photo.captions, *texts[photo.path], *answers]).lower())
        counts.update({*words, *(answer for answer in answers if re.fullmatch("[a-z]{3,} [a-z]{3,}", answer))})
    empty = set(EMPTY_WORDS.split())
    return Counter({word: count for word, count in counts.items() if empty.isdisjoint(word.split())})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--coco", "--model", "--out"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--words", type=int, default=2000)
    args = parser.parse_args()

    labels, asked = args.coco / "annotations", args.coco / "questions"
    said = [asked / "more-captions-train2017.jsonl", asked / "train2017.jsonl"]
    photos, classes = read_photos(labels / "instances_train2017.json", args.coco / "train2017", said=said)
    written = read_captions(labels / "captions_train2017.json", args.coco / "train2017")
    counts = said_of(photos, written)
    known = {*classes, *counts}
    plurals = {
        word for word in counts if word.endswith("s") and word[:-1] in known and counts[word[:-1]] * 4 > counts[word]
    }
    ranked = sorted(counts.keys() - plurals - set(classes), key=lambda word: (-counts[word], word))
    others = {word: counts[word] for word in ranked[: args.words - len(classes)]}

    model = MirageModel.from_pretrained(args.model)
    with torch.no_grad():
        tokens = model.encode([photo.path for photo in photos[:: len(photos) // SAMPLE]])
    assert isinstance(model.backbone, SmallBackbone)
    add_lexicon(model.backbone, classes, others, tokens)
    save(model, args.out, whole=False)
    (args.out / "words.txt").write_text("\n".join([*classes, *others]) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
