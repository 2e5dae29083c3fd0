"""The retriever: how likely each image is to show what a phrase describes."""

import torch
from torch import nn

from mirage.backbones import packing
from mirage.backbones.small.adapter import adapter
from mirage.backbones.vision.encoder import Encoder

# A specific phrase lies farther from the centre than a common noun. Made unit vectors (1), phrases score too low for
# one threshold to serve both; left as they are (0), common nouns do.
_LENGTH_POWER = 0.25
# Their mean stands for "any phrase at all". Everyday nouns, picked for breadth.
_ORDINARY_WORDS = """
    man woman child baby crowd face hand animal fish insect tree flower grass leaf forest mountain river lake sea beach
    sky cloud snow rock field garden road street bridge building house tower church shop station kitchen bedroom office
    restaurant room wall floor window door stairs roof fence sign lamp box bag basket shelf desk mirror curtain pillow
    towel plate pot food bread meat fruit vegetable drink toy game tool machine wheel engine ship tractor shirt dress
    hat shoe coat glasses ring paper painting map screen camera guitar flag statue candle rope ladder fire party wedding
    sport
"""
_HEAD_WIDTH = 64
_SHIFT_STEP = 1 / 64  # so that a shift of 1 is about one logit
_RIDGE = 0.3
_USUAL_RATE = -3.3  # as a logit: one photo in 28 shows a given everyday thing


class Retriever(nn.Module):
    """A soft maximum, over an image's tokens, of their match with the phrase. Each image is scored alone.

    The phrase itself says how far to trust the whole image's token instead, as suits a caption, and shifts the score.
    """

    text_centre: torch.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("text_centre", torch.zeros(width))
        self.sharpness = nn.Parameter(torch.tensor(160.0))
        self.scale = nn.Parameter(torch.tensor(67.0))
        self.bias = nn.Parameter(torch.tensor(-6.5))
        self.phrase_head = adapter(width, _HEAD_WIDTH, 2)
        self.rate_head = adapter(width, _HEAD_WIDTH, 1)

    @torch.no_grad()
    def centre_on(self, encoder: Encoder) -> None:
        """Text embeddings share one large direction, which says how caption-like an image is, not what it shows."""
        self.text_centre.copy_(encoder.embed_text(_ORDINARY_WORDS.split()).mean(dim=0))

    def forward(self, tokens: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        """tokens [images, tokens, width], text [phrases, width] -> logits of relevance [images, phrases]"""
        return self.logits(self.matches(tokens, text), text)

    def logits(self, matches: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        best = (matches * self.sharpness).logsumexp(dim=1) / self.sharpness
        whole, shift = self.phrase_head(text - self.text_centre).float().unbind(dim=-1)
        return (best.lerp(matches[:, 0], whole.tanh()) + shift * _SHIFT_STEP) * self.scale + self.bias

    @torch.no_grad()
    def shift(self, text: torch.Tensor, logits: torch.Tensor) -> None:
        """Raise each phrase's scores by about so many logits, by a ridge regression. Like phrases move with it."""
        hidden = self.phrase_head[:-1](text - self.text_centre).float().cpu()  # [phrases, head width]
        change = torch.linalg.solve(hidden.T @ hidden + _RIDGE * torch.eye(_HEAD_WIDTH), hidden.T @ logits.float())
        weights = self.phrase_head[-1].get_parameter("weight")[1]
        weights += change.to(weights) / (self.scale * _SHIFT_STEP)

    def wholeness(self, text: torch.Tensor) -> torch.Tensor:
        """[phrases]: how far each leans on the whole image's token. Near 0 for a thing, and near 1 for a caption."""
        return self.phrase_head(text - self.text_centre)[:, 0].float().tanh()

    def matches(self, tokens: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        """[images, tokens, phrases]"""
        return packing.dot(tokens, self.directions(text))

    def directions(self, text: torch.Tensor) -> torch.Tensor:
        centred = text - self.text_centre
        return centred / centred.norm(dim=-1, keepdim=True).clamp(min=1e-6) ** _LENGTH_POWER

    def base_rate(self, text: torch.Tensor) -> torch.Tensor:
        """The logit that a photo, sight unseen, shows each phrase. Without it, a score is the evidence alone."""
        return self.rate_head(text - self.text_centre)[:, 0].float() + _USUAL_RATE
