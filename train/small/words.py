"""Write the wide vocabulary that keeps the default model open: nouns.txt, others.txt and captions.txt.

    python -m train.small.words --coco COCO --wordnet /usr/share/wordnet --out runs/small

The nouns are WordNet's physical things. The others are Llama's own whole words, and how training captions begin.
"""

from __future__ import annotations

import argparse
import json
import random
import re
from pathlib import Path

from mirage import checkpoint, hub
from train.small.phrases import opening

# Lexicographer files: animal, artifact, body, food, object, person, plant and substance.
PHYSICAL = {"05", "06", "08", "13", "17", "18", "20", "27"}
SAMPLED = 2000  # of the rare nouns, and of the words that are no such noun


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
    args = parser.parse_args()

    llm = hub.fetch(checkpoint.read_config(checkpoint.locate(checkpoint.DEFAULT_MODEL)).llm, option="llm")
    whole = {token[1:] for token in hub.read_json(llm / "vocab.json") if re.fullmatch("Ġ[a-z]{3,}", token)}
    nouns, draw = physical_nouns(args.wordnet), random.Random(0)
    common = sorted(noun for noun, is_used in nouns.items() if is_used or noun in whole)
    rare = draw.sample(sorted(nouns.keys() - common), SAMPLED)
    captions = json.loads((args.coco / "annotations" / "captions_train2017.json").read_bytes())["annotations"]
    phrases = sorted({opening(caption["caption"]) for caption in captions} - {""})
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "captions.txt").write_text("".join(" ".join(one["caption"].split()) + "\n" for one in captions))
    (args.out / "nouns.txt").write_text("\n".join(common) + "\n")
    (args.out / "others.txt").write_text(
        "\n".join(rare + draw.sample(sorted(whole - nouns.keys()), SAMPLED) + phrases) + "\n"
    )


if __name__ == "__main__":
    main()
