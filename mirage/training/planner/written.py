"""Requests that were labelled one by one: model-written ones, and people's own questions.

    == COUNT_IMAGES count and _ not _         a section's kind, and its plan in the grammar's tokens
    how many [buses] with no [people]         [words] are to be found
    == YES_NO
    any {dogs} in the [truck] one?            {words} are asked about
    == MORE
    more <cats> or <dogs>?                    <words> are alternatives, or else what must be absent

Each _ of a plan takes the next phrase: those to be found, and then those asked about.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import xxhash

from mirage.formats.files import read_json, read_records, read_text
from mirage.query.config import Tag
from mirage.query.query import Kind
from mirage.query.words import split

WRITTEN = Path(__file__).with_name("written")
PLAIN, FOUND, ASKED, ALTERNATIVE = ".[{<"
_TAGS = {PLAIN: Tag.NONE, FOUND: Tag.FIND, ASKED: Tag.ASKED, ALTERNATIVE: Tag.OTHER}
_MARKED = re.compile(r"(\[.*?]|\{.*?}|<.*?>)")


class Span(NamedTuple):
    mark: str
    words: tuple[str, ...]


@dataclass(frozen=True)
class Written:
    kind: Kind
    steps: tuple[str, ...]
    spans: tuple[Span, ...]
    text: str

    @classmethod
    def parse(cls, line: str, kind: Kind, steps: Sequence[str] = ()) -> Written:
        parts = enumerate(_MARKED.split(line))
        spans = (
            Span(part[0], tuple(split(part[1:-1]))) if n % 2 else Span(PLAIN, tuple(split(part))) for n, part in parts
        )
        text = _MARKED.sub(lambda marked: marked[0][1:-1], line)
        return cls(kind, tuple(steps), tuple(span for span in spans if span.words), text)

    def phrases(self, mark: str) -> list[str]:
        return [" ".join(span.words) for span in self.spans if span.mark == mark]

    def slots(self) -> list[int]:
        """The numbers of the spans that fill the plan, in its order."""
        return self._marked(FOUND) + self._marked(ASKED)

    def tags(self) -> list[Tag]:
        """Of each span. What must be absent is no part of the subject, unless nothing else is looked for.

        Of several things that a plan asks about, the first is the one that is asked.
        """
        tags = [_TAGS[span.mark] for span in self.spans]
        found, asked = self._marked(FOUND), self._marked(ASKED) if self.steps else []
        absent = [slot for slot, negated in zip(found, _negated(self.steps), strict=False) if negated]
        for slot in (absent if len(absent) < len(found) else []) + asked[1:]:
            tags[slot] = Tag.OTHER
        for n, span in enumerate(self.spans[1:-1], start=1):
            if self.steps and span.words in (("and",), ("or",)) and tags[n - 1] is tags[n + 1] is Tag.FIND:
                tags[n] = Tag.JOIN
        return tags

    def _marked(self, mark: str) -> list[int]:
        return [n for n, span in enumerate(self.spans) if span.mark == mark]


def sections(file: Path) -> Iterator[tuple[list[str], str]]:
    """Each line, after the words of its section's heading."""
    heading: list[str] = []
    for line in read_text(file).splitlines():
        if line.startswith("== "):
            heading = line.split()[1:]
        elif line.strip() and heading:
            yield heading, line


def model_written() -> list[Written]:
    lines = (entry for name in ("finding.txt", "asking.txt", "logic.txt") for entry in sections(WRITTEN / name))
    return [Written.parse(line, Kind[kind], steps) for (kind, *steps), line in lines]


def peoples_questions(questions: Path, labels: Path) -> list[Written]:
    """Those of a JSON Lines file that ``labels`` covers. It holds no text: only a hash, and a mark for each word."""
    known = {line.split()[0]: (Kind[kind], line.split()[1]) for (kind,), line in sections(labels)}
    found = {}
    for text in (entry["question"] for entry in read_records(questions)):
        if (key := text_hash(text)) in known:
            kind, marks = known[key]
            runs = groupby(zip(marks, split(text), strict=True), key=lambda pair: pair[0])
            found[key] = Written(
                kind, (), tuple(Span(mark, tuple(word for _, word in run)) for mark, run in runs), text
            )
    return list(found.values())


def text_hash(text: str) -> str:
    return xxhash.xxh32_hexdigest(" ".join(split(text)).encode())


def peoples_captions(coco: Path) -> list[str]:
    captions = [one["caption"] for one in read_json(coco / "annotations" / "captions_train2017.json")["annotations"]]
    if (more := coco / "questions" / "more-captions-train2017.jsonl").exists():
        captions += [caption for entry in read_records(more) for caption in entry["captions"]]
    return captions


def _negated(steps: Sequence[str]) -> Iterator[bool]:
    """For each slot, whether it stands under a "not"."""
    operands: list[bool] = []  # those still to come, innermost last
    for step in steps:
        negated = operands.pop() if operands else False
        if step == "_":
            yield negated
        operands += {"not": [not negated], "and": [negated] * 2, "or": [negated] * 2}.get(step, [])
