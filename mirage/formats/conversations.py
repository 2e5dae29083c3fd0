"""The JSON in which MIRAGE's authors publish their training data: LLaVA's, with several images and their relevance."""

import hashlib
import io
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from PIL import Image, UnidentifiedImageError

from mirage.errors import InputError
from mirage.formats.examples import Example
from mirage.formats.files import as_text, check_folder, located, read_records, replacing
from mirage.runtime import private

_MARKER = "<image>"
_SPEAKERS = ("human", "gpt")
_SAME_SPEAKERS = {"user": "human", "assistant": "gpt"}


def read_examples(path: Path, image_folder: Path) -> list[Example]:
    """Read a JSON list, or JSON Lines. No image is opened, nor looked for."""
    check_folder(image_folder)
    return parse_examples(read_records(path), path, image_folder)


def parse_examples(entries: list[Any], path: Path, image_folder: Path) -> list[Example]:
    if not entries:
        raise InputError(f"{path} holds no examples.")
    examples = []
    for number, entry in enumerate(entries, 1):
        with located(path, f"entry {number}"):
            examples.append(_example(entry, image_folder))
    return examples


def _example(entry: dict[str, Any], image_folder: Path) -> Example:
    names = entry.get("image") or []
    names = [names] if isinstance(names, str) else names
    labels = entry.get("relevant_images") if names else []
    if labels is None:
        labels = [1]
    labels = [int(label) if label in ("0", "1") else label for label in labels]
    if len(labels) != len(names) or any(label not in (0, 1) for label in labels):
        raise InputError(f"relevant_images must hold a 0 or a 1 for each of the {len(names)} images, not positions.")
    return Example(
        images=tuple(image_folder / name for name in names),
        relevant=tuple(map(bool, labels)),
        turns=_turns(entry["conversations"]),
        find=None if entry.get("find") is None else as_text(entry["find"]),
    )


def _turns(messages: list[dict[str, Any]]) -> tuple[tuple[str, str], ...]:
    speakers = [_SAME_SPEAKERS.get(name := message["from"].strip().lower(), name) for message in messages]
    if speakers[:1] == ["gpt"]:  # a greeting, which the authors' loader drops too
        messages, speakers = messages[1:], speakers[1:]
    if not messages or speakers != list(_SPEAKERS) * (len(messages) // 2):
        raise InputError("conversations must alternate from 'human' to 'gpt', and end with 'gpt'.")
    texts = [as_text(message["value"]) for message in messages]
    texts[0] = without_markers(texts[0])
    return tuple(zip(texts[::2], texts[1::2], strict=True))


def without_markers(question: str) -> str:
    """As in the authors' loader, a marker goes only together with a line break next to it."""
    return question.replace(f"{_MARKER}\n", "").replace(f"\n{_MARKER}", "")


def write_examples(examples: Iterable[Example], path: Path, image_folder: Path) -> int:
    """Write a JSON list and return its length. Images held as bytes are saved in ``image_folder``/extracted."""
    count = 0
    with replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.write("[")
        for count, example in enumerate(examples, 1):
            file.write(",\n" if count > 1 else "\n")
            file.write(json.dumps({"id": count - 1, **_entry(example, image_folder)}))
        file.write("\n]\n")
    return count


def _entry(example: Example, image_folder: Path) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    if example.images:
        entry["image"] = [_name(image, image_folder) for image in example.images]
        entry["relevant_images"] = list(map(int, example.relevant))
    texts = [text for turn in example.turns for text in turn]
    texts[0] = f"{_MARKER}\n" * len(example.images) + texts[0]
    entry["conversations"] = [{"from": _SPEAKERS[place % 2], "value": text} for place, text in enumerate(texts)]
    if example.find is not None:
        entry["find"] = example.find  # our own key, which the authors' loader passes over
    return entry


def _name(image: Path | bytes, image_folder: Path) -> str:
    file = _extract(image, image_folder / "extracted") if isinstance(image, bytes) else image
    return Path(os.path.relpath(file, image_folder)).as_posix()


def _extract(image: bytes, folder: Path) -> Path:
    """Named by content, so that an image in many examples is saved once."""
    try:
        with Image.open(io.BytesIO(image)) as opened:
            suffix = str(opened.format).lower()
    except (UnidentifiedImageError, Image.DecompressionBombError):
        suffix = "bin"  # left for whatever decodes it to report
    file = folder / f"{hashlib.sha256(image).hexdigest()[:32]}.{suffix}"
    if not file.exists():
        with replacing(file) as partial:
            private.touch(partial).write_bytes(image)
    return file
