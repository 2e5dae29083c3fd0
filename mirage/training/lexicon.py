"""Giving a model's projector a lexicon. No Llama layer runs and nothing is trained, so it takes a minute or two."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import torch
from torch import nn

from mirage.backbones.small.backbone import SmallBackbone
from mirage.backbones.small.lexicon import MAX_PIECES, NO_PIECE
from mirage.backbones.small.projector import Projector
from mirage.config import LexiconSize

_WHOLENESS = 0.5  # of the other words, since many name a scene
_USUAL_SCORE = -6.0  # of a word that nobody said, in an average photo. Puts the last ones named near zero
_PRIOR = 0.8  # the power of how often a word was said
_COMPANY, _DOUBT = 0.3, 0.5  # against the word that they are added to


@torch.no_grad()
def add_lexicon(
    backbone: SmallBackbone,
    things: Sequence[str],
    others: Mapping[str, int],
    tokens: torch.Tensor,
    shorten: Callable[[str], str] = str,
) -> None:
    """Replace the projector by one that spells these words, and as yet adds nothing to them.

    Args:
        things: the classes that the retriever was trained on. Their keys start as its scores, at even odds.
        others: further words, each with how often people say it of a photo.
        tokens: of a few hundred photos, from which comes how well each word matches any photo at all.
        shorten: gives the spelling of a phrase. Llama's first four tokens of it are kept.
    """
    config = replace(backbone.config, lexicon=LexiconSize(len(things), len(others)), compressed_trained=True)
    projector = Projector(config, backbone.tokens_per_image, backbone.token_width).to(backbone.device)
    lexicon, retriever, llm, count = projector.lexicon, backbone.retriever, backbone.load_llm(), len(things)
    assert lexicon is not None
    for parameter in projector.mlp[-1].parameters():
        nn.init.zeros_(parameter)

    text = backbone.encoder.embed_text([*things, *others])
    gains = text.new_tensor([config.verdict.score] * count + [1.0] * len(others)) * retriever.scale
    lexicon.keys.copy_(retriever.directions(text) * gains[:, None])
    lexicon.sharpness.copy_(retriever.sharpness / gains)
    lexicon.wholeness.fill_(_WHOLENESS)[:count] = retriever.wholeness(text[:count])
    embedded = text[:count].unbind()
    even = config.verdict.at_even_odds(backbone.score(tokens, embedded), backbone.base_logits(embedded))
    usual = _USUAL_SCORE + _PRIOR * text.new_tensor(list(others.values())).log1p()
    lexicon.offsets.copy_(torch.cat([even.mean(dim=0), usual]) - lexicon.scores(tokens)[0].mean(dim=0))

    spellings = [llm.prompt.words(f" {shorten(word)}")[:MAX_PIECES] for word in (*things, *others)]
    lexicon.spellings.copy_(torch.tensor([ids + [NO_PIECE] * (MAX_PIECES - len(ids)) for ids in spellings]).flatten())
    words = torch.stack([llm.embed([ids])[0].float().mean(dim=0) for ids in spellings])
    lexicon.company.copy_((words[:count] - words.mean(dim=0)) * _COMPANY)  # what all words share tells nothing
    lexicon.sureness[:, 0] = (llm.embed([llm.prompt.words(" maybe")])[0].mean(dim=0) - words.mean(dim=0)) * _DOUBT
    backbone.projector = projector.train(backbone.training)
    backbone.configure(config)
