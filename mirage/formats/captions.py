"""Captioned images from any of the formats that alignment trains on, and a mix of them that changes over a run."""

import math
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mirage.errors import InputError, check_positive
from mirage.formats.conversations import read_examples
from mirage.formats.examples import Caption
from mirage.formats.files import as_text, check_folder, located, read_json, read_text
from mirage.formats.shards import CaptionShards

_RANGE = re.compile(r"\{(\d+)\.\.(\d+)\}")
_MAX_SHARDS = 1_000_000


def read_captions(path: Path, image_folder: Path | None = None) -> Sequence[Caption]:
    """Tell the format from ``path``.

    Shards: a tar file, a range such as ``cc12m/{00000..01242}.tar``, a folder of them, or a text file that lists them.
    JSON, which needs ``image_folder``: COCO's captions, or conversations whose first answer is the caption.
    """
    if path.suffix.lower() not in (".json", ".jsonl"):
        return CaptionShards(_shards(path))
    if image_folder is None:
        raise InputError(f"{path} only names its images. Give the folder that holds them too.")
    if _is_coco(path):
        return _coco_captions(path, image_folder)
    examples = read_examples(path, image_folder)
    if not (captions := [Caption(each.images[0], each.turns[0][1]) for each in examples if len(each.images) == 1]):
        raise InputError(f"{path} holds no conversation about a single image, so no caption.")
    return captions


def _shards(path: Path) -> list[Path]:
    if re.match(r"(pipe|https?|s3|gs|hf):", str(path)):
        raise InputError(f"Shards must be local files. Download {path} first.")
    if path.is_dir():
        shards = sorted(shard for shard in path.glob("*.tar") if not shard.name.startswith("."))
    elif path.suffix.lower() == ".txt":
        names = [line.strip() for line in read_text(path).split("\n")]
        shards = [shard for name in names if name for shard in _expand(path.parent / name)]
    else:
        shards = _expand(path)
    if not shards:
        raise InputError(f"{path} gives no .tar shards.")
    return shards


def _expand(path: Path) -> list[Path]:
    if not (found := _RANGE.search(path.name)):
        return [path]
    first, last = found.groups()
    if int(last) - int(first) >= _MAX_SHARDS:
        raise InputError(f"{path} stands for more than {_MAX_SHARDS:,} shards. Check its range.")
    numbers = range(int(first), int(last) + 1)
    return [path.with_name(path.name.replace(found[0], f"{number:0{len(first)}}")) for number in numbers]


def _is_coco(path: Path) -> bool:
    """Conversations are a list or JSON Lines. Asked of the text, since parsing a large file twice is slow."""
    text = read_text(path).lstrip()
    return text.startswith("{") and '"conversations"' not in text.partition("\n")[0]


def _coco_captions(path: Path, image_folder: Path) -> list[Caption]:
    check_folder(image_folder)
    labels = read_json(path)
    with located(path, "read as COCO captions"):
        files = {image["id"]: image_folder / image["file_name"] for image in labels["images"]}
        return [
            Caption(files[label["image_id"]], " ".join(as_text(label["caption"]).split()))
            for label in labels["annotations"]
            if label["image_id"] in files  # subsets are often made by shortening the images alone
        ]


@dataclass(frozen=True)
class Source:
    captions: Sequence[Caption]
    weight: float = 1.0
    final_weight: float | None = None
    """The weight at the mix's last position, reached linearly. By default the weight stays as it is."""

    def weight_at(self, fraction: float) -> float:
        final = self.weight if self.final_weight is None else self.final_weight
        return (1 - fraction) * self.weight + fraction * final


class CaptionMix(Sequence[Caption]):
    """``length`` draws, with replacement, each a function of the seed and its position alone.

    Read it in order: shuffling it would undo the annealing.
    """

    def __init__(self, sources: Sequence[Source], length: int, seed: int = 0) -> None:
        check_positive("length", length)
        for fraction in (0, 1):
            weights = [source.weight_at(fraction) for source in sources]
            if not all(0 <= weight < math.inf for weight in weights) or not any(weights):
                raise InputError(f"Caption weights must be 0 or more, and one at least above 0, not {weights}.")
        if not all(source.captions for source in sources):
            raise InputError("A source of the caption mix is empty. Leave it out.")
        self._sources, self._length, self._seed = list(sources), length, seed

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, position: int) -> Caption:  # type: ignore[override]
        position = range(self._length)[position]
        draw = random.Random(f"{self._seed}/{position}")
        fraction = position / max(self._length - 1, 1)
        [source] = draw.choices(self._sources, [source.weight_at(fraction) for source in self._sources])
        return draw.choice(source.captions)
