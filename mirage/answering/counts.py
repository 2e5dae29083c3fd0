"""How many of a thing each image shows: at once by the counter, from the tokens, and more closely by a reader."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

import numpy as np
import torch

from mirage.answering.inference.cells import Cell
from mirage.answering.inference.logits import logit, softmax
from mirage.answering.questioning import Questioner
from mirage.backbones.backbone import Backbone
from mirage.index.view import Index
from mirage.plans.language import Counted, Read
from mirage.results.notes import Note, Noted
from mirage.retrieval.scoring import ranked

# A reader weighs these, and says any larger number in words. Without the teens, a reply of "12" would pass for 1.
WEIGHED = (*range(31), 40, 50)
_OFF_BY_ONE = 0.1  # each way, for a reader that gives no probabilities. This is assumed, and not measured
_POSSIBLE, _WORTH_READING = (
    -5.0,
    -1.0,
)  # the thing's logit, from which an image is counted; and is worth a reader's time
_SETTLED = 0.1  # the counter alone decides whether a number is wanted, if it is this near to sure
USUALLY_FITS = 0.35  # the share of a thing's images, sight unseen, in which its number is a wanted one
_LEAST = 1e-4  # or a scan would take the phrase for one that scores low everywhere, and make up for that
_CROWD = 1e-3
_SURE = 10.0  # the logit of what such a reader says


class Counts:
    def __init__(self, backbone: Backbone, index: Index, questioner: Questioner, thing: str) -> None:
        self._backbone, self._index, self._questioner, self._thing = backbone, index, questioner, thing
        self.question = Read(f"How many {thing} are there?", "number", tuple(map(str, WEIGHED)))
        self.seen: dict[int, float] = {}
        """For each image that has been read, the reader's logit that it shows any."""

    @property
    def has_counter(self) -> bool:
        return self._backbone.config.counter

    @property
    def wants_a_reader(self) -> bool:
        """On the tokens, Llama can add nothing to the counter."""
        return not (self.has_counter and self._questioner.reads_tokens)

    @torch.no_grad()
    def rough(self, rows: Sequence[int]) -> np.ndarray:
        """[rows, numbers from 1]: the counter's probabilities, given that there is one."""
        backbone, (text,) = self._backbone, self._backbone.embed([self._thing])
        logs = self._index.rows(rows).map(lambda tokens: backbone.count(tokens, text), backbone.device)
        return softmax(logs.double().numpy())

    def cells(
        self, rows: Sequence[int], to_read: Collection[int], on_read: Callable[[], object] = lambda: None
    ) -> dict[int, Cell]:
        """Given that there is one. An image is left out if its reply is no number, or if nothing can count it."""
        rough = dict(zip(rows, self.rough(rows), strict=True)) if self.has_counter and rows else {}
        to_read = [row for row in rows if row in to_read] if self.wants_a_reader else []
        said = self._questioner.ask(to_read, self.question, on_read) if to_read else {}
        cells = {row: _cell(probs) for row, probs in rough.items() if row not in said}
        for row, cell in said.items():
            if cell is not None and type(cell.value) is int and cell.value >= 0:
                self.seen[row] = -float(logit(cell.probs[0])) if cell.probs else _SURE if cell.value else -_SURE
                cells[row] = self._blended(cell, rough.get(row))
        return {row: cells[row] for row in rows if row in cells}

    def fitting(self, counted: Counted, seen: np.ndarray) -> tuple[np.ndarray, list[Noted]]:
        """[rows]: the probability that the number is a wanted one, given the thing, whose logit is ``seen``.

        A reader settles those that the counter leaves in doubt.
        """
        questioner, fits = self._questioner, np.full(len(seen), USUALLY_FITS)

        def note(cells: dict[int, Cell]) -> None:
            for row, cell in cells.items():
                fits[row] = sum(prob for number, prob in cell.outcomes.items() if counted.allows(number))

        rows = ranked(seen, int((seen > _POSSIBLE).sum()))
        fits[rows] = 0
        note(self.cells(rows, ()))
        doubtful = [row for row in rows if seen[row] > _WORTH_READING] * self.wants_a_reader
        if self.has_counter:
            doubtful = [row for row in doubtful if not questioner.is_ours or _SETTLED < fits[row] < 1 - _SETTLED]
            doubtful.sort(key=lambda row: -fits[row])
        closely = doubtful[: questioner.most_counted if self.has_counter else questioner.most_read]
        with questioner.reading(len(questioner.unasked(closely, self.question))) as on_read:
            fits[closely] = 0
            note(cells := self.cells(closely, closely, on_read))
        fits[[row for row, said in self.seen.items() if said < 0 and not questioner.is_ours]] = 0
        notes = questioner.unread([row for row in closely if row not in cells])
        if rest := len(doubtful) - len(closely):
            left = Note.COUNTER_ALONE if self.has_counter else Note.UNCOUNTED
            notes.append(left(rest=rest, images=len(doubtful), seconds=questioner.seconds_for(rest)))
        return fits.clip(_LEAST), [*notes, Note.ROUGH_COUNTS()]

    def _blended(self, said: Cell, rough: np.ndarray | None) -> Cell:
        if said.probs is None:
            number = max(said.value, 1)
            near = {one: _OFF_BY_ONE for one in (number - 1, number + 1) if one}
            return Cell(number, {**near, number: 1 - sum(near.values())}, assumed=True)
        logs = np.log(np.array([said.probs.get(number, 0) for number in range(1, WEIGHED[-1] + 1)]).clip(1e-6))
        if rough is None or not self._questioner.is_ours:
            return _cell(softmax(logs))
        # The counter has seen few crowds, and so cannot rule one out.
        blend, own = self._backbone.config.verdict.count, np.pad(rough, (0, len(logs) - len(rough))).clip(_CROWD)
        return _cell(softmax(blend.before * np.log(own) + blend.reader * logs))


def _cell(probs: np.ndarray) -> Cell:
    """The median, which is nearer the truth than the likeliest number is."""
    return Cell(1 + int(np.searchsorted(probs.cumsum(), 0.5)), dict(enumerate(probs.tolist(), start=1)))
