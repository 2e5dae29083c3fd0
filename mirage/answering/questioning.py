"""Putting one typed question to many images, each by itself. Every reply is kept, so none is asked for twice."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from typing import Any

from PIL import Image

from mirage.answering.inference.cells import Cell
from mirage.answering.reading import YES_NO, Readers, generate, weigh
from mirage.answering.request import Request
from mirage.errors import ContextOverflow, InputError
from mirage.index.readings import Readings
from mirage.index.view import Index
from mirage.plans.language import Read
from mirage.query.numbers import stated_number
from mirage.readers.llama import BRIEF_HINT, NUMBER_HINT, YES_NO_HINT
from mirage.readers.reader import Reader, Truncated
from mirage.readers.replies import is_evasive, named_choice, short_answer
from mirage.results.answer import name_of
from mirage.results.notes import Note, Noted
from mirage.runtime.console import duration, progress, say

Said = list[float] | str
"""A probability for each choice, or else the reader's words."""

_FEW = 12
_USUAL_SECONDS = {True: 2.5, False: 0.3}  # for one image, by whether a CPU or a server reads it


class Questioner:
    def __init__(
        self, index: Index, show: Callable[[int], Image.Image | None], readers: Readers, request: Request
    ) -> None:
        """``show`` gives a row's original, or None if it cannot be opened."""
        self._index, self._show, self._readers, self._request = index, show, readers, request
        self._seconds, self._asked = 0.0, 0

    @cached_property
    def reads_tokens(self) -> bool:
        reader, readers = self._request.reader, self._readers
        if reader == "auto":
            return readers.backbone.llama_reads_tokens and not readers.can_read_pixels
        return readers.reads_tokens(self._request)

    @property
    def is_ours(self) -> bool:
        """Whether it is the model's own Llama, whose opinions have been weighed against the retriever's."""
        return self._readers.vlm is None or self.reads_tokens

    def seconds_for(self, images: int) -> float:
        """At the pace so far or, before any is read, at the usual one."""
        if self._asked:
            return images * self._seconds / self._asked
        return images * _USUAL_SECONDS[not self.is_ours or self._readers.backbone.device.type == "cpu"] / self._jobs

    @property
    def most_read(self) -> int:
        return self._request.k or self._readers.most_read

    @property
    def most_counted(self) -> int:
        """Where the counter stands in for the rest. Our own reader is not much better than it."""
        return self._request.k or (min(_FEW, self.most_read) if self.is_ours else self.most_read)

    @contextmanager
    def reading(self, replies: int, of: int = 0) -> Iterator[Callable[[], object]]:
        """Says at once how long so many ``replies`` will take, and all that they stand for. Then shows the progress."""
        if replies and max(replies, of) > _FEW:
            whole = f" That is a sample: all {of:,} would take {duration(self.seconds_for(of))}." * (of > replies)
            long = duration(self.seconds_for(replies))
            say(f"Reading {replies:,} images, which takes {long}.{whole} Ctrl-C stops it.")
        with progress("Reading", replies) as bar:
            yield bar.update

    def unread(self, rows: Sequence[int]) -> list[Noted]:
        """The note that names images which gave no value, if there are any."""
        names = [name_of(match) for match in self._index.matches(rows[:_FEW], [0.0] * len(rows[:_FEW]))]
        names += [f"{len(rows) - _FEW:,} more"] * (len(rows) > _FEW)
        return [Note.UNREAD_VALUES(images=len(rows), names=(*names,))] if rows else []

    def unasked(self, rows: Sequence[int], read: Read) -> list[int]:
        kept = self._readings.get(rows, self._key(read)) if rows else {}
        return [row for row in rows if row not in kept]

    def ask(self, rows: Sequence[int], read: Read, on_read: Callable[[], object]) -> dict[int, Cell | None]:
        """None for a reply that is not of the type. An image that cannot be opened is left out."""
        key = self._key(read)
        said = self._readings.get(rows, key)
        show = self._index.tokens if self.reads_tokens else self._show
        opened = ((row, image) for row in rows if row not in said and (image := show(row)) is not None)
        start = time.monotonic()
        for row, said[row] in _in_parallel(partial(self._hear, read), opened, self._jobs):
            if not isinstance(said[row], Truncated):  # more tokens may mend it
                self._readings.put(row, key, said[row])
            self._seconds, self._asked = self._seconds - start + (start := time.monotonic()), self._asked + 1
            on_read()
        return {row: typed(said[row], read) for row in rows if row in said}

    def _hear(self, read: Read, image: Any) -> Said:
        prompt, choices = self._prompt(read), _choices(read)
        try:
            probs = weigh(self._reader, [image], prompt, choices) if choices else None
            # The last of the numbers that are weighed also stands for all those above it.
            if probs is not None and not (read.reply == "number" and probs.argmax() == len(choices) - 1):
                return list(probs.tolist())
            words = generate(self._reader, [image], prompt, self._request.max_new_tokens)
        except ContextOverflow as error:
            raise InputError(f"The reader cannot hold the question and one image. {error}") from error
        return f"{words} [cut]" if isinstance(words, Truncated) and read.reply == "text" else words

    def _prompt(self, read: Read) -> str:
        hint = {"yes/no": YES_NO_HINT, "number": NUMBER_HINT}.get(read.reply)
        if hint is None and read.reply != "text" and not self.reads_tokens:
            hint = (
                f"Answer with one of: {', '.join(read.choices)}." if read.choices and not self.is_ours else BRIEF_HINT
            )
        return f"{read.question}\n{hint}" if hint else read.question

    def _key(self, read: Read) -> str:
        return json.dumps([self._prompt(read), _choices(read), self._request.max_new_tokens * (read.reply == "text")])

    @property
    def _reader(self) -> Reader[Any]:
        return self._readers.compressed if self.reads_tokens else self._readers.pixels

    @property
    def _jobs(self) -> int:
        return int(getattr(self._reader, "jobs", 1))

    @cached_property
    def _readings(self) -> Readings:
        return Readings(self._index, self._readers.identity(self._reader))


