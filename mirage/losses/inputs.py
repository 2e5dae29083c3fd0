"""From the lists that a user passes to a model, to a batch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from mirage.backbones.vision.pixels import Preprocessing
from mirage.errors import InputError, check_text
from mirage.losses.batch import UNKNOWN, Batch, Sample
from mirage.media.inputs import Images, gather, image_of
from mirage.media.unreadable import UnreadableImage


def read_pixels(images: Images, preprocessing: Preprocessing) -> Iterator[torch.Tensor]:
    """Each as [side, side, 3] bytes. None is skipped, since the caller's labels go by position."""
    position = -1
    for position, source in enumerate(map(image_of, gather(images))):
        try:
            yield preprocessing.resize(preprocessing.read(source))
        except UnreadableImage as error:
            name = source if isinstance(source, str) else f"Image {position}"
            raise InputError(f"{name} cannot be read: {error}. Mend it, or take it out.") from error
    if position < 0:
        raise InputError("There are no images. Give at least one.")


def as_batch(
    images: Sequence[Images],
    questions: Sequence[str] | None,
    answers: Sequence[str] | None,
    relevant: Any,
    find: Sequence[str] | None,
    preprocessing: Preprocessing,
    subject_of: Callable[[str], str | None],
) -> Batch:
    if not isinstance(questions, list | tuple) or not questions:
        raise InputError(f"questions must be a list of one or more questions, not {questions!r}.")
    for name, given in {"images": images, "answers": answers, "relevant": relevant, "find": find}.items():
        if given is not None or name == "images":
            _check_length(name, given, len(questions), "question")
    pixels: list[torch.Tensor] = []
    samples = []
    for number, question in enumerate(questions):
        question, start = check_text(question, "question"), len(pixels)
        pixels += read_pixels(images[number], preprocessing)
        count = len(pixels) - start
        labels = [UNKNOWN] * count if relevant is None else _labels(f"relevant[{number}]", relevant[number], count)
        sought = subject_of(question) or question if find is None else check_text(find[number], "phrase to find")
        samples.append(
            Sample(
                pictures=tuple(range(start, len(pixels))),
                queries=(sought,),
                labels=torch.tensor(labels)[:, None],
                relevant=tuple(label != 0 for label in labels),
                turns=() if answers is None else ((question, check_text(answers[number], "answer")),),
            )
        )
    return Batch(torch.stack(pixels), samples)


def _labels(name: str, given: Any, count: int) -> list[int]:
    _check_length(name, given, count, "image")
    labels = given.tolist() if hasattr(given, "tolist") else list(given)
    if not all(label in (0, 1) for label in labels):
        raise InputError(f"{name} must hold a 0 or a 1 for each image, not {labels}.")
    return list(map(int, labels))


def _check_length(name: str, given: Any, count: int, each: str) -> None:
    listed = isinstance(given, list | tuple) or getattr(given, "ndim", 0) > 0
    if not listed or len(given) != count:
        found = f"has {len(given)}" if listed else f"is a {type(given).__name__}"
        raise InputError(f"{name} must be a list with one item for each {each}, {count} in all, but it {found}.")
