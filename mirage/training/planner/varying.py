"""One request as many: the same frame around other phrases, with clauses, dates and chatter added."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from mirage.query.config import COMPARING, NO_PLAN, Kind, Tag
from mirage.query.function_words import ARTICLES, NOBODY, PICTURES
from mirage.query.words import MAX_WORDS, split
from mirage.training.planner.labelling import Request, by_heading, tag_of
from mirage.training.planner.templates import FOUND, Span, Templates

_LONG = 3  # words, from which a phrase is a description
_PHRASES = (Tag.FIND, Tag.ASKED, Tag.OTHER)
_FORMATS = {Kind.YES_NO: "yes_no", Kind.EXISTS: "yes_no", Kind.COUNT: "number", Kind.COUNT_IMAGES: "number"}
_QUALIFIED = {Kind.EXISTS: 0.55, Kind.WHICH_IMAGES: 0.22, Kind.COUNT_IMAGES: 0.3, Kind.OPEN: 0.1, Kind.YES_NO: 0.08}
_QUALIFIED |= dict.fromkeys((*COMPARING, Kind.SUMMARY, Kind.COUNT), 0.12)
# A rule, where it goes, and its weight.
_ADDITIONS = {
    ("clause_after", "after"): 26,
    ("clause_before", "before"): 7,
    ("clause_opening", "opening"): 6,
    ("clause_closing", "closing"): 6,
    ("a_date", "after"): 16,
    ("a_date", "opening"): 3,
    ("dated_before", "before"): 2,
    ("only_videos", "end"): 4,
    ("aside_after", "end"): 12,
    ("aside_opening", "opening"): 8,
}


class Variations:
    def __init__(self, templates: Templates, captions: Sequence[str]) -> None:
        self._templates = templates
        self._captions = [words for caption in captions if len(words := tuple(split(caption.strip(". \n")))) > _LONG]
        self._phrases: dict[object, list[tuple[str, ...]]] = defaultdict(list)
        random = Random(0)
        for heading, line in templates.requests:
            request = by_heading(heading, templates.expand(line, random).spans)
            for span in filter(_varies, request.spans):
                self._phrases[_sort(request, span)].append(span.words)

    def description(self, random: Random) -> Request:
        """With no frame at all, it asks for the photo."""
        words = random.choice(self._captions or self._phrases["description"])
        article = int(words[0] in ARTICLES and len(words) > 1)
        spans = Span(None, words[:article]), Span(FOUND, words[article:]), Span(None, (".",) * random.randrange(2))
        return by_heading("WHICH_IMAGES list _", [span for span in spans if span.words])

    def reworded(self, request: Request, random: Random) -> Request:
        """With other phrases and names in the same roles."""
        spans: list[Span] = []
        for span in request.spans:
            words = self._another(request, span, random) if _varies(span) and random.random() < 0.6 else span.words
            if len(words) > _LONG and words[0] in ARTICLES and tag_of(span.role) in _PHRASES:
                if not spans or spans[-1].words[-1] not in ARTICLES:
                    spans.append(Span(None, words[:1]))
                words = words[1:]
            spans.append(Span(span.role, words))
        return replace(request, spans=tuple(spans))

    def qualified(self, request: Request, random: Random) -> Request:
        """Perhaps with a clause that narrows it down, or with one that only seems to."""
        spans = list(request.spans)
        things = [n for n, span in enumerate(spans) if tag_of(span.role) in (Tag.FIND, Tag.RECEIPT, Tag.VIDEO)]
        if random.random() >= _QUALIFIED.get(request.kind, 0):
            return request
        ((rule, place),) = random.choices(list(_ADDITIONS), list(_ADDITIONS.values()))
        added = self._templates.expand(rule, random).spans
        if place == "opening":
            spans = [*added, *[Span(None, (",",))] * (random.random() < 0.7), *spans]
        elif place == "closing":
            spans += [*[Span(None, (random.choice("?.,"),))] * spans[-1].words[-1].isalnum(), *added]
        elif place == "before" and things:
            spans[things[0] : things[0]] = added
        elif place == "after" and things and random.random() < 0.5:
            spans = _after(spans, things[-1], added)
        elif place != "before":
            *words, last = spans[-1].words
            mark = not last.isalnum() and spans[-1].role is None
            spans = [*spans[:-1], Span(None, (*words,)), *added, Span(None, (last,))] if mark else spans + added
        return replace(request, spans=tuple(span for span in spans if span.words))

    def chatty(self, request: Request, random: Random, often: float) -> Request:
        def chatter(rule: str, chance: float) -> list[Span]:
            fits = _FORMATS.get(request.kind, "any") if random.random() < 0.8 else "any"
            wanted = random.random() < chance * often
            return self._templates.expand(rule, random, {"format": f"format_{fits}"}).spans if wanted else []

        spans = (*chatter("before", 0.02), *chatter("before", 0.22), *request.spans, *chatter("after", 0.16))
        return replace(request, spans=spans) if sum(len(span.words) for span in spans) < MAX_WORDS - 10 else request

    def _another(self, request: Request, span: Span, random: Random) -> tuple[str, ...]:
        sort = _sort(request, span)
        alone = [kind for kind, _ in request.plan] == ["list", "<phrase>"] and tag_of(span.role) is Tag.FIND
        if alone and self._captions and random.random() < (0.35 if sort == "description" else 0.05):
            return random.choice(self._captions)
        if isinstance(sort, str) and sort != "description" and random.random() < 0.5:
            return self._templates.expand(sort, random).spans[0].words
        return random.choice(self._phrases[sort] or [span.words])


def _after(spans: list[Span], thing: int, added: list[Span]) -> list[Span]:
    """After the thing, or after "photos" in "dog photos"."""
    before, rest = spans[: thing + 1], spans[thing + 1 :]
    if rest and rest[0].role is None and rest[0].words[0] in PICTURES:
        before, rest = [*before, Span(None, rest[0].words[:1])], [Span(None, rest[0].words[1:]), *rest[1:]]
    return before + added + rest


def _varies(span: Span) -> bool:
    tag, words = tag_of(span.role), span.words
    is_a_name = tag is Tag.NAME and len(words) == 1 and not words[0].endswith("'s")
    return (tag in (*_PHRASES, Tag.PLACE, Tag.SAYS) or is_a_name) and " ".join(words) not in NOBODY


def _sort(request: Request, span: Span) -> object:
    """Phrases of one sort can stand in for each other. A sort that is text is also the name of a rule."""
    tag, long = tag_of(span.role), len(span.words) >= _LONG
    if tag not in _PHRASES:
        return {Tag.PLACE: "a_place", Tag.NAME: "a_name", Tag.SAYS: "an_issuer"}[tag]
    follows = request.kind is Kind.NARROW or any(one.role == "those" for one in request.spans)
    if request.kind in (Kind.SUMMARY, Kind.CHOICE) or follows or (long and request.plan[0][0] == NO_PLAN):
        return request.kind, tag, follows
    return "description" if long else "nouns" if span.words[-1].endswith("s") else "noun"
