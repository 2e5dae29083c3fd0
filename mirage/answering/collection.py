"""An index as one question sees it: each image's scores, and readers' replies about chosen images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image

from mirage.answering.executor.execute import Reranking
from mirage.answering.reading import MAX_GUESSED_COUNT, Guessed, Originals, Readers, respond
from mirage.answering.request import Request
from mirage.answering.reranking import ReaderReranker
from mirage.errors import ContextOverflow, InputError
from mirage.index.view import Index
from mirage.media.unreadable import UnreadableImage
from mirage.query.query import Kind
from mirage.readers.llama import LOOK_PROMPT, SEEN_PROMPT
from mirage.readers.reader import Truncated
from mirage.results.answer import Match, place_of
from mirage.retrieval.scoring import Scores
from mirage.retrieval.zoom import Zoom
from mirage.runtime.console import plural


class Reply(NamedTuple):
    text: str
    probability: float | None
    rows: list[int]
    """The images that were read."""


@dataclass
class IndexCollection:
    """The executor's ``Collection``."""

    index: Index
    scores: Scores
    originals: Originals
    readers: Readers
    request: Request
    positions: np.ndarray
    """The number by which the caller knows each row."""
    notes: list[str] = field(default_factory=list)
    unreadable: dict[int, str] = field(default_factory=dict)
    """Why an original that was needed could not be opened."""
    scored: np.ndarray | None = None
    """After a scan that estimated some images, whether each was scored in full."""

    def __post_init__(self) -> None:
        backbone = self.readers.backbone
        config = backbone.config
        self._zoom = Zoom(backbone, self.index, self._open_if_there, config.verdict.zoom, config.scan.zooms)

    def __len__(self) -> int:
        return len(self.index)

    def narrowed(self, rows: np.ndarray) -> IndexCollection:
        view = self.index.narrowed(rows)
        scores = Scores(self.readers.backbone, view)
        return IndexCollection(view, scores, Originals(view), self.readers, self.request, self.positions[rows])

    def matches(self, rows: Sequence[int], scores: Sequence[float]) -> list[Match]:
        return self.index.matches(rows, scores, self.positions[list(rows)].tolist())

    def logits(self, phrases: Sequence[str], rows: Sequence[int] | None = None) -> np.ndarray:
        """With what crops have shown so far."""
        logits = self._survey(phrases).copy() if rows is None else self.scores.logits(phrases, rows)
        for (row, phrase), logit in self._zoom.revised.items():
            if phrase in phrases and (rows is None or row in rows):
                logits[row if rows is None else rows.index(row), phrases.index(phrase)] = logit
        return logits

    def _survey(self, phrases: Sequence[str]) -> np.ndarray:
        thorough = self.request.scan_plan is not None or self.request.is_overview
        logits, scored = self.scores.survey(phrases, thorough=thorough)
        if scored is not None:
            if thorough:
                self.scored = scored if self.scored is None else self.scored | scored
            self.notes.append(
                f"Of {len(self):,} images, the likeliest and a sample were scored in full, and only those are cited. "
                "The rest were estimated from their sketches."
            )
        return logits

    def base_logits(self, phrases: Sequence[str]) -> np.ndarray:
        return self.scores.base_logits(phrases)

    def dates(self) -> list[datetime | None]:
        return self.index.dates()

    def name(self, row: int) -> str:
        (match,) = self.matches([row], [0.0])
        return f"Image {match.position + 1}" if match.path is None else match.path.name + place_of(match)

    def when(self, row: int) -> str | None:
        """The day, and for a frame its time in the video."""
        (match,) = self.matches([row], [0.0])
        day = None if match.taken is None else match.taken.date().isoformat()
        return day if match.time is None else self.name(row) + (f", filmed on {day}" if day else "")

    def videos(self) -> Sequence[np.ndarray]:
        return self.index.videos

    def read(self, row: int, question: str) -> str | None:
        reply = self.reply([row], 1, question, Kind.OPEN)
        return None if reply is None else reply.text

    def reply(self, rows: Sequence[int], limit: int, prompt: str, kind: Kind, *, closely: bool = False) -> Reply | None:
        """From the first ``limit`` of ``rows`` that can be opened, or as many as fit. None if there are none.

        ``closely`` is for a page, whose print only the pixels can show.
        """
        request, readers = self.request, self.readers
        compressed = readers.reads_tokens(request) and not (closely and readers.can_read_pixels)
        reader, show = (readers.compressed, self.index.tokens) if compressed else (readers.pixels, self._open)
        opened = ((row, image) for row in rows if (image := show(row)) is not None)
        images = dict(islice(opened, min(limit, reader.capacity(prompt, request.max_new_tokens))))
        while images:
            try:  # in the input's order, which may carry meaning, as frames do
                text, probability = respond(reader, [images[row] for row in sorted(images)], prompt, kind, request)
                break
            except ContextOverflow as error:
                if len(images) == 1:
                    raise InputError(f"The reader cannot hold the question and one image. {error}") from error
                images = dict(islice(images.items(), len(images) // 2))
        else:
            return None
        if len(images) < (kept := min(limit, sum(row not in self.unreadable for row in rows))):
            self.notes.append(
                f"Only {len(images):,} of {plural(kept, 'kept image')} fit in the reader's context. "
                "The best matches were read."
            )
        if isinstance(text, Truncated):
            self.notes.append(f"The reply was cut at max_new_tokens={request.max_new_tokens}.")
        if isinstance(text, Guessed):
            self.notes.append(f"The reader gave no number. This is its likeliest from 0 to {MAX_GUESSED_COUNT}.")
        return Reply(str(text), probability, list(images))

    def by_zoom(self, share: float = 1.0) -> list[Reranking]:
        """Reranking by crops of the originals, with a ``share`` of the question's budget, unless it has no weight."""
        return [Reranking(self._zoom, round(share * self._zoom.budget))] if self._zoom.blend.reader else []

    def by_pixels(self, budget: int, *, confirm: bool = False) -> list[Reranking]:
        """Reranking by a reader of the originals, unless calibration gave it no weight."""
        blend = self.readers.backbone.config.verdict.look
        reranker = ReaderReranker(self.readers.checker, self._open, LOOK_PROMPT, lambda _, *logits: blend(*logits))
        return [Reranking(reranker, budget, confirm)] if blend.reader else []

    def by_tokens(self, budget: int) -> list[Reranking]:
        """Reranking by Llama, from the stored tokens, unless it cannot read them, or has no weight."""
        backbone = self.readers.backbone
        verdict = backbone.config.verdict

        def blend(phrase: str, logit: float, said: float) -> float:
            even = verdict.at_even_odds(logit, float(self.base_logits([phrase])[0]))  # as it was fitted
            return logit + (verdict.glance(even, said) - even) / verdict.score

        reranker = ReaderReranker(self.readers.compressed, self.index.tokens, SEEN_PROMPT, blend)
        return [Reranking(reranker, budget)] if backbone.llama_reads_tokens and verdict.glance.reader else []

    def can_open(self, row: int) -> bool:
        return self._open_if_there(row) is not None

    def _open_if_there(self, row: int) -> Image.Image | None:
        """For work that can do without it, and so leaves no note."""
        try:
            return self.originals.open(row)
        except UnreadableImage:
            return None

    def _open(self, row: int) -> Image.Image | None:
        try:
            return self.originals.open(row)
        except UnreadableImage as error:
            self.unreadable[row] = str(error)
            return None
