"""Make yes/no questions in POPE's format from COCO's labels, for `mirage eval vqa pope`.

    python -m eval.pope --coco DIR --out DIR

Each photo is asked about three classes that it holds and three that it lacks. The absent ones are drawn at random, are
the most frequent ("popular"), or are those that most often occur with what is there ("adversarial").
"""

import argparse
import json
import random
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mirage.cli.flags import positive
from mirage.errors import InputError, MirageError
from mirage.formats.files import located, read_json, replacing
from mirage.runtime.console import plural, printable

CATEGORIES = ("random", "popular", "adversarial")
PER_ANSWER = 3
INSTRUCTION = "Answer the question using a single word or phrase."


def read_classes(path: Path, part: str) -> tuple[dict[str, set[str]], list[str]]:
    """The classes in each photo, and all classes. "dev" is the ids that divide by 3, and "test" the others."""
    labels = read_json(path)
    with located(path, "read as COCO instances"):
        names = {category["id"]: category["name"] for category in labels["categories"]}
        held: dict[int, set[str]] = {image["id"]: set() for image in labels["images"]}
        for box in labels["annotations"]:
            held.get(box["image_id"], set()).add(names[box["category_id"]])
        chosen = [image for image in labels["images"] if part == "all" or (image["id"] % 3 == 0) == (part == "dev")]
        return {image["file_name"]: held[image["id"]] for image in chosen}, sorted(names.values())


def ask(photos: dict[str, set[str]], classes: list[str], count: int, seed: int) -> Iterator[dict[str, Any]]:
    """Every category asks about the same photos and the same present classes."""
    fit = sorted(name for name, held in photos.items() if PER_ANSWER <= len(held) <= len(classes) - PER_ANSWER)
    if len(fit) < count:
        raise InputError(f"Only {plural(len(fit), 'photo')} can be asked about. Give --photos {len(fit)} or fewer.")
    frequency = Counter(name for held in photos.values() for name in held)
    together = Counter((one, other) for held in photos.values() for one in held for other in held)
    draw = random.Random(seed)
    for photo in draw.sample(fit, count):
        present = draw.sample(sorted(photos[photo]), PER_ANSWER)
        lacking = [name for name in classes if name not in photos[photo]]
        company = Counter({name: sum(together[held, name] for held in photos[photo]) for name in lacking})
        absent = {
            "random": draw.sample(lacking, PER_ANSWER),
            "popular": sorted(lacking, key=frequency.__getitem__, reverse=True),
            "adversarial": sorted(lacking, key=company.__getitem__, reverse=True),
        }
        for category in CATEGORIES:
            for label, names in (("yes", present), ("no", absent[category][:PER_ANSWER])):
                for name in names:
                    text = f"Is there {'an' if name[0] in 'aeiou' else 'a'} {name} in the image?"
                    yield {"image": photo, "text": text, "category": category, "label": label}


def write(asked: list[dict[str, Any]], folder: Path) -> None:
    files: dict[str, list[dict[str, Any]]] = {"questions.jsonl": []}
    for number, entry in enumerate(asked, 1):
        shown = {"question_id": number, **entry, "text": f"{entry['text']}\n{INSTRUCTION}"}
        del shown["label"]
        files["questions.jsonl"].append(shown)
        files.setdefault(f"coco_pope_{entry['category']}.json", []).append({"question_id": number, **entry})
    for name, lines in files.items():
        with replacing(folder / name) as partial:
            partial.write_text("".join(f"{json.dumps(line)}\n" for line in lines), encoding="utf-8")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--coco", type=Path, required=True, help="holds the annotations folder")
    parser.add_argument("--split", default="val2017")
    parser.add_argument("--part", choices=["test", "dev", "all"], default="test", help="dev: ids that divide by 3")
    parser.add_argument("--photos", type=positive, default=500, help="18 questions each (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args(argv)
    try:
        photos, classes = read_classes(args.coco / "annotations" / f"instances_{args.split}.json", args.part)
        write(asked := list(ask(photos, classes, args.photos, args.seed)), args.out)
    except MirageError as error:
        sys.exit(printable(error))
    print(f"Wrote {plural(len(asked), 'question')} to {args.out / 'questions.jsonl'}.")


if __name__ == "__main__":
    main()
