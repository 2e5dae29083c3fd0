"""Photos with boxes, in COCO's format, as searches for the retriever and as questions for Llama."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from mirage.errors import check_positive
from mirage.formats.captions import read_captions
from mirage.losses.batch import UNKNOWN, Sample
from mirage.media.decode import ImageInput
from mirage.training.data.loading import StageData
from mirage.training.data.names import Names, read_words, wordings
from mirage.training.data.questions import Questions
from mirage.training.data.samples import Corpus, file_keys
from mirage.training.data.unanswered import Unanswered
from mirage.training.data.views import Photo, View, read_photos


@dataclass
class PhotoSet:
    annotations: Path
    images: Path
    id_multiple: int = 1
    """Use only the photos whose id divides by this."""
    limit: int | None = None
    """Use only the first so many, by file name."""
    said: list[Path] = field(default_factory=list)
    """JSON Lines, each an ``image_id`` with its ``captions``, or with a person's ``question`` and its ``answers``."""

    def read(self) -> tuple[list[Photo], list[str]]:
        photos, classes = read_photos(self.annotations, self.images, id_multiple=self.id_multiple, said=self.said)
        return photos[: self.limit], classes


class ObjectData(StageData):
    def __init__(
        self,
        train: PhotoSet,
        validation: PhotoSet | None = None,
        views: int = 1,
        questions: int = 0,
        scenes: float = 0.2,
        unanswered: int = 0,
        names: Path | None = None,
        captions: list[Path] | None = None,
        words: Path | None = None,
        leave_out: list[str] | None = None,
        **loading: Any,
    ) -> None:
        """
        Args:
            train: the photos.
            validation: others, which are not varied.
            views: of each photo: itself, its mirror image, then crops and mosaics in turn.
            questions: how many to pack behind each photo.
            scenes: the share of batches in which two to five photos are shown, and each question names its own.
            unanswered: how many further questions to put to a teacher about a photo that is shown alone.
            names: a YAML file of other names for the classes.
            captions: files of COCO captions for the training photos.
            words: a file of nouns, one a line. Those that a caption holds are asked about as well.
            leave_out: classes to keep out of training, to see what it does to the ones that it never saw.
        """
        super().__init__(**loading)
        check_positive("views", views)
        self._scenes, self._unanswered = scenes, unanswered
        self._train, self._held_out, self._views, self._questions = train, validation, views, questions
        self._names, self._captions, self._words, self._leave_out = names, captions or [], words, leave_out or []

    def corpora(self) -> tuple[Corpus, Corpus | None]:
        photos, classes = self._train.read()
        names = Names(classes, self._names)
        names.leave_out(self._leave_out)
        captions = defaultdict(list)
        for file in self._captions:
            for caption in read_captions(file, self._train.images):
                captions[caption.image].append(caption.text)
        photos = [replace(photo, captions=(*photo.captions, *captions[photo.path])) for photo in photos]
        nouns = frozenset(read_words(self._words) if self._words else ())
        questions = Questions(photos, names, self._questions, nouns, self._scenes)
        training = Objects(photos, names, self._views, questions, Unanswered(photos, self._unanswered, nouns))
        if self._held_out is None:
            return training, None
        photos, _ = self._held_out.read()
        return training, Objects(photos, names, 1, Questions(photos, names, self._questions), Unanswered(photos, 0))


class Objects(Corpus):
    def __init__(
        self, photos: Sequence[Photo], names: Names, views: int, questions: Questions, unanswered: Unanswered
    ) -> None:
        self._photos, self._names, self._views = photos, names, views
        self._questions, self._unanswered = questions, unanswered

    def __len__(self) -> int:
        return len(self._photos) * self._views

    def sample(self, number: int, draw: random.Random, batch_seed: int) -> Sample:
        view = self._view(number)
        turns, distractors = self._questions.about(view, draw, batch_seed)
        pictures = (number, *distractors)
        views = [view, *map(self._view, distractors)]
        labels = torch.zeros(len(views), len(self._names.members), dtype=torch.int8)
        for row, one in enumerate(views):
            for label, classes in ((UNKNOWN, one.doubtful), (1, one.shown)):
                labels[row, [column for name in classes for column in self._names.columns(name)]] = label
        return Sample(
            pictures=pictures,
            queries=wordings(self._names, batch_seed),
            labels=labels,
            relevant=(True,) * len(pictures),
            turns=turns,
            packed=True,
            caption=draw.choice(view.photo.captions) if view.photo.captions and not view.is_mosaic else None,
            unanswered=() if distractors else self._unanswered.about(view, draw),
        )

    def picture(self, number: int) -> ImageInput:
        return self._view(number).picture()

    def picture_keys(self) -> Sequence[str]:
        files = file_keys(photo.path for photo in self._photos)
        return [f"{file} view {view} of {len(files)}" for view in range(self._views) for file in files]

    def _view(self, number: int) -> View:
        view, photo = divmod(number, len(self._photos))
        return View(self._photos, photo, view)
