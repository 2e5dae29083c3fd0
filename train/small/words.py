"""Write the wide vocabulary that keeps the default model open: nouns.txt, others.txt and captions.txt.

    python -m train.small.words --coco COCO --wordnet /usr/share/wordnet --out runs/small

The nouns are the labels' classes and the commonest of WordNet's physical things. The others are rare nouns, Llama's
other whole words, and how training captions begin.
"""

from __future__ import annotations

import argparse
import random
import re
from pathlib import Path

from mirage.backbones import checkpoint
from mirage.runtime import hub
from train.small.phrases import opening

# Lexicographer files: animal, artifact, body, food, object, person, plant and substance.
PHYSICAL = {"05", "06", "08", "13", "17", "18", "20", "27"}


def physical_nouns(wordnet: Path) -> dict[str, bool]:
    """Nouns whose first sense is a thing, and whether WordNet's tagged texts ever use them."""

    def rows(name: str) -> list[list[str]]:
        return [line.split() for line in (wordnet / name).read_text().splitlines() if not line.startswith(" ")]

    files = {row[0]: row[1] for row in rows("data.noun")}
    nouns = {}
    for row in rows("index.noun"):
        senses = int(row[2])
        if files[row[-senses]] in PHYSICAL and re.fullmatch("[a-z]{3,}(_[a-z]{3,})?", row[0]):
            nouns[row[0].replace("_", " ")] = int(row[-senses - 1]) > 0
    return nouns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--coco", "--wordnet", "--out"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--nouns", type=int, default=6000, help="the other two files get a fifth as many lines")
    args = parser.parse_args()

    llm = hub.fetch(checkpoint.default_config().llm, option="llm")
    tokens = hub.read_json(llm / "vocab.json")
    whole = {token[1:]: rank for token, rank in tokens.items() if re.fullmatch("Ġ[a-z]{3,}", token)}  # commonest first
    labels, written = (
        hub.read_json(args.coco / "annotations" / f"{kind}_train2017.json") for kind in ("instances", "captions")
    )
    captions = sorted({" ".join(one["caption"].split()) for one in written["annotations"]})
    classes = [category["name"] for category in labels["categories"]]
    seen = set(re.findall("[a-z]+", " ".join(captions).lower()))
    things = physical_nouns(args.wordnet)
    ranked = sorted(things, key=lambda noun: (noun not in seen, whole.get(noun, len(tokens)), not things[noun], noun))
    nouns = list(dict.fromkeys([*classes, *ranked]))[: args.nouns]

    draw, count = random.Random(0), args.nouns // 5
    pools = (things.keys() - nouns, whole.keys() - things.keys(), {opening(caption) for caption in captions} - {""})
    others = [word for pool in pools for word in draw.sample(sorted(pool), min(len(pool), count // len(pools)))]
    files = {"nouns": nouns, "others": others, "captions": draw.sample(captions, min(len(captions), count))}
    args.out.mkdir(parents=True, exist_ok=True)
    for name, lines in files.items():
        (args.out / f"{name}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
