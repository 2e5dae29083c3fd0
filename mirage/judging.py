"""A model's opinions of the single images of an index: the retriever's scores, a glance by Llama, a look in detail."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mirage import reading
from mirage.index.view import Index
from mirage.ranking import score_all
from mirage.request import Request
from mirage.scan.judge import Judge
from mirage.verdict import chance

if TYPE_CHECKING:
    from mirage.model import MirageModel


class IndexJudge(Judge):
    """Serves one question. Llama is loaded only if an opinion needs it."""

    def __init__(self, model: MirageModel, index: Index, request: Request, by_input_position: bool = False) -> None:
        self._model, self._index, self._request = model, index, request
        self._by_input_position = by_input_position
        self.unreadable: dict[int, str] = {}
        self.notes: list[str] = []

    def __len__(self) -> int:
        return len(self._index)

    def shows(self, phrases: Sequence[str], rows: Sequence[int] | None = None) -> np.ndarray:
        model, queries = self._model, self._model._queries(phrases)
        index = self._index if rows is None else self._index.subset(rows)
        return score_all(index, lambda tokens: model._score(tokens, queries), model._device).numpy()

    def base_rates(self, phrases: Sequence[str]) -> np.ndarray:
        return chance(self.base_logits(phrases))

    def base_logits(self, phrases: Sequence[str]) -> np.ndarray:
        return self._model.retriever.base_rate(self._model._queries(phrases)).cpu().numpy()

    def look(self, row: int, phrase: str) -> float | None:
        if not self._request.second_look or (opinion := self.opinion(row, phrase, compressed=False)) is None:
            return None
        return self._model.config.verdict.look(float(self.shows([phrase], [row])[0, 0]), opinion)

    def opinion(self, row: int, phrase: str, *, compressed: bool) -> float | None:
        """A reader's own logit that one image shows ``phrase``. None if its original is needed and cannot be opened."""
        if (image := self.views(compressed=compressed).show(row)) is None:
            return None
        reader = self._model._load_reader()
        question = (reading.SEEN_PROMPT if compressed else reading.LOOK_PROMPT).format(phrase)
        with reader.reading(compressed=compressed):
            yes, no = reader.choose(reader.prompt.turn([image], question), ["yes", "no"])
        return float(yes - no)

    def read(self, row: int, question: str) -> str | None:
        request, reader = self._request, self._model._load_reader()
        compressed = self._model._reads_compressed(request)
        room = reading.room_for_images(reader, question, request.max_new_tokens, 0)
        shown = reading.fit(self.views(compressed=compressed), [row], 1, room, self._model.config.detail_tiles)
        if not shown:
            return None
        pieces = reader.prompt.turn([shown[row]], question)
        with reader.reading(compressed=compressed):
            if request.choices:
                return reading.choose(reader, pieces, request.choices)[0]
            return reading.write(reader, pieces, request.max_new_tokens, self.notes)

    def dates(self) -> list[datetime | None]:
        return [datetime.fromisoformat(entry.taken) if entry.taken else None for entry in self._index._entries]

    def name(self, row: int) -> str:
        if (path := self._index._path(row)) is not None:
            return path.name
        return super().name(self._index._entries[row].position if self._by_input_position else row)

    def views(self, *, compressed: bool) -> reading.Views:
        if compressed:
            return reading.CompressedViews(self._index, self._model._load_reader(), self._model.projector)
        return self._detail_views

    @cached_property
    def _detail_views(self) -> reading.DetailViews:
        model = self._model
        return reading.DetailViews(self._index, model._load_reader(), model._detail_tower(), self.unreadable)
