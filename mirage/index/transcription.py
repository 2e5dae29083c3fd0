"""Choosing the pictures that OCR is to read, and reading them. It takes ten times as long as encoding them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import torch

from mirage.backbones.backbone import Backbone
from mirage.errors import InputError, MissingExtraError, needs_extra
from mirage.index.view import Index
from mirage.index.words import words
from mirage.media import ocr
from mirage.media.decode import read_image
from mirage.media.garbled import is_garbled, is_garbled_line
from mirage.media.part import LAST_SOUND, PARTLY_READ
from mirage.media.unreadable import UnreadableImage
from mirage.runtime.console import progress

Ocr = bool | Literal["auto"]
Turn = Callable[[], AbstractContextManager[object]]
"""Is held around each use of the model, for a caller who shares that with another thread."""
_TEXT_LIKE = {"a screenshot of text": -3.0, "document": -1.0}  # and the logit from which a picture is read


def check_ocr(option: object) -> None:
    if option != "auto" and not isinstance(option, bool):
        raise InputError(f"ocr must be True, False or 'auto', not {option!r}.")
    if option is True and not ocr.installed():
        raise MissingExtraError(needs_extra("Reading text", "ocr"))


def unread(index: Index) -> np.ndarray:
    """[rows]: whether OCR has not read the picture, and no text of its own is known to be all that it shows."""
    listing, written = index.store.listing, np.flatnonzero(index.text_sizes)
    waiting = ~listing.is_read[index.entries]
    waiting[written] = listing.texts[listing.text_starts[index.entries[written] + 1] - 1] == ord(PARTLY_READ)
    return waiting


def combined(own: str, read: str) -> str:
    """A page's ``own`` text, which is exact, and the lines that only OCR has ``read``. The longer goes first."""
    is_junk = bool(read) and is_garbled(own)
    kept = [line for line in own.strip().splitlines() if not (is_junk and is_garbled_line(line))]
    known = "".join(words(" ".join(kept)))
    new = [line for line in read.splitlines() if not kept or any(word not in known for word in words(line))]
    first, second = sorted([kept, new], key=lambda lines: -sum(map(len, lines)))
    return LAST_SOUND * own.startswith(LAST_SOUND) + "\n".join([*first, *second])


@dataclass(frozen=True)
class Transcriber:
    backbone: Backbone
    everything: bool
    turn: Turn = nullcontext

    @classmethod
    def of(cls, backbone: Backbone, option: Ocr, turn: Turn = nullcontext) -> Transcriber | None:
        check_ocr(option)
        return cls(backbone, option is True, turn) if option and ocr.installed() else None

    def choose(self, index: Index) -> np.ndarray:
        """The rows that are still to be read."""
        listing = index.store.listing
        rows = np.sort(np.unique(index.slots, return_index=True)[1])  # a file's copies share its text
        rows = rows[unread(index)[rows]]
        if len(rows) and not self.everything:
            with self.turn():
                rows = rows[(listing.page[index.entries[rows]] > 0) | self._look_like_text(index.rows(rows))]
        return rows

    def read(self, index: Index, rows: np.ndarray) -> Iterator[tuple[int, str]]:
        """Rows with their text. A picture whose original is out of reach is left for another time."""
        with progress("Reading text", len(rows)) as bar:
            for row in rows.tolist():
                try:
                    image = read_image(index.original(row), min_side=ocr.READ_SIDE)
                except UnreadableImage:
                    continue
                yield row, combined(index.text(row), ocr.read_text(image, torch.get_num_threads()))
                bar.update()

    @torch.no_grad()
    def _look_like_text(self, index: Index) -> np.ndarray:
        backbone, likely = self.backbone, np.zeros(len(index), bool)
        if not backbone.config.calibrated or backbone.config.vocabulary.variables:  # it cannot tell, or knows no photos
            return likely
        embedded, least = backbone.embed(list(_TEXT_LIKE)), torch.tensor(list(_TEXT_LIKE.values()))
        if backbone.base_logits(embedded) is not None:  # it scores phrases
            likely = (index.map(partial(backbone.score, embedded=embedded), backbone.device) > least).any(dim=1).numpy()
        return likely
