"""One written request as many: the same frame around other things and other people's descriptions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from random import Random

from mirage.query.function_words import ARTICLES, NOBODY
from mirage.query.query import Kind
from mirage.query.words import split
from mirage.training.planner.written import FOUND, PLAIN, Span, Written

_LONG = 3  # words, from which a phrase is a description


class Variations:
    def __init__(
        self, requests: Sequence[Written], captions: Sequence[str], sources: Mapping[str, Callable[[Random], str]]
    ) -> None:
        self._sources = sources
        self._captions = [words for caption in captions if len(words := tuple(split(caption.strip(". \n")))) > _LONG]
        self._phrases: dict[object, list[tuple[str, ...]]] = defaultdict(list)
        for request in requests:
            for span in request.spans:
                if span.mark != PLAIN and " ".join(span.words) not in NOBODY:
                    self._phrases[_sort(request, span)].append(span.words)

    def description(self, random: Random) -> Written:
        """With no frame at all, it asks for the photo."""
        words = random.choice(self._captions or self._phrases["description"])
        article = int(words[0] in ARTICLES)
        spans = Span(PLAIN, words[:article]), Span(FOUND, words[article:]), Span(PLAIN, (".",) * random.randrange(2))
        return Written(Kind.WHICH_IMAGES, ("list", "_"), spans, "")

    def vary(self, request: Written, random: Random) -> Written:
        spans: list[Span] = []
        for span in request.spans:
            if span.mark == PLAIN or " ".join(span.words) in NOBODY or random.random() < 0.3:
                spans.append(span)
                continue
            words = self._another(request, span, random)
            if len(words) > _LONG and words[0] in ARTICLES:
                if not spans or spans[-1].words[-1] not in ARTICLES:
                    spans.append(Span(PLAIN, words[:1]))
                words = words[1:]
            spans.append(Span(span.mark, words))
        return replace(request, spans=tuple(spans))

    def _another(self, request: Written, span: Span, random: Random) -> tuple[str, ...]:
        sort, alone = _sort(request, span), len(request.slots()) == 1 and request.kind is Kind.WHICH_IMAGES
        if alone and self._captions and random.random() < (0.6 if sort == "description" else 0.08):
            return random.choice(self._captions)
        if sort in ("noun", "nouns") and random.random() < 0.5:
            return tuple(self._sources[str(sort)](random).split())
        return random.choice(self._phrases[sort])


def _sort(request: Written, span: Span) -> object:
    """Phrases of one sort can stand in for each other."""
    if request.kind in (Kind.SUMMARY, Kind.CHOICE) or (len(span.words) >= _LONG and not request.steps):
        return request.kind, span.mark
    return "description" if len(span.words) >= _LONG else "nouns" if span.words[-1].endswith("s") else "noun"
