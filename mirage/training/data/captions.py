"""Captioned images for alignment, in a mix that may anneal toward the better sources."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from mirage.errors import InputError
from mirage.formats.captions import CaptionMix, Source, read_captions
from mirage.formats.examples import Caption
from mirage.losses.batch import Sample
from mirage.media.decode import ImageInput, read_image
from mirage.media.unreadable import UnreadableImage
from mirage.training.data.loading import StageData
from mirage.training.data.samples import Corpus, as_input, file_keys

_MAX_DAMAGED_IN_A_ROW = 100


@dataclass
class CaptionSource:
    path: Path
    """WebDataset shards, COCO captions, or conversations whose first answer is the caption."""
    images: Path | None = None
    """For a JSON file, the folder where its paths start."""
    weight: float = 1.0
    final_weight: float | None = None
    """The weight at the end of the mix, reached linearly."""


class CaptionData(StageData):
    def __init__(
        self,
        sources: list[CaptionSource],
        samples: int | None = None,
        validation: CaptionSource | None = None,
        **loading: Any,
    ) -> None:
        """
        Args:
            sources: what to mix.
            samples: the length of the mix, which is one epoch. By default, as many as the sources hold.
            validation: captions to measure the loss on.
        """
        super().__init__(**loading)
        if self.cache is not None and (len(sources) > 1 or samples is not None):
            raise InputError("A mix of captions is drawn as training goes, and cannot be cached. Set cache to null.")
        self._sources, self._samples, self._held_out = sources, samples, validation

    def corpora(self) -> tuple[Corpus, Corpus | None]:
        sources = [Source(read_captions(s.path, s.images), s.weight, s.final_weight) for s in self._sources]
        if len(sources) == 1 and self._samples is None:
            training = Captions(sources[0].captions)
        else:
            length = self._samples or sum(len(source.captions) for source in sources)
            training = Captions(CaptionMix(sources, length, self.seed), shuffled=False)
        held_out = self._held_out
        return training, None if held_out is None else Captions(read_captions(held_out.path, held_out.images))


class Captions(Corpus):
    def __init__(self, captions: Sequence[Caption], *, shuffled: bool = True) -> None:
        self._captions, self.shuffled = captions, shuffled

    def __len__(self) -> int:
        return len(self._captions)

    def sample(self, number: int, draw: random.Random, batch_seed: int) -> Sample:
        """Among millions of images from the web some are damaged, and cannot be mended in a shard: take the next."""
        for place in range(number, number + _MAX_DAMAGED_IN_A_ROW):
            caption = self._captions[place % len(self)]
            if not isinstance(caption.image, bytes) or _decodes(caption.image):
                return Sample((place % len(self),), caption=caption.text)
        raise InputError(f"{_MAX_DAMAGED_IN_A_ROW} images in a row cannot be decoded. Download the shards again.")

    def picture(self, number: int) -> ImageInput:
        return as_input(self._captions[number].image)

    def picture_keys(self) -> Sequence[str]:
        return file_keys(caption.image for caption in self._captions)


def _decodes(image: bytes) -> bool:
    try:
        read_image(as_input(image), min_side=1)
    except (UnreadableImage, OSError, Image.DecompressionBombError):
        return False
    return True
