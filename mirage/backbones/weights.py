"""Telling weights apart: a stored identity, and quick tests of whether they have changed."""

from __future__ import annotations

import ctypes
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

import torch
import xxhash
from torch import nn
from torch.utils.weak import WeakIdKeyDictionary

# Every question checks its index against the weights. Tensors this large are read again only if they have changed.
_LARGE = 100_000
_SAMPLES = 64
_known = WeakIdKeyDictionary()
_making = threading.RLock()  # batches are encoded side by side, and only one need make a copy
_checked: ContextVar[set[Derived[Any]] | None] = ContextVar("checked", default=None)

_Copy = TypeVar("_Copy")


def tensor_bytes(tensor: torch.Tensor) -> memoryview:
    return tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data


def fingerprint(tensors: Iterable[torch.Tensor], *settings: object) -> str:
    """Depends on values alone: libraries rename and reorder their tensors from one release to the next."""
    tensors = list(tensors)
    small, large = ([one for one in tensors if _is_large(one) == wanted] for wanted in (False, True))
    copies = _on_host([*small, *map(_sample, large)])
    digests = sorted([*map(_digest, copies[: len(small)]), *map(_known_digest, large, copies[len(small) :])])
    return xxhash.xxh3_128_hexdigest(b"".join(digests) + repr(settings).encode())


@contextmanager
def steady() -> Iterator[None]:
    """While no weights change, as during one question, each ``Derived`` need look at them only once."""
    before = _checked.get()
    _checked.set(set())
    try:
        yield
    finally:
        _checked.set(before)


class Derived(Generic[_Copy]):
    """A copy that is made from weights for speed, and made again once they change.

    It is asked for in loops, where a GPU must not be waited for. So there it misses a write made through ``.data``.
    """

    def __init__(self) -> None:
        self._made: tuple[list[Any], _Copy] | None = None

    def get(self, weights: Iterable[torch.Tensor], make: Callable[[], _Copy]) -> _Copy:
        checked, made = _checked.get(), self._made
        if checked is not None and self in checked and made is not None:
            return made[1]
        weights = list(weights)
        stamps = [*map(_stamp, weights), *(_sampled_bytes(one) for one in weights if one.is_cpu)]
        with _making:
            if self._made is None or self._made[0] != stamps:
                self._made = None  # freed first, since it may be large
                self._made = stamps, make()
            if checked is not None:
                checked.add(self)
            return self._made[1]

    def __getstate__(self) -> dict[str, Any]:
        return {"_made": None}  # oneDNN's layout cannot be copied


class Snapshot:
    """A sample of each parameter's values. It notices training, but not a move to another device or precision."""

    def __init__(self, parameters: Iterable[tuple[str, torch.Tensor]]) -> None:
        real = {name: one for name, one in parameters if _has_values(one)}
        samples = _on_host(list(map(_sample, real.values())))
        self._samples = {name: sample.clone() for name, sample in zip(real, samples, strict=True)}
        self._bytes = {name: _sampled_bytes(one) for name, one in real.items() if one.is_cpu}

    def differs(self, parameters: Iterable[tuple[str, torch.Tensor]]) -> bool:
        alike = defaultdict(list)  # compared at once, which is quicker, and waits for a GPU only once
        for name, one in parameters:
            if name not in self._samples or not _has_values(one):
                continue
            if not (one.is_cpu and self._bytes.get(name) == _sampled_bytes(one)):
                alike[one.device, one.dtype].append((self._samples[name], _sample(one)))
        joined = ([*map(torch.cat, zip(*pairs, strict=True))] for pairs in alike.values())
        return any(not torch.equal(before.to(now.dtype), now.cpu()) for before, now in joined)


def _on_host(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Flat, and in one transfer from each device, since every transfer waits for it."""
    flat = [tensor.detach().reshape(-1) for tensor in tensors]
    for device in {tensor.device for tensor in flat if not tensor.is_cpu}:
        places = [place for place, tensor in enumerate(flat) if tensor.device == device]
        copies = torch.cat([flat[place].float() for place in places]).cpu()
        for place, copy in zip(places, copies.split([len(flat[place]) for place in places]), strict=True):
            flat[place] = copy.to(flat[place].dtype)
    return flat


def _has_values(tensor: torch.Tensor) -> bool:
    return type(tensor) is nn.Parameter and not tensor.is_meta  # not sharded, quantized or fake


def _sample(tensor: torch.Tensor) -> torch.Tensor:
    """Neighbours, since values from all over a mapped file would bring most of it into memory."""
    return tensor.detach().contiguous().as_strided([min(tensor.numel(), _SAMPLES)], [1])


def _sampled_bytes(tensor: torch.Tensor) -> bytes:
    """Of a tensor on the CPU. A question looks at a thousand, for which torch's own operations would take 5 ms."""
    if type(tensor) in (torch.Tensor, nn.Parameter) and tensor.is_contiguous() and (start := tensor.data_ptr()):
        return ctypes.string_at(start, min(tensor.numel(), _SAMPLES) * tensor.element_size())
    return bytes(tensor_bytes(_sample(tensor)))


def _stamp(tensor: torch.Tensor) -> tuple[Any, ...]:
    """torch counts writes, except those made through ``.data``, which a sample is there to notice."""
    writes = None if tensor.is_inference() else tensor._version  # noqa: SLF001
    return tensor.data_ptr(), writes


def _is_large(tensor: torch.Tensor) -> bool:
    return tensor.numel() >= _LARGE and not tensor.is_inference()


def _digest(tensor: torch.Tensor) -> bytes:
    return xxhash.xxh3_128_digest(tensor_bytes(tensor.float()))


def _known_digest(tensor: torch.Tensor, sample: torch.Tensor) -> bytes:
    stamp = _stamp(tensor), sample.tolist()
    if tensor not in _known or _known[tensor][0] != stamp:
        _known[tensor] = stamp, _digest(tensor)
    return _known[tensor][1]
