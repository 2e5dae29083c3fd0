"""A kilobyte an image, from which the images worth scoring in full are picked.

Each token keeps its signs along the collection's 256 principal directions. A phrase is matched with them by counting
bits. A nearest-neighbour library gives only the best few tokens, whereas counts need a rough score for every image.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from mirage.backbones import packing
from mirage.runtime import onednn

BITS = 256
_COUNTED = 140  # a phrase's largest components. Its smallest would add more noise than they tell
_MEAN_SHARE = 0.25  # beside the best token, since the retriever's maximum is a soft one
_IMAGES = 32  # sketched at a time


class Pattern(NamedTuple):
    """One phrase, as bits."""

    opposite: np.ndarray
    counted: np.ndarray
    wholeness: float


def fit(stored: torch.Tensor) -> torch.Tensor:
    """From a sample of packed images, the basis: [BITS + 1, width], whose last row is the mean token."""
    tokens = packing.unpack(stored, rotated=True).flatten(0, 1)
    principal = torch.linalg.eigh(tokens.T.cov()).eigenvectors[:, -BITS:]
    # Mixed, so that each bit tells as much as any other.
    mixing = torch.linalg.qr(torch.randn(BITS, BITS, generator=torch.Generator().manual_seed(0))).Q
    return torch.cat([(principal @ mixing).T, tokens.mean(dim=0, keepdim=True)]).half()


def draw(stored: torch.Tensor, basis: torch.Tensor) -> torch.Tensor:
    """Packed images -> 64-bit words [BITS / 64, tokens, images]"""
    axes, mean = basis[:-1].float(), basis[-1].float()
    signs = (onednn.linear(packing.unpack(part, rotated=True), axes) > axes @ mean for part in stored.split(_IMAGES))
    return torch.from_numpy(np.concatenate([_words(part.numpy()) for part in signs]).T.copy())


def pattern(direction: torch.Tensor, wholeness: float, basis: torch.Tensor) -> Pattern:
    along = (basis[:-1].float() @ packing.rotate(direction.float().cpu())).numpy()
    counted = np.isin(np.arange(BITS), np.argsort(-abs(along))[:_COUNTED])
    return Pattern(_words(along <= 0), _words(counted), min(max(wholeness, 0), 1))


def match(sketch: np.ndarray, phrase: Pattern) -> np.ndarray:
    """[images]: rises with the retriever's logit, in no particular unit."""
    agreed = np.zeros(sketch.shape[1:], np.uint8)  # [tokens, images]
    bits = np.empty(sketch.shape[1:], np.uint64)
    for word, opposite, counted in zip(sketch, phrase.opposite, phrase.counted, strict=True):
        np.bitwise_xor(word, opposite, out=bits.view(np.int64))
        bits &= counted.view(np.uint64)
        agreed += np.bitwise_count(bits)
    mean = agreed.sum(axis=0, dtype=np.uint32).astype(np.float32) / len(agreed)
    best = (1 - _MEAN_SHARE) * agreed.max(axis=0).astype(np.float32) + _MEAN_SHARE * mean
    return (1 - phrase.wholeness) * best + phrase.wholeness * agreed[0].astype(np.float32)


def _words(bits: np.ndarray) -> np.ndarray:
    return np.packbits(bits, axis=-1).view(np.int64)
