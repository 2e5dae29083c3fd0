"""An image's tokens in 4 bits a value. Nothing is fitted, and no image affects another.

The channels are rotated, which evens out their sizes, and the image's mean token is taken out and kept in 8 bits.
A packed image is bytes [tokens + 2, width / 2 + 2]. Each line ends with its step, in float16. A token's line holds the
first half of its channels in the high bits and the second in the low; the last two lines are the halves of the mean.
"""

from __future__ import annotations

import hashlib
from functools import cache, reduce

import torch

from mirage.runtime import onednn

MIN_WIDTH = 256  # narrower tokens are small already, and have too few values for the errors to cancel
_GROUP = 64  # channels rotated together
_STEP = 0.335  # in standard deviations: the best for 16 even levels of a normal variable
_MIDDLE, _MEAN_MIDDLE = 7.5, 127.5
_CPU_IMAGES = 16  # widened at a time, so that they stay in the processor's cache
_DIGITS = 3  # of 7 bits each, which is about as exact as float32
_FEW_PHRASES = 48  # with more, widening the bytes is a small part of the work


def suits(width: int) -> bool:
    return width >= MIN_WIDTH and not width % _GROUP


def is_packed(stored: torch.Tensor) -> bool:
    return stored.dtype == torch.uint8


def pack(tokens: torch.Tensor) -> torch.Tensor:
    """[..., tokens, width] -> bytes. What is packed already stays as it is."""
    if is_packed(tokens):
        return tokens
    turned = rotate(tokens.float())
    halves = turned.mean(dim=-2).unflatten(-1, (2, -1))
    mean_steps = _storable(halves.abs().amax(dim=-1, keepdim=True) / _MEAN_MIDDLE)
    mean = (halves / mean_steps + _MEAN_MIDDLE).round_().clamp_(0, 255)
    turned -= ((mean - _MEAN_MIDDLE) * mean_steps).flatten(-2)[..., None, :]
    steps = _storable(turned.norm(dim=-1, keepdim=True) * _STEP / turned.shape[-1] ** 0.5)
    high, low = turned.div_(steps).add_(_MIDDLE).round_().clamp_(0, 15).chunk(2, dim=-1)
    levels = torch.cat([low.add(high, alpha=16), mean], dim=-2).int().to(torch.uint8)
    return torch.cat([levels, torch.cat([steps, mean_steps], dim=-2).half().view(torch.uint8)], dim=-1)


def unpack(stored: torch.Tensor, *, rotated: bool = False) -> torch.Tensor:
    """-> [..., tokens, width]. Tokens that were never packed stay as they are."""
    if not is_packed(stored):
        return stored
    levels, steps = stored[..., :-2], _steps(stored)[..., None]
    mean = ((levels[..., -2:, :] - _MEAN_MIDDLE) * steps[..., -2:, :]).flatten(-2)[..., None, :]
    turned = torch.cat([levels[..., :-2, :] >> 4, levels[..., :-2, :] & 15], dim=-1).float()
    turned = turned.sub_(_MIDDLE).mul_(steps[..., :-2, :]).add_(mean)
    return turned if rotated else rotate(turned, back=True)


def pick(stored: torch.Tensor, images: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    """``unpack(stored)[images, tokens]`` for indices [picks], without unpacking the rest."""
    if not is_packed(stored):
        return stored[images, tokens]
    lines = torch.stack([tokens, torch.full_like(tokens, -2), torch.full_like(tokens, -1)], dim=1)
    return unpack(stored[images[:, None], lines])[:, 0]  # each as an image of one token


def dot(stored: torch.Tensor, directions: torch.Tensor) -> torch.Tensor:
    """Tokens [images, ...], packed or not, times directions [phrases, width] -> [images, tokens, phrases]"""
    stored = stored.to(directions.device)
    if not is_packed(stored):
        return (stored.to(directions.dtype) @ directions.T).float()
    # A byte is 16 x high + low, so the high bits need never be taken out. The steps' bytes get no weight.
    first, second = torch.nn.functional.pad(rotate(directions.float()).unflatten(1, (2, -1)), (0, 2)).permute(1, 2, 0)
    sums = _by_bytes(stored, first / 16, second - first / 16)[:, :-2]
    steps, halves = _steps(stored)[..., None], stored[:, -2:] - _MEAN_MIDDLE
    mean = halves[:, 0] @ first * steps[:, -2] + halves[:, 1] @ second * steps[:, -1]
    return (sums - _MIDDLE * (first + second).sum(dim=0)) * steps[:, :-2] + mean[:, None]


def _by_bytes(stored: torch.Tensor, by_byte: torch.Tensor, by_low: torch.Tensor) -> torch.Tensor:
    """Each line's bytes times ``by_byte``, plus their low bits times ``by_low``. Both are [bytes, phrases]."""
    pays = len(stored) > _CPU_IMAGES and by_byte.shape[1] <= _FEW_PHRASES
    if pays and stored.is_cpu and not by_byte.requires_grad and onednn.has_int8():
        lines = stored.flatten(0, 1)
        sums = _in_digits(by_byte)(lines).add_(_in_digits(by_low)(lines & 15))
        return reduce(torch.add, sums.chunk(_DIGITS, dim=1)).unflatten(0, stored.shape[:2])
    parts = stored.split(_CPU_IMAGES) if stored.is_cpu else (stored,)
    return torch.cat([part.float() @ by_byte + (part & 15).float() @ by_low for part in parts])


def _in_digits(weights: torch.Tensor) -> onednn.Int8Matrix:
    """[bytes, phrases] -> [bytes, digits x phrases], in base 128. It multiplies bytes without widening them."""
    step = weights.abs().amax(dim=0).clamp_(min=1e-20) / 64
    rest, digits = weights / step, []
    for _ in range(_DIGITS):
        digits.append(rest.round())
        rest = (rest - digits[-1]) * 128
    steps = torch.cat([step / 128**place for place in range(_DIGITS)])
    return onednn.Int8Matrix(torch.cat(digits, dim=1).to(torch.int8), steps)


def rotate(vectors: torch.Tensor, *, back: bool = False) -> torch.Tensor:
    matrix = _rotation(vectors.device)
    return (vectors.reshape(-1, _GROUP) @ (matrix.T if back else matrix)).view(vectors.shape)


@cache
def _rotation(device: torch.device) -> torch.Tensor:
    """A Hadamard matrix with scrambled signs. It is part of the index's format, so no library's generator draws it."""
    signs = [1 - 2 * (byte & 1) for byte in hashlib.sha512(b"mirage").digest()]
    rows = [[sign * (-1) ** (row & column).bit_count() for column in range(_GROUP)] for row, sign in enumerate(signs)]
    with torch.inference_mode(False):  # or it could never take part in training
        return torch.tensor(rows, device=device) / _GROUP**0.5


def _storable(steps: torch.Tensor) -> torch.Tensor:
    return steps.clamp(min=1e-7).half().float()


def _steps(stored: torch.Tensor) -> torch.Tensor:
    return stored[..., -2:].contiguous().view(torch.float16)[..., 0].float()
