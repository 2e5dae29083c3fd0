"""Writing a plan under the grammar, so that it is valid or absent."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import takewhile

import torch

from mirage.errors import InputError
from mirage.plans.language import Plan
from mirage.query.config import NO_PLAN, Tag
from mirage.query.grammar import Grammar, Token
from mirage.query.network import Encoded, Network
from mirage.query.numbers import first_number, is_number
from mirage.query.tagged import Tagged, phrase
from mirage.query.words import Word

# The grammar can force a plan out of any question. One that the network itself finds this unlikely is dropped.
_LEAST_PROBABILITY = 0.1
_PHRASES = (Tag.FIND, Tag.ASKED, Tag.OTHER)


class Decoding:
    """The plan of one question."""

    def __init__(self, network: Network, kinds: Sequence[str], encoded: Encoded, tagged: Tagged) -> None:
        self._network, self._kinds, self._encoded = network, kinds, encoded
        self._words, self._tags = tagged.words, tagged.tags
        self._written = [NO_PLAN]
        self._next, self._pointed = self._step()
        self.has_a_plan = math.exp(self._next[NO_PLAN]) < 0.5

    def plan(self, grammar: Grammar, text: str) -> Plan | None:
        tokens: list[Token] = []
        probability = 1.0
        try:
            while allowed := grammar.following(self._written[1:]):
                kind = max(allowed, key=lambda kind: self._next.get(kind, -math.inf))
                probability *= math.exp(self._next.get(kind, -math.inf))
                if probability < _LEAST_PROBABILITY:
                    return None
                self._written.append(kind)
                self._next, self._pointed = self._step()
                value: str | int | None = text if kind == "<question>" else None
                if value is None and kind in grammar.slots:
                    taken = [token.value for token in tokens if token.kind == kind == "<phrase>"]
                    value, share = self._fill(kind, taken)
                    probability *= share
                tokens.append(Token(kind, value))
            likely = probability >= _LEAST_PROBABILITY
            return grammar.parse(tokens) if likely and self._uses_every_value(tokens) else None
        except InputError:
            return None

    def _step(self) -> tuple[dict[str, float], list[float]]:
        written = torch.tensor([[self._kinds.index(kind) for kind in self._written]])
        following, pointed = self._network.decode(self._encoded, written.to(self._encoded.memory.device))
        logs = following[0, -1].log_softmax(-1).tolist()
        return dict(zip(self._kinds, logs, strict=True)), pointed[0, -1].softmax(-1).tolist()

    def _fill(self, slot: str, taken: Sequence[object]) -> tuple[str | int | None, float]:
        """Of the values that the question offers for a slot, the one most pointed at, and its share."""
        shares: dict[str | int | None, float] = {None: 0.0}
        for position, share in enumerate(self._pointed):
            if (value := self._value_at(position, slot)) is not None and value not in taken:
                shares[value] = shares.get(value, 0.0) + share
        return max(shares.items(), key=lambda item: item[1])

    def _value_at(self, position: int, slot: str) -> str | int | None:
        if slot == "<number>":
            run = self._run(position, [is_number(word.text) for word in self._words])
            return first_number(" ".join(word.text for word in run), ordinals=True) if run else None
        if slot == "<phrase>":
            tag, roles = self._tags[position], (*_PHRASES, Tag.SAYS) if "compare" in self._written else _PHRASES
            return phrase(self._run(position, [other == tag in roles for other in self._tags]))
        word = self._words[position]
        return word.value if slot == f"<{word.variable}>" else None

    def _run(self, position: int, fits: list[bool]) -> Sequence[Word]:
        """The unbroken run of fitting words through a position."""
        before, after = (sum(takewhile(bool, side)) for side in (reversed(fits[:position]), fits[position:]))
        return self._words[position - before : position + after] if after else []

    def _uses_every_value(self, tokens: list[Token]) -> bool:
        """A plan that leaves out someone whom the question names answers another question."""
        used = " ".join(str(token.value).lower() for token in tokens)
        named = (word for word, tag in zip(self._words, self._tags, strict=True) if word.value and tag != Tag.NONE)
        # Where a question names a person or a room, its numbers are steps and sizes, which a plan must use too.
        listed = any(word.value for word in self._words)
        numbers = {str(int(word.text)) for word in self._words if listed and word.text.isdecimal()} - {"1"}
        return all(str(word.value).lower() in used for word in named) and numbers <= set(used.split())
