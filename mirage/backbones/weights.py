"""Telling weights apart: a stored identity, and quick tests of whether they have changed."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

import torch
import xxhash
from torch import nn
from torch.utils.weak import WeakIdKeyDictionary

# Every question checks its index against the weights. Tensors this large are read again only if they have changed.
_LARGE = 100_000
_SAMPLES = 61
_known = WeakIdKeyDictionary()
_making = threading.RLock()  # batches are encoded side by side, and only one need make a copy

_Copy = TypeVar("_Copy")


def tensor_bytes(tensor: torch.Tensor) -> memoryview:
    return tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data


def fingerprint(tensors: Iterable[torch.Tensor], *settings: object) -> str:
    """Depends on values alone: libraries rename and reorder their tensors from one release to the next."""
    digests = sorted(map(_digest, tensors))
    return xxhash.xxh3_128_hexdigest(b"".join(digests) + repr(settings).encode())


class Derived(Generic[_Copy]):
    """A copy that is made from weights for speed, and made again once they change."""

    def __init__(self) -> None:
        self._made: tuple[list[Any], _Copy] | None = None

    def get(self, weights: Iterable[torch.Tensor], make: Callable[[], _Copy]) -> _Copy:
        stamps = list(map(_stamp, weights))
        with _making:
            if self._made is None or self._made[0] != stamps:
                self._made = None  # freed first, since it may be large
                self._made = stamps, make()
            return self._made[1]

    def __getstate__(self) -> dict[str, Any]:
        return {"_made": None}  # oneDNN's layout cannot be copied


class Snapshot:
    """A sample of each parameter's values. It notices training, but not a move to another device or precision."""

    def __init__(self, parameters: Iterable[tuple[str, torch.Tensor]]) -> None:
        self._samples = {name: _sample(one).to("cpu", copy=True) for name, one in parameters if _has_values(one)}

    def differs(self, parameters: Iterable[tuple[str, torch.Tensor]]) -> bool:
        pairs = ((self._samples.get(name), one) for name, one in parameters if _has_values(one))
        return any(old is not None and not torch.equal(old.to(now.dtype), _sample(now).cpu()) for old, now in pairs)


def _has_values(tensor: torch.Tensor) -> bool:
    return type(tensor) is nn.Parameter and not tensor.is_meta  # not sharded, quantized or fake


def _sample(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().reshape(-1)[:: tensor.numel() // _SAMPLES or 1]


def _stamp(tensor: torch.Tensor) -> tuple[Any, ...]:
    """torch counts writes, except those made through ``.data``, which the sample is there to notice."""
    writes = None if tensor.is_inference() else tensor._version  # noqa: SLF001
    return tensor.data_ptr(), writes, _sample(tensor).tolist()


def _digest(tensor: torch.Tensor) -> bytes:
    if tensor.numel() < _LARGE or tensor.is_inference():
        return xxhash.xxh3_128_digest(tensor_bytes(tensor.float()))
    state = _stamp(tensor)
    if tensor not in _known or _known[tensor][0] != state:
        _known[tensor] = state, xxhash.xxh3_128_digest(tensor_bytes(tensor.float()))
    return _known[tensor][1]
