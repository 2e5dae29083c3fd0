"""An index as one question sees it: each image's scores, and readers' replies about chosen images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image

from mirage.answering.counts import USUALLY_FITS, Counts
from mirage.answering.inference.logits import logit, sigmoid
from mirage.answering.inference.scan import Reranking
from mirage.answering.questioning import Questioner
from mirage.answering.reading import MAX_GUESSED_COUNT, Originals, Readers, Response, respond
from mirage.answering.request import Request
from mirage.answering.reranking import ReaderReranker
from mirage.errors import ContextOverflow, InputError
from mirage.index.view import Index
from mirage.media.unreadable import UnreadableImage
from mirage.plans.language import Any, Read, Shows
from mirage.plans.language import phrases as phrases_of
from mirage.readers.llama import LOOK_PROMPT, SEEN_PROMPT
from mirage.readers.reader import Truncated
from mirage.results.answer import Box, Match, name_of
from mirage.results.notes import Note, Noted
from mirage.retrieval.scoring import Scores
from mirage.retrieval.zoom import Crop, Zoom

_TAGGED = 10.0  # the logit of a phrase that is one of the file's keywords


class Reply(NamedTuple):
    response: Response
    rows: list[int]
    """The images that were read."""


@dataclass
class IndexCollection:
    """A scan's ``Collection``."""

    index: Index
    scores: Scores
    originals: Originals
    readers: Readers
    request: Request
    positions: np.ndarray
    """The number by which the caller knows each row."""
    relevance: np.ndarray | None = None
    """If the rows were picked by their text, logits that put them in order."""
    taken: np.ndarray | None = None
    """Each row's date, if some are not their files'."""
    notes: list[Noted] = field(default_factory=list)
    unreadable: dict[int, str] = field(default_factory=dict)
    """Why an original that was needed could not be opened."""
    scored: np.ndarray | None = None
    """After a scan that estimated some images, whether each was scored in full."""

    def __post_init__(self) -> None:
        config = self.readers.backbone.config
        self._zoom = Zoom(self.scores.judges, self.index, self._open_if_there, config.verdict.zoom, config.scan.zooms)
        self.questioner = Questioner(self.index, self._open, self.readers, self.request)
        self._fitting: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.index)

    def narrowed(self, rows: np.ndarray) -> IndexCollection:
        view = self.index.narrowed(rows)
        own = {"scores": Scores(self.scores.judges, view), "originals": Originals(view)}
        columns = {name: getattr(self, name) for name in ("positions", "relevance", "taken")}
        own |= {name: column[rows] for name, column in columns.items() if column is not None}
        return replace(self, index=view, scored=None, **own)  # type: ignore[arg-type]

    def rows_in(self, whole: IndexCollection) -> np.ndarray:
        """The row of each of these images in the collection that this was narrowed from."""
        return np.flatnonzero(np.isin(whole.index.entries, self.index.entries))

    def matches(
        self, rows: Sequence[int], scores: Sequence[float], boxes: Mapping[int, tuple[Box, str]] | None = None
    ) -> list[Match]:
        matches = self.index.matches(rows, scores, self.positions[list(rows)].tolist())
        outlines = ((boxes or {}).get(row, (None, None)) for row in rows)
        each = zip(matches, self.days[list(rows)].tolist(), outlines, strict=True)
        return [replace(match, taken=day, box=box, boxed=thing) for match, day, (box, thing) in each]

    def logits(self, phrases: Sequence[str], rows: Sequence[int] | None = None) -> np.ndarray:
        """With what crops have shown so far. A phrase with a number is counted."""
        if not any(phrase in self.request.query.counted for phrase in phrases):
            return self._seen(phrases, rows)
        logits = self._seen([*map(self._thing, phrases)], rows)
        return np.stack([self._so_many(*each, rows) for each in zip(phrases, logits.T, strict=True)], axis=1)

    def _seen(self, phrases: Sequence[str], rows: Sequence[int] | None) -> np.ndarray:
        logits = self._survey(phrases).copy() if rows is None else self.scores.logits(phrases, rows)
        for (row, phrase), revised in self._zoom.revised.items():
            if phrase in phrases and (rows is None or row in rows):
                logits[row if rows is None else rows.index(row), [one == phrase for one in phrases]] = revised
        for column, phrase in enumerate(phrases if self.request.query.tagged else ()):
            logits[:, column] = self._with_tags(phrase, logits[:, column], rows)
        return logits

    def _with_tags(self, phrase: str, logits: np.ndarray, rows: Sequence[int] | None) -> np.ndarray:
        is_all = any(one.is_all for one in self.request.query.tagged if one.words == phrase)
        return np.where(
            self._tagged(phrase)[slice(None) if rows is None else list(rows)], _TAGGED, -_TAGGED if is_all else logits
        )

    def _tagged(self, phrase: str) -> np.ndarray:
        """[rows]: whether its tags say that it shows this."""
        own = (one.entries[self.index.entries] for one in self.request.query.tagged if one.words == phrase)
        return next(own, np.zeros(len(self), bool))

    def _thing(self, phrase: str) -> str:
        return phrase if (counted := self.request.query.counted.get(phrase)) is None else counted.thing

    def _so_many(self, phrase: str, logits: np.ndarray, rows: Sequence[int] | None) -> np.ndarray:
        """From the logits that the thing is there, those that its number fits too."""
        if (counted := self.request.query.counted.get(phrase)) is None:
            return logits
        if phrase not in self._fitting:
            self.scores.in_full = True
            seen = self._seen([counted.thing], None)[:, 0]
            self._fitting[phrase], notes = self.counts(counted.thing).fitting(counted, seen)
            self.notes += notes
        return logit(sigmoid(logits) * self._fitting[phrase][slice(None) if rows is None else list(rows)])

    def counts(self, thing: str) -> Counts:
        return Counts(self.readers.backbone, self.index, self.questioner, thing)

    def rerank(self, rows: Sequence[int], phrase: str, logits: np.ndarray) -> np.ndarray:
        """By crops, which tell whether the thing is there, and not its number."""
        if (thing := self._thing(phrase)) != phrase:
            return self._so_many(phrase, self.rerank(rows, thing, self._seen([thing], rows)[:, 0]), rows)
        return self._with_tags(phrase, self._zoom.rerank(rows, phrase, logits), rows)

    def crop(self, row: int, phrase: str) -> Crop | None:
        """The one that was reranked, or else a new one."""
        judges = self.scores.judges
        if (row, phrase) in self._zoom.crops or (text := judges.subject(phrase)) is None:
            return self._zoom.crops.get((row, phrase))
        return Crop.around(judges.backbone, self.index.tokens(row), text, lambda: self._open_if_there(row))

    def _survey(self, phrases: Sequence[str]) -> np.ndarray:
        thorough = self.request.scans
        logits, scored = self.scores.survey(phrases, thorough=thorough)
        if scored is not None:
            if thorough:
                scored = np.any([scored, *map(self._tagged, phrases)], axis=0)
                self.scored = scored if self.scored is None else self.scored | scored
            self.notes.append(Note.SKETCHED(size=len(self)))
        return logits

    def base_logits(self, phrases: Sequence[str]) -> np.ndarray:
        things = [*map(self._thing, phrases)]
        return self.scores.base_logits(things) + np.log(USUALLY_FITS) * np.not_equal(things, phrases)

    def familiarity(self, phrase: str) -> float:
        return self.scores.judges.familiarity(self._thing(phrase))

    @cached_property
    def days(self) -> np.ndarray:
        """[rows] of datetime64"""
        return self.index.store.listing.dates[self.index.entries] if self.taken is None else self.taken

    def dates(self) -> list[datetime | None]:
        return self.days.tolist()

    def name(self, row: int) -> str:
        return name_of(self.matches([row], [0.0])[0])

    def videos(self) -> Sequence[np.ndarray]:
        return self.index.videos

    def reply(self, rows: Sequence[int], limit: int, prompt: str, read: Read, *, closely: bool = False) -> Reply | None:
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
                response = respond(reader, [images[row] for row in sorted(images)], prompt, read, request)
                break
            except ContextOverflow as error:
                if len(images) == 1:
                    raise InputError(f"The reader cannot hold the question and one image. {error}") from error
                images = dict(islice(images.items(), len(images) // 2))
        else:
            return None
        if len(images) < (kept := min(limit, sum(row not in self.unreadable for row in rows))):
            self.notes.append(Note.CONTEXT_FULL(read=len(images), kept=kept))
        if isinstance(response.value, Truncated):
            self.notes.append(Note.CUT(tokens=request.max_new_tokens))
            response = response._replace(value=str(response.value))
        if response.guessed:
            self.notes.append(Note.GUESSED_COUNT(most=MAX_GUESSED_COUNT))
        return Reply(response, list(images))

    def by_zoom(self, share: float = 1.0) -> list[Reranking]:
        """Reranking by crops of the originals, with a ``share`` of the question's budget, unless it has no weight."""
        return [Reranking(self, round(share * self._zoom.budget))] if self._zoom.blend.reader else []

    def by_pixels(self, budget: int, *, confirm: bool = False) -> list[Reranking]:
        """Reranking by a reader of the originals, unless calibration gave it no weight."""
        blend = self.readers.backbone.config.verdict.look
        reranker = ReaderReranker(self.readers.checker, self._open, LOOK_PROMPT, lambda _, *logits: blend(*logits))
        return [Reranking(reranker, budget, confirm)] if blend.reader and self._readers_can_tell else []

    def by_tokens(self, budget: int) -> list[Reranking]:
        """Reranking by Llama, from the stored tokens, unless it cannot read them, or has no weight."""
        backbone = self.readers.backbone
        verdict = backbone.config.verdict

        def blend(phrase: str, before: float, said: float) -> float:
            even = verdict.at_even_odds(before, float(self.base_logits([phrase])[0]))  # as it was fitted
            return before + (verdict.glance(even, said) - even) / verdict.score

        reranker = ReaderReranker(self.readers.compressed, self.index.tokens, SEEN_PROMPT, blend)
        has_a_say = backbone.llama_reads_tokens and verdict.glance.reader and self._readers_can_tell
        return [Reranking(reranker, budget)] if has_a_say else []

    def described_thing(self, plan: Any) -> str | None:
        """In "Is there a red bus?" of a lone image, the bus. None if the caller has chosen a reader to judge it."""
        is_ours = self.readers.vlm is None and self.request.reader == "auto"
        if len(self) == 1 and is_ours and type(plan.condition) is Shows and plan.where is None:
            return self.scores.judges.bare(plan.condition.phrase({}))
        return None

    @property
    def has_examples(self) -> bool:
        """Whether the caller has marked images for one of the plan's phrases."""
        return any(map(self.scores.judges.is_taught, phrases_of(self.request.query.plan)))

    @property
    def _readers_can_tell(self) -> bool:
        """Asked whether a thing is there, they know nothing of its number, the caller's examples, or tags."""
        return not (self.request.query.counted or self.request.query.tagged or self.has_examples)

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
