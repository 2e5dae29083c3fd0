"""Reading one typed value from each of some images: from its file, its text, its tokens or a reader."""

from __future__ import annotations

import calendar
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, reduce

import numpy as np

from mirage.answering.collection import IndexCollection, Reply
from mirage.answering.executor.facts import fact_of
from mirage.answering.inference.cells import Cell
from mirage.answering.inference.logits import SURE, logit, sigmoid, softmax
from mirage.answering.reading import Response
from mirage.answering.receipts import receipts_in
from mirage.plans import language as lang
from mirage.plans.editing import subjects
from mirage.query.phrases import COLOURS, SHADES
from mirage.readers.grounding import page_prompt, unsupported
from mirage.results.notes import Note, Noted
from mirage.results.values import Scalar

NAMED_COLOURS = (*COLOURS, *SHADES)


class Values:
    """``where`` names the thing that a number or a property is of."""

    def __init__(
        self, collection: IndexCollection, value: lang.Value, where: lang.Condition | None, *, numeric: bool = False
    ) -> None:
        """If ``numeric``, a reader is asked for a number, as for values that are to be added or put in order."""
        if numeric and isinstance(value, lang.Read | lang.Property) and not getattr(value, "is_colour", False):
            value = replace(value, reply="number")
        self._collection, self._value, self._questioner = collection, value, collection.questioner
        own = value.thing if isinstance(value, lang.Number) else None
        self.things = [own] if own else subjects(where) or ["things"]
        self._counts = [collection.counts(thing) for thing in self.things] if isinstance(value, lang.Number) else []
        self._found = not own or own in lang.sought(where)  # whether its images were picked for showing the thing

    @property
    def has_counter(self) -> bool:
        """Whether every image can have a value, read or not."""
        return bool(self._counts) and self._counts[0].has_counter

    @property
    def takes_time(self) -> bool:
        return self._counts[0].wants_a_reader if self._counts else isinstance(self._value, lang.Read | lang.Property)

    def unasked(self, rows: Sequence[int]) -> list[int]:
        """Each row, once for every question that a reader has yet to answer about it."""
        if not self.takes_time:
            return []
        if self._counts:
            pairs = zip(self._shown(rows), self._counts, strict=True)
            return [row for own, counts in pairs for row in self._questioner.unasked(own, counts.question)]
        return self._questioner.unasked(rows, self._question)

    def read(
        self, rows: Sequence[int], closely: Collection[int] | None = None, on_read: Callable[[], object] = lambda: None
    ) -> dict[int, Cell]:
        """Those that have a value. A reader is asked only of those in ``closely``, if that is given."""
        closely = set(rows if closely is None else closely)
        if self._counts:
            return self._numbers(rows, closely, on_read)
        if not self.takes_time:
            return {row: Cell(fact) for row in rows if (fact := self._fact(row)) is not None}
        said = self._questioner.ask([row for row in rows if row in closely], self._question, on_read)
        cells = {row: cell for row, cell in said.items() if cell is not None}
        return self._colours(cells) if self._question.choices == NAMED_COLOURS and cells else cells

    def among(self, row: int, words: tuple[str, ...]) -> Cell | None:
        """Read again, as one of these. None unless the value is a word of the reader's own."""
        if self._counts or not self.takes_time or self._question.choices or self._question.reply != "word":
            return None
        return self._questioner.ask([row], replace(self._question, choices=words), lambda: None).get(row)

    def one(self, row: int) -> Cell | None:
        """Of an image that was picked out. A count is 0 where the thing turns out not to be."""
        cell = self.read([row]).get(row)
        if cell is None or not self._counts or (self._found and self._questioner.is_ours):
            return cell
        seen = self._seen(row)
        return cell if (self._own_logits[row] if seen is None else seen) >= 0 else Cell(0)

    def or_none(self, row: int, count: Cell, there: float) -> Cell:
        """A count that may turn out to be of nothing. ``there`` is the probability of the thing before it was read."""
        there *= float(sigmoid(self._own_logits[row]))
        if (seen := self._seen(row)) is not None:
            blend = self._collection.readers.backbone.config.verdict.none
            # A caller's reader was chosen as the better judge.
            there = float(sigmoid(blend(float(logit(there)), seen) if self._questioner.is_ours else seen))
        probs = {None: 1 - there} | {number: there * prob for number, prob in count.outcomes.items()}
        return Cell(count.value if there > 0.5 else None, probs, count.assumed)

    def _seen(self, row: int) -> float | None:
        """If a reader has counted the image, its logit that the count is not 0."""
        return max((counts.seen[row] for counts in self._counts if row in counts.seen), default=None)

    @cached_property
    def _own_logits(self) -> np.ndarray:
        """[rows]: that the thing is there, given that the image fits ``where``."""
        return np.full(len(self._collection), SURE) if self._found else self._collection.logits(self.things)[:, 0]

    @property
    def _question(self) -> lang.Read:
        if isinstance(value := self._value, lang.Read):
            return value
        assert isinstance(value, lang.Property)
        thing, name = " or ".join(self.things), "color" if value.is_colour else value.name
        # In this order it also reads well as "the child holding" or "the statue made of".
        return lang.Read(f"What is the {thing} {name}?", value.reply, NAMED_COLOURS * value.is_colour)

    def _fact(self, row: int) -> Scalar | None:
        collection, value = self._collection, self._value
        if isinstance(value, lang.Date):
            return (taken := collection.days[row].item()) and _period(taken, value.by)
        if isinstance(value, lang.Location | lang.Fact):
            return fact_of(collection.index, row, value)
        return receipts_in(collection.index)[row].total

    def _shown(self, rows: Sequence[int]) -> list[list[int]]:
        """For each of several things, the rows in which it is to be counted."""
        if len(self.things) == 1 or not rows:
            return [list(rows)] * len(self.things)
        logits = self._collection.logits(self.things, list(rows))  # [rows, things]
        shown = (logits > 0) | (logits == logits.max(axis=1, keepdims=True))
        return [np.array(rows)[own].tolist() for own in shown.T]

    def _numbers(self, rows: Sequence[int], closely: Collection[int], on_read: Callable[[], object]) -> dict[int, Cell]:
        parts: dict[int, list[Cell | None]] = defaultdict(list)
        for own, counts in zip(self._shown(rows), self._counts, strict=True):
            cells = counts.cells(own, closely, on_read)
            for row in own:
                parts[row].append(cells.get(row))
        return {row: reduce(_added, filter(None, parts[row])) for row in rows if all(parts[row])}

    def _colours(self, said: dict[int, Cell]) -> dict[int, Cell]:
        """A shade counts as its colour. Our own reader is weighed with the retriever, which knows colours too."""
        if any(cell.probs is None for cell in said.values()):
            return {row: Cell(SHADES.get(cell.value, cell.value)) for row, cell in said.items()}
        belongs = np.array([[SHADES.get(name, name) == colour for colour in COLOURS] for name in NAMED_COLOURS])
        logs = np.log((np.array([list(cell.outcomes.values()) for cell in said.values()]) @ belongs).clip(1e-6))
        blend = self._collection.readers.backbone.config.verdict.colour
        if (
            self._questioner.is_ours
            and blend.before
            and isinstance(self._value, lang.Property)
            and len(self.things) == 1
        ):
            scores = self._collection.scores.logits([f"{colour} {self.things[0]}" for colour in COLOURS], list(said))
            logs = blend.before * scores + blend.reader * logs
        probs = softmax(logs).tolist()
        return {row: Cell.likeliest(dict(zip(COLOURS, own, strict=True))) for row, own in zip(said, probs, strict=True)}


