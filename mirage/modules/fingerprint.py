"""A short identity for weights and settings."""

from collections.abc import Iterable

import torch
import xxhash
from torch.utils.weak import WeakIdKeyDictionary

# Every question checks its index against the weights. Tensors this large are read again only if they have changed.
_LARGE = 100_000
_SAMPLES = 61
_known = WeakIdKeyDictionary()


def tensor_bytes(tensor: torch.Tensor) -> memoryview:
    return tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data


def fingerprint(tensors: Iterable[torch.Tensor], *settings: object) -> str:
    """Depends on values alone: libraries rename and reorder their tensors from one release to the next."""
    digests = sorted(map(_digest, tensors))
    return xxhash.xxh3_128_hexdigest(b"".join(digests) + repr(settings).encode())


def _digest(tensor: torch.Tensor) -> bytes:
    if tensor.numel() < _LARGE or tensor.is_inference():
        return xxhash.xxh3_128_digest(tensor_bytes(tensor.float()))
    # torch counts writes, except those made through `.data`, which the sample is there to notice.
    sample = tensor.detach().reshape(-1)[:: tensor.numel() // _SAMPLES].tolist()
    state = tensor.data_ptr(), tensor._version, sample
    if tensor not in _known or _known[tensor][0] != state:
        _known[tensor] = state, xxhash.xxh3_128_digest(tensor_bytes(tensor.float()))
    return _known[tensor][1]
