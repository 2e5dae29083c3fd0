"""A wide vocabulary, against which a phrase is weighed. To the encoder alone, any carp is a good match for "tench"."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import nn

from mirage.backbones import packing
from mirage.backbones.weights import Derived

_GROUP = 32  # words packed together, as an image's tokens are
_RIVALS = 1024
_SAME = 0.9  # the cosine from which two words name one thing
_ITSELF = 0.95  # rounding, of the words and in the text tower, takes some words down to 0.975
_NEAR, _FAR = 0.75, 0.5  # cosines, between which a word ceases to vouch for a phrase
_REMEMBERED = 128  # phrases, of 100 kB each


class Standing(NamedTuple):
    """What the vocabulary says of a phrase."""

    is_a_word: bool
    familiarity: float
    """That of the nearest word, or of a more familiar one that is almost as near."""
    contested: float
    """From 0 to 1: how far it is a noun. "Autumn" or "hiking" may hold beside whatever thing fits best."""
    nearness: torch.Tensor
    """Its cosine with each word."""


class Rivals(nn.Module):
    """Nouns come first, in the order of a walk of their taxonomy, so a noun's kinds are the words up to its ``ends``.

    After them come words that are familiar and no rivals, such as verbs and plurals. Their end is 0.
    """

    packed: torch.Tensor
    lengths: torch.Tensor
    ends: torch.Tensor
    familiarities: torch.Tensor

    def __init__(self, words: int, width: int) -> None:
        super().__init__()
        # Room for a checkpoint's. One group gives the shape, and packing them all would slow every load.
        self._hold(torch.ones(_GROUP, width), torch.zeros(words, dtype=torch.long), torch.zeros(words))
        self.packed, self.lengths = self.packed.repeat(-(-words // _GROUP), 1, 1), torch.ones(words)
        self._standings: Derived[dict[bytes, Standing]] = Derived()

    def fill(self, centred: torch.Tensor, ends: torch.Tensor, familiarities: torch.Tensor) -> None:
        """``centred`` is [words, width]: their embeddings, less the retriever's centre."""
        device = self.packed.device
        self._hold(centred.float().cpu(), ends.cpu(), familiarities.cpu())
        self.to(device)

    def add(self, centred: torch.Tensor, familiarity: float) -> None:
        """Words that are no rivals. The groups that are full stay packed as they are."""
        full = len(self.ends) // _GROUP
        kept, last = self.packed[:full], self.vectors(torch.arange(full * _GROUP, len(self.ends)).to(self.ends))
        lengths, ends = self.lengths[: full * _GROUP], nn.functional.pad(self.ends, (0, len(centred)))
        self.fill(
            torch.cat([last, centred]),
            ends,
            nn.functional.pad(self.familiarities, (0, len(centred)), value=familiarity),
        )
        self.packed, self.lengths = torch.cat([kept, self.packed]), torch.cat([lengths, self.lengths])

    def vectors(self, words: torch.Tensor) -> torch.Tensor:
        """[words, width], centred."""
        return packing.pick(self.packed, words // _GROUP, words % _GROUP) * self.lengths[words, None]

    def standing(self, centred: torch.Tensor) -> Standing:
        """Of one phrase, [width]. Remembered, since it takes as long as scoring an image for every 32 words."""
        known, key = self._standings.get(self.buffers(), dict), centred.detach().float().cpu().numpy().tobytes()
        if (standing := known.get(key)) is None:
            direction = nn.functional.normalize(centred.detach(), dim=0)
            nearness = packing.dot(self.packed, direction[None]).flatten()[: len(self.ends)]
            distances = (1 - nearness).clamp(min=1 - _SAME)
            almost, vouching = (3 - 2 * distances / distances.min()).clamp(0, 1), _vouching(nearness)
            each = [nearness, self.familiarities * almost * vouching, vouching * (self.ends > 0)]
            nearest, familiarity, contested = torch.stack(each).amax(dim=1).tolist()
            if len(known) >= _REMEMBERED:
                known.clear()
            known[key] = standing = Standing(nearest > _ITSELF, familiarity, contested, nearness)
        return standing

    def of(self, nearness: torch.Tensor) -> torch.Tensor:
        """The nouns nearest to a phrase, [rivals, width]. A beagle is no rival of "dog", nor a dog of "beagle"."""
        words = torch.arange(len(self.ends), device=nearness.device)
        closest, same = nearness.topk(min(_GROUP, len(words)))
        same = same[closest > _SAME, None]
        kinds, wider = (words >= same) & (words < self.ends[same]), (words <= same) & (same < self.ends)
        kin = (kinds | wider).any(dim=0)
        others = nearness.masked_fill(kin | (nearness > _SAME) | (self.ends == 0), -2)
        closest, rivals = others.topk(min(_RIVALS, len(words)))
        return self.vectors(rivals[closest > -2])

    def _hold(self, centred: torch.Tensor, ends: torch.Tensor, familiarities: torch.Tensor) -> None:
        units = nn.functional.pad(nn.functional.normalize(centred, dim=1), (0, 0, 0, -len(centred) % _GROUP))
        groups = units.unflatten(0, (-1, _GROUP))
        self.register_buffer("packed", packing.pack(groups) if packing.suits(units.shape[1]) else groups)
        self.register_buffer("lengths", centred.norm(dim=1))
        self.register_buffer("ends", ends)
        self.register_buffer("familiarities", familiarities)


def _vouching(nearness: torch.Tensor) -> torch.Tensor:
    return ((nearness - _FAR) / (_NEAR - _FAR)).clamp(0, 1)
