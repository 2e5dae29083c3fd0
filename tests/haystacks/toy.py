"""A small COCO-format folder whose labels are random."""

import json
import random

from PIL import Image

CLASSES = ["person", "apple", "dog", "sports ball", "kite"]


def write_coco(folder, split="val2017", photos=60, seed=0, pictures=False):
    """Returns each photo's classes, by its path."""
    draw, images, boxes, labels = random.Random(seed), [], [], {}
    (folder / split).mkdir(parents=True, exist_ok=True)
    for number in range(photos):
        images.append({"id": number, "file_name": f"{number}.jpg", "width": 64, "height": 48})
        held = [column for column in range(len(CLASSES)) if draw.random() < 0.35]
        labels[f"{split}/{number}.jpg"] = {CLASSES[column] for column in held}
        for column in held:
            box = {"bbox": [1, 2, 10, 20], "area": 200, "iscrowd": int(draw.random() < 0.3)}
            boxes.append({"id": len(boxes), "image_id": number, "category_id": 2 * column + 1, **box})
        if pictures:
            blocks = Image.frombytes("RGB", (4, 3), draw.randbytes(36))
            blocks.resize((64, 48), Image.Resampling.NEAREST).save(folder / split / f"{number}.jpg")
    categories = [{"id": 2 * column + 1, "name": name} for column, name in enumerate(CLASSES)]
    (folder / "annotations").mkdir(exist_ok=True)
    content = {"images": images, "annotations": boxes, "categories": categories}
    (folder / "annotations" / f"instances_{split}.json").write_text(json.dumps(content))
    return labels


def check_against_labels(questions, labels, size):
    for question in questions:
        kind, anchor, target = question.meaning
        assert anchor not in ("person", target)
        assert len({*question.needles, *question.distractors}) == size
        assert all(anchor in labels[path] for path in question.needles)
        assert not any(anchor in labels[path] for path in question.distractors)
        shown = [target in labels[path] for path in question.needles]
        assert (any if kind == "any" else all)(shown) == (question.answer == "yes")
