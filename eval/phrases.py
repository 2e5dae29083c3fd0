"""Longer things to look for, taken from COCO's captions: "man riding on a horse"."""

import json
import random
import re
from pathlib import Path

from eval.coco import Photos
from mirage.english import phrases

_BREAKS = phrases._PREPOSITIONS - {"of"} | phrases.AUXILIARIES | {"and", "that", "while"}


def caption_phrases(coco: Path, photos: Photos, count: int) -> list[tuple[str, str, int]]:
    """(the opening words of a caption, a class that they name, the photo's row), for photos of val2017."""
    rows = {int(path.stem): row for row, path in enumerate(photos.index.paths) if path}
    captions = json.loads((coco / "annotations" / "captions_val2017.json").read_bytes())["annotations"]
    captions = [caption for caption in captions if caption["image_id"] in rows]
    random.Random(0).shuffle(captions)
    found = []
    for caption in captions:
        phrase = _opening(re.findall(r"[a-z']+", caption["caption"].lower()))
        if name := next((name for name in photos.classes if f" {name} " in f" {phrase} "), None):
            found.append((phrase, name, rows[caption["image_id"]]))
    return found[:count]


def _opening(words: list[str]) -> str:
    """The longest start, of two to six words, that ends before a preposition or a verb."""
    for end in reversed(range(2, len(words))):
        at_break = words[end] in _BREAKS or phrases._is_participle(words[end])
        start = phrases.trim(words[:end])
        whole = not phrases._is_participle(words[end - 1]) and phrases.AUXILIARIES.isdisjoint(words[:end])
        if at_break and whole and 2 <= len(start) <= 6:
            return " ".join(start)
    return ""
