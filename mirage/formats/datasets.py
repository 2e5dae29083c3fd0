"""RetVQA, SlideVQA and WebQA as examples. None of these readers has met its data set's real files."""

import base64
import io
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO
from urllib.parse import urlsplit

from PIL import Image

from mirage.errors import InputError, NotFoundError
from mirage.formats.examples import Example
from mirage.formats.files import as_pages, as_text, check_folder, located, read_keyed, read_records, read_text
from mirage.media.decode import read_image
from mirage.media.unreadable import UnreadableImage

_GENOME_FOLDERS = ("", "VG_100K", "VG_100K_2", "vg/VG_100K", "vg/VG_100K_2")
_WEBQA_IDS = 10_000_000  # an image id's remainder by this is its line in imgs.tsv


def read_retvqa(path: Path, image_folder: Path, split: str = "train", seed: int = 0) -> Iterator[Example]:
    """An object from ids to ``question``, ``answer``, ``split`` and Visual Genome ids ``pos_imgs`` and ``neg_imgs``."""
    check_folder(image_folder)
    files = {file.stem: file for name in _GENOME_FOLDERS for file in (image_folder / name).glob("*.jpg")}

    def find(image_id: object) -> Path:
        if (file := files.get(str(image_id))) is None:
            raise NotFoundError(f"{image_id}.jpg is not in {image_folder}, nor in its VG_100K or VG_100K_2.")
        return file

    for key, entry in _of_split(path, split):
        with located(path, f"question {key}"):
            turn = as_text(entry["question"]), as_text(entry["answer"])
            example = _shuffled(entry["pos_imgs"], entry["neg_imgs"], find, turn, f"{seed}/{key}")
        yield example


def read_slidevqa(path: Path, image_folder: Path) -> Iterator[Example]:
    """JSON Lines of ``deck_name``, ``image_urls``, ``question``, ``answer`` and ``evidence_pages``, counted from 1.

    A slide is ``image_folder``/deck name/the file name of its URL. Slides keep their order.
    """
    check_folder(image_folder)
    for number, entry in enumerate(read_records(path), 1):
        with located(path, f"entry {number}"):
            deck = image_folder / entry["deck_name"]
            slides = tuple(deck / PurePosixPath(urlsplit(url).path).name for url in entry["image_urls"])
            pages, evidence = range(1, len(slides) + 1), set(as_pages(entry["evidence_pages"]))
            if not evidence.issubset(pages):
                raise InputError(f"evidence_pages must lie from 1 to {len(slides)}, not {sorted(evidence)}.")
            turn = as_text(entry["question"]), as_text(entry["answer"])
        yield Example(slides, tuple(page in evidence for page in pages), (turn,))


def read_webqa(path: Path, image_folder: Path, split: str = "train", seed: int = 0) -> Iterator[Example]:
    """An object from ids to ``Q``, ``A``, ``split``, ``img_posFacts`` and ``img_negFacts``.

    ``image_folder`` holds imgs.tsv and imgs.lineidx. Questions that rest on text snippets are left out.
    """
    table, line_index = image_folder / "imgs.tsv", image_folder / "imgs.lineidx"
    with located(line_index, "read as byte offsets"):
        offsets = list(map(int, read_text(line_index).split()))
    if not table.is_file():
        raise NotFoundError(f"{table} does not exist. Unpack WebQA's images there.")
    with table.open("rb") as file:
        for key, entry in _of_split(path, split):
            with located(path, f"question {key}"):
                if not entry["img_posFacts"] or entry.get("txt_posFacts"):
                    continue
                answer = entry["A"][0] if isinstance(entry["A"], list) else entry["A"]
                example = _shuffled(
                    entry["img_posFacts"],
                    entry["img_negFacts"],
                    lambda fact: _webqa_image(file, offsets, int(fact["image_id"])),
                    (_unquoted(entry["Q"]), _unquoted(answer)),
                    f"{seed}/{key}",
                )
            yield example


def readable(examples: Iterable[Example], lost: list[bool]) -> Iterator[Example]:
    """Without the images that are missing or damaged, and the questions that rest on one.

    ``lost`` grows by each such image: true if its question went with it.
    """
    for example in examples:
        whole = [_is_readable(image) for image in example.images]
        answerable = all(compress(whole, example.relevant))
        lost += [not answerable and not number for number in range(whole.count(False))]
        if answerable:
            images, relevant = (tuple(compress(each, whole)) for each in (example.images, example.relevant))
            yield replace(example, images=images, relevant=relevant)  # type: ignore[arg-type]


def _is_readable(image: Path | bytes) -> bool:
    """A file is only looked for, since decoding a whole data set would take hours."""
    if isinstance(image, Path):
        return image.is_file()
    with suppress(OSError, ValueError, Image.DecompressionBombError, UnreadableImage):
        return bool(read_image(Image.open(io.BytesIO(image)), min_side=1))
    return False


def _webqa_image(file: BinaryIO, offsets: list[int], image_id: int) -> bytes:
    if (line := image_id % _WEBQA_IDS) < len(offsets):
        file.seek(offsets[line])
        name, _, encoded = file.readline().partition(b"\t")
        if name == str(image_id).encode():
            return base64.b64decode(encoded)
    raise InputError(f"imgs.lineidx does not lead to image {image_id} in imgs.tsv. Take both from the same release.")


def _unquoted(value: object) -> str:
    """WebQA wraps its sentences in a pair of literal quotation marks."""
    text = as_text(value).strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text


def _of_split(path: Path, split: str) -> list[tuple[str, Any]]:
    entries = read_keyed(path)
    with located(path, "looking for each question's split"):
        splits = {entry["split"] for entry in entries.values()}
    if split not in splits:
        raise InputError(f"{path} has no split {split!r}. It has: {', '.join(sorted(map(str, splits))) or 'none'}.")
    return [(key, entry) for key, entry in entries.items() if entry["split"] == split]


def _shuffled(
    relevant: Sequence[Any],
    others: Sequence[Any],
    load: Callable[[Any], Path | bytes],
    turn: tuple[str, str],
    seed: str,
) -> Example:
    """The authors' loader keeps file order, in which the relevant images would always come first."""
    labelled = [(name, True) for name in relevant] + [(name, False) for name in others]
    random.Random(seed).shuffle(labelled)
    return Example(tuple(load(name) for name, _ in labelled), tuple(label for _, label in labelled), (turn,))
