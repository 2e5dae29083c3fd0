"""From the retriever's logit for a phrase to a judgement of it. The logit alone is right only for an everyday noun."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch.nn.functional import logsigmoid

from mirage.backbones import packing
from mirage.backbones.backbone import EVERYDAY, LABELLED, Subject
from mirage.backbones.small.attributes import Attributes
from mirage.backbones.small.retriever import Retriever
from mirage.backbones.small.rivals import Rivals
from mirage.config.calibration import Judging
from mirage.plans.phrases import Part
from mirage.runtime import onednn

_TEMPERATURE = 100.0  # about the encoder's own
_REMOTE = -3.0  # below this logit, an image is not worth weighing against the rivals


class Thing:
    """One part of a phrase: a noun, which must beat its rivals unless it is familiar, and its attributes."""

    def __init__(
        self,
        part: Part,
        text: torch.Tensor,
        retriever: Retriever,
        rivals: Rivals | None,
        attributes: Attributes | None,
        settings: Judging,
    ) -> None:
        self.text, self.named = text, part.attributes
        self._retriever, self._attributes, self._settings = retriever, attributes, settings
        self.familiarity, self.strangeness, self._ahead = LABELLED, 0.0, None
        if rivals is not None:
            standing = rivals.standing(centred := text - retriever.text_centre)
            self.familiarity = standing.familiarity
            self.strangeness = max(0, 1 - standing.familiarity / EVERYDAY) * standing.contested
            if self.strangeness:
                self._ahead = (rivals.of(standing.nearness) - centred) * _TEMPERATURE  # [rivals, width]

    def explained_away(self, tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        """[images]: what to take from the noun's ``logits``, where other nouns fit the same tokens better."""
        if self._ahead is None:
            return torch.zeros_like(logits)
        settings, near = self._settings, logits > _REMOTE
        some = near if tokens.is_cpu and logits.is_cpu else slice(None)  # picking would make a GPU wait
        tokens = tokens[some].to(logits.device)
        best = self._retriever.matches(tokens, self.text[None])[..., 0].argmax(dim=1)
        images = torch.arange(len(tokens), device=best.device).repeat(2)
        both = packing.pick(tokens, images, torch.cat([best, torch.zeros_like(best)])).float()
        there, whole = onednn.linear(both, self._ahead).logsumexp(dim=-1).view(2, len(tokens))
        ceiling = settings.own * logits[some] - settings.rivals_there * there - settings.rivals_in_whole * whole
        taken = torch.zeros_like(logits)
        taken[some] = (logits[some] - ceiling - settings.bias).relu()
        return self.strangeness * torch.where(near, taken, settings.remote)

    def seen(self, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """In one pass over the tokens: the noun's matches [images, tokens, 1], and for each image the log-probability
        that the attributes are fair words for it, if it is there.
        """
        retriever, head, settings = self._retriever, self._attributes, self._settings
        if not self.named:
            return retriever.matches(tokens, self.text[None]), self.text.new_zeros(len(tokens))
        assert head is not None
        direction, words = retriever.directions(self.text[None]), head.kin(self.named)
        matches, looks = packing.dot(tokens, torch.cat([direction, head.look.weight[words]])).tensor_split([1], dim=-1)
        shares = head.shares(head.of_looks(looks, words, direction, matches[..., 0] * retriever.scale), self.named)
        return matches, logsigmoid(settings.share_slope * shares.logit(1e-6) + settings.share_bias).sum(dim=1)


@dataclass
class PhraseJudge:
    """A ``Judge``. No image affects another's judgement."""

    things: Sequence[Thing]
    score: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    """From matches and the phrases' text to logits."""
    settings: Judging

    @property
    def familiarity(self) -> float:
        least = min(thing.familiarity for thing in self.things)
        return least if self._is_a_noun else min(least, EVERYDAY)

    @property
    def subject(self) -> Subject:
        return Subject(self.things[0].text, self.things[0].named)

    @property
    def base_shift(self) -> float:
        return -self.settings.rarer * self.things[0].strangeness if len(self.things) == 1 else 0.0

    @property
    def changes_logits(self) -> bool:
        return not self._is_a_noun or self.familiarity < EVERYDAY

    def described(self, tokens: torch.Tensor) -> torch.Tensor:
        each = (thing.seen(tokens)[1] for thing in self.things if thing.named)
        return sum(each, self.things[0].text.new_zeros(len(tokens)))

    def __call__(self, tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        things, settings = self.things, self.settings
        if self._is_a_noun:
            return logits - things[0].explained_away(tokens, logits)
        matches, each = zip(*(thing.seen(tokens) for thing in things), strict=True)
        own = self.score(torch.cat(matches, dim=-1), torch.stack([thing.text for thing in things])).unbind(dim=1)
        there = [one - thing.explained_away(tokens, one) for thing, one in zip(things, own, strict=True)]
        described = torch.stack(each).sum(dim=0)
        if len(things) == 1:  # a shirt is easier to find by its colour
            fits = logsigmoid(there[0] + (logits - own[0]) / 2 + settings.described_bias) + described
            return fits - torch.log(-torch.expm1(fits.clamp(max=-1e-6)))
        found = logsigmoid(torch.stack(there) - settings.part_found).sum(dim=0)
        judged = logits + settings.parts_bias + settings.part_weight * found + described
        # The things may all be there, and in another relation, which the encoder hardly sees.
        return torch.minimum(judged, judged * settings.relation_trust)

    @property
    def _is_a_noun(self) -> bool:
        return len(self.things) == 1 and not self.things[0].named
