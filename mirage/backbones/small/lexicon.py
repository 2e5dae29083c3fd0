"""The part of the projector that spells out, in Llama's own embeddings, the words that an image's tokens match best.

Llama already reads words, so it learns this from thousands of examples, where a free projection takes millions.
Like the Q-Former, it never sees the question.
"""

from __future__ import annotations

import torch
from torch import nn

from mirage.backbones.small.adapter import adapter
from mirage.config import LexiconSize

MAX_PIECES = 4  # of one word
NO_PIECE = -1
_STEP = 0.05  # of a layer's output, since Llama's embeddings are small
_MAX_THINGS = 12  # named for one image
_LEAST_SCORE = -0.2  # for naming a thing, at even odds. Llama is also told how sure each word is
_FOCUS = 1.5  # multiplies a word's matches before they weigh the tokens that it is read from
_HIDDEN_WIDTH = 128


class Lexicon(nn.Module):
    """Its ``things`` have logits at even odds, and are named first. Its other words fill the room that is left."""

    keys: torch.Tensor
    offsets: torch.Tensor
    sharpness: torch.Tensor
    wholeness: torch.Tensor
    spellings: torch.Tensor

    def __init__(self, size: LexiconSize, tokens: int, token_width: int, llm_width: int) -> None:
        super().__init__()
        self.things, words = size.things, size.things + size.others
        self.register_buffer("keys", torch.zeros(words, token_width))
        self.register_buffer("offsets", torch.zeros(words))
        self.register_buffer("sharpness", torch.ones(words))  # of the soft maximum over tokens
        self.register_buffer("wholeness", torch.zeros(words))  # the share of the first token, which is of the whole
        # Each word's token ids, padded. Flat, since an export may round every matrix to half precision.
        self.register_buffer("spellings", torch.zeros(words * MAX_PIECES, dtype=torch.long))
        self.sureness = nn.Parameter(torch.zeros(2, 2, llm_width))  # [thing or other, doubtful or sure, width]
        self.company = nn.Parameter(torch.zeros(size.things, llm_width))
        self.slots = nn.Parameter(torch.zeros(tokens, llm_width))
        self.look = adapter(token_width, _HIDDEN_WIDTH, llm_width, dropout=0.1)
        self.place = adapter(2 * tokens, _HIDDEN_WIDTH, llm_width)

    def forward(self, tokens: torch.Tensor, table: nn.Module) -> torch.Tensor:
        """[images, tokens, token width] -> [images, tokens, Llama's width]. ``table`` embeds Llama's token ids."""
        scores, maps = self.scores(tokens)
        words, ids = self.spell(scores)  # [images, tokens]
        sure = scores.gather(1, words).sigmoid()[..., None]
        doubtful, certain = self.sureness[(words >= self.things).long()].unbind(dim=2)
        where = maps.take_along_dim(words[..., None], dim=1)  # [images, tokens, tokens]
        look = self.look((where * _FOCUS).softmax(dim=-1) @ tokens)
        cover = (where / 2).sigmoid()
        place = self.place(torch.cat([cover, cover.sort().values], dim=-1))  # sorted, it tells size and number
        # The image's other things, by which Llama can tell one image's words from another's.
        there = scores[:, : self.things].sigmoid().square()
        company = there @ self.company / there.norm(dim=1, keepdim=True).clamp(min=1)
        return table(ids) + doubtful.lerp(certain, sure) + (look + place) * _STEP + company[:, None] + self.slots

    def scores(self, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Each word's logit in each image, [images, words], and at each of its tokens, [images, words, tokens]."""
        with torch.autocast(tokens.device.type, enabled=False):  # close scores must not tie
            maps = (tokens.float() @ self.keys.T + self.offsets).mT
        best = (maps * self.sharpness[:, None]).logsumexp(dim=-1) / self.sharpness
        return best.lerp(maps[..., 0], self.wholeness), maps

    def spell(self, scores: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The word at each position of the output, and Llama's token id there: both [images, tokens]."""
        things, others = scores.detach().tensor_split([self.things], dim=1)
        spellings, room = self.spellings.view(-1, MAX_PIECES), len(self.slots)
        best, named = things.topk(min(_MAX_THINGS, self.things))
        ranked = torch.cat([named, others.topk(min(room, others.shape[1])).indices + self.things], dim=1)
        lengths = (spellings != NO_PIECE).sum(dim=1)[ranked]
        lengths[:, : named.shape[1]] *= best > _LEAST_SCORE
        ends = lengths.cumsum(dim=1)
        positions = torch.arange(room, device=ends.device) % ends[:, -1:]  # a short lexicon is said again
        ranks = torch.searchsorted(ends, positions, right=True)
        words = ranked.gather(1, ranks)
        return words, spellings[words, positions - (ends - lengths).gather(1, ranks)]
