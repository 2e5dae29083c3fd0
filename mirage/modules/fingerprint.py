"""A short identity for weights and settings."""

from collections.abc import Iterable

import torch
import xxhash


def tensor_bytes(tensor: torch.Tensor) -> memoryview:
    return tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data


def fingerprint(tensors: Iterable[torch.Tensor], *settings: object) -> str:
    """Depends on values alone: libraries rename and reorder their tensors from one release to the next."""
    digests = sorted(xxhash.xxh3_128_digest(tensor_bytes(tensor.float())) for tensor in tensors)
    return xxhash.xxh3_128_hexdigest(b"".join(digests) + repr(settings).encode())