def typed(said: Said, read: Read) -> Cell | None:
    choices = _choices(read)
    if not isinstance(said, str):
        return Cell.likeliest({_value(choice, read): prob for choice, prob in zip(choices, said, strict=True)})
    value: Any
    if read.reply == "text":
        value = str(said) or None
    elif is_evasive(said) or (isinstance(said, Truncated) and read.reply != "yes/no"):
        value = None
    elif read.reply == "number":
        value = stated_number(said)
    elif choices:
        value = (choice := named_choice(said, choices)) and _value(choice, read)
    else:
        value = short_answer(said, read.question, read.reply)
    return None if value is None else Cell(value)


def _choices(read: Read) -> Sequence[str]:
    return YES_NO if read.reply == "yes/no" else read.choices


def _value(choice: str, read: Read) -> bool | int | str:
    return choice == "yes" if read.reply == "yes/no" else int(choice) if read.reply == "number" else choice


def _in_parallel(
    work: Callable[[Any], Said], items: Iterable[tuple[int, Any]], jobs: int
) -> Iterator[tuple[int, Said]]:
    """As they finish. Only ``jobs`` items are held at a time, and a failure loses none of the others' replies."""
    if jobs == 1:
        yield from ((row, work(item)) for row, item in items)
        return
    pool, waiting = ThreadPoolExecutor(jobs), iter(items)
    running: dict[Future[Said], int] = {}
    failure = None
    try:
        while True:
            if failure is None:
                running |= {pool.submit(work, item): row for row, item in islice(waiting, jobs - len(running))}
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                row, failure = running.pop(future), failure or future.exception()
                if future.exception() is None:
                    yield row, future.result()
    finally:
        pool.shutdown(wait=False)  # Ctrl-C need not wait for a slow server
    if failure is not None:
        raise failure
