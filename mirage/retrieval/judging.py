"""The one probability that an image shows a phrase: the retriever's, as the backbone and any examples revise it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import torch

from mirage.backbones.backbone import EVERYDAY, LABELLED, Backbone, Judge, Probe, Subject
from mirage.plans.phrases import Part, Phrase
from mirage.retrieval.lessons import Lesson, Marked

_NAME_BASE = -4.0  # a logit
_TAUGHT = 1.2  # the familiarity of a phrase that has examples


class Judges:
    """``read`` takes a phrase apart. Without it, they give the retriever's own logits, as calibration needs."""

    def __init__(
        self,
        backbone: Backbone,
        read: Callable[[str], Phrase] = Phrase,
        examples: Mapping[str, Marked] | None = None,
    ) -> None:
        read = cache(read)
        self.backbone, self._read = backbone, cache(lambda text: _unless_a_noun(read(text), backbone))
        self._parts = lambda text: read(text).parts if backbone.config.rivals else ()
        self._judge: Callable[[str], Judge | None] = cache(lambda text: backbone.judge(self._read(text)))
        self._lessons: dict[str, Lesson] = {}
        for phrase, given in (examples or {}).items():
            marked = Marked(*(one.to(backbone.device) for one in given))
            by_words, familiarity = partial(self._by_words, phrase=phrase), self._familiarity_of_words(phrase)
            self._lessons[phrase] = Lesson(marked, by_words, familiarity, proper=not phrase.islower())

    def embed(self, phrases: Sequence[str]) -> Sequence[torch.Tensor]:
        """The things that they name are embedded in the same pass, and remembered until they are judged."""
        things = [part.thing for phrase in phrases for part in self._parts(phrase) if part.thing != phrase]
        return self.backbone.embed([*phrases, *things])[: len(phrases)]

    def scorer(self, phrases: Sequence[str]) -> Callable[[torch.Tensor], torch.Tensor]:
        """From stored tokens to logits, [images, phrases]."""
        embedded = self.embed(phrases)
        if all(map(self.is_plain, phrases)):
            return lambda tokens: self.backbone.score(tokens, embedded)

        def score(tokens: torch.Tensor) -> torch.Tensor:
            columns = zip(phrases, self.backbone.score(tokens, embedded).unbind(dim=1), strict=True)
            return torch.stack([self.revised(tokens, phrase, logits) for phrase, logits in columns], dim=1)

        return score

    def revised(self, tokens: torch.Tensor, phrase: str, logits: torch.Tensor) -> torch.Tensor:
        """[images], from the retriever's ``logits``."""
        read, logits = self._read(phrase), self._by_words(tokens, phrase, logits)
        if not read.taught:
            return logits
        if len(read.taught) == 1 and not read.rest:
            return self._lessons[read.taught[0]](tokens, logits)
        bounds = [self._lessons[one](tokens, self._by_words(tokens, one)) for one in read.taught]
        if read.rest:  # "Biscuit on the sofa" needs Biscuit, and a sofa
            bounds.append(self._by_words(tokens, read.rest) if self.is_a_name(phrase) else logits)
        return torch.stack(bounds).amin(dim=0)

    def is_plain(self, phrase: str) -> bool:
        """Whether its judgement is the retriever's logit."""
        judge = self._judge(phrase)
        return not self.is_taught(phrase) and (judge is None or not judge.changes_logits)

    def is_taught(self, phrase: str) -> bool:
        return bool(self._read(phrase).taught)

    def bare(self, phrase: str) -> str | None:
        """Of one thing with attributes, the thing alone."""
        parts = self._read(phrase).parts
        return parts[0].thing if len(parts) == 1 and parts[0].attributes and not self.is_taught(phrase) else None

    def described(self, tokens: torch.Tensor, phrase: str) -> float:
        """The probability that one image's attributes are as the phrase says, if the thing is there."""
        return 1.0 if (judge := self._judge(phrase)) is None else float(judge.described(tokens[None]).exp())

    def familiarity(self, phrase: str) -> float:
        own = self._familiarity_of_words(phrase)
        return own if not self.is_taught(phrase) else _TAUGHT if self.is_a_name(phrase) else max(own, _TAUGHT)

    def is_a_name(self, phrase: str) -> bool:
        """Whether it holds one, which only its examples tell the look of."""
        return any(self._lessons[one].is_a_name for one in self._read(phrase).taught)

    def base_logits(self, phrases: Sequence[str]) -> torch.Tensor:
        """[phrases]: for a photo, sight unseen."""
        logits = self.backbone.base_logits(self.backbone.embed(phrases))
        assert logits is not None, "plans are refused for a retriever without base rates"
        shifts = [
            0.0 if (judge := self._judge(one)) is None or self.is_taught(one) else judge.base_shift for one in phrases
        ]
        return torch.where(
            torch.tensor([*map(self.is_a_name, phrases)]), _NAME_BASE, logits.cpu() + torch.tensor(shifts)
        )

    def probes(self, phrases: Sequence[str]) -> list[Probe]:
        """None with examples, since a shortlist by the words would lose what those have taught."""
        return [] if any(map(self.is_taught, phrases)) else self.backbone.probes(self.backbone.embed(phrases))

    def subject(self, phrase: str) -> Subject | None:
        """The thing to draw a box around. A name has none."""
        if self.is_a_name(phrase):
            return None
        return Subject(self.backbone.embed([phrase])[0]) if (judge := self._judge(phrase)) is None else judge.subject

    def _by_words(self, tokens: torch.Tensor, phrase: str, logits: torch.Tensor | None = None) -> torch.Tensor:
        if logits is None:
            logits = self.backbone.score(tokens, self.backbone.embed([phrase]))[:, 0]
        judge = self._judge(phrase)
        return judge(tokens, logits) if judge is not None and judge.changes_logits else logits

    def _familiarity_of_words(self, phrase: str) -> float:
        if (judge := self._judge(phrase)) is not None:
            return judge.familiarity
        return EVERYDAY if self.backbone.config.rivals else LABELLED


def _unless_a_noun(phrase: Phrase, backbone: Backbone) -> Phrase:
    """A metal detector need not be of metal, and a bird of paradise is one thing."""
    is_whole = phrase.parts in ((), (Part(phrase.text),))
    return phrase if is_whole or not backbone.is_a_noun(phrase.text) else replace(phrase, parts=(Part(phrase.text),))