def value_in(collection: IndexCollection, row: int, value: lang.Node, where: lang.Condition | None) -> Scalar | None:
    """None if it cannot be read."""
    cell = Values(collection, value, where).one(row) if isinstance(value, lang.Value) else None
    return None if cell is None else cell.value


def ask(collection: IndexCollection, row: int, read: lang.Read) -> Reply | None:
    """In the reader's own words. None if the original cannot be opened."""
    return collection.reply([row], 1, collection.readers.prompt(collection.request, read), read)


def ask_of_page(collection: IndexCollection, row: int, read: lang.Read) -> tuple[Response | None, Noted | None]:
    """The reader gets the page's text too. The note says what its reply held that the text does not."""
    request, text, about = collection.request, collection.index.text(row), collection.request.query.about
    prompt = page_prompt(read.question, text, about.terms if about else (), request.choices)
    # An amount such as "6.8 million" would be spoilt by taking its first number.
    as_printed = lang.Read(read.question, "word") if read.reply == "number" else read
    if (reply := collection.reply([row], 1, prompt, as_printed, closely=True)) is None:
        return None, None
    said = reply.response.value
    missing = isinstance(said, str) and not request.choices and unsupported(said, text, read.question, read.reply)
    return reply.response, Note.UNSUPPORTED(words=missing) if missing else None


def _added(one: Cell, other: Cell) -> Cell:
    probs: dict[int, float] = defaultdict(float)
    for number, prob in one.outcomes.items():
        for more, its in other.outcomes.items():
            probs[number + more] += prob * its
    return Cell(one.value + other.value, dict(probs), one.assumed or other.assumed)


def _period(taken: datetime, by: str) -> Scalar:
    year, week, _ = taken.isocalendar()
    periods: dict[str, Scalar] = {"day": taken.date(), "year": taken.year, "week": f"{year}-W{week:02}"}
    return (periods | {"month": f"{taken:%Y-%m}", "weekday": calendar.day_name[taken.weekday()]})[by]
