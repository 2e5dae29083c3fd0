"""A JSON object for each entry, laid out so that a million are filtered at once. No name or value is ever syntax."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mirage.index.listing import joined


@dataclass(frozen=True)
class Columns:
    """Equal objects are stored once, and so are a name's equal values. Each item of a list is a value."""

    codes: np.ndarray
    """[entries]: which object."""
    objects: np.ndarray
    """As JSON, end to end."""
    object_starts: np.ndarray
    values: np.ndarray
    """As JSON with a comma after each, end to end and name by name."""
    value_starts: np.ndarray
    pairs: np.ndarray
    """[2, pairs]: a value, counted within its name, and an object that has it."""
    spans: np.ndarray
    """As JSON, the first and last of each name's values, and then of its pairs."""

    @classmethod
    def of(cls, objects: Iterable[str | None]) -> Columns:
        """From each entry's object as JSON, if it has one."""
        distinct: dict[str, int] = {}
        codes = np.array([distinct.setdefault(one or "{}", len(distinct)) for one in objects], np.int32)
        by_name: dict[str, tuple[dict[bytes, int], list[int]]] = defaultdict(lambda: ({}, []))
        for code, text in enumerate(distinct):
            for name, held in json.loads(text).items():
                own, pairs = by_name[name]
                for value in held if isinstance(held, list) else [held] * (held is not None):
                    pairs += own.setdefault(_spelt(value), len(own)), code
        spans, values, pairs = {}, list[bytes](), []
        for name, (own, its_pairs) in by_name.items():
            spans[name] = len(values), len(values) + len(own), len(pairs) // 2, (len(pairs) + len(its_pairs)) // 2
            values += own
            pairs += its_pairs
        return cls(
            codes,
            *joined([one.encode() for one in distinct]),
            *joined(values),
            np.array(pairs, np.int32).reshape(-1, 2).T.copy(),
            np.frombuffer(json.dumps(spans).encode(), np.uint8),
        )

    @cached_property
    def names(self) -> dict[str, list[int]]:
        return json.loads(self.spans.tobytes())

    def text(self, entry: int) -> str:
        code = self.codes[entry]
        return self.objects[self.object_starts[code] : self.object_starts[code + 1]].tobytes().decode()

    def __getitem__(self, entry: int) -> dict[str, Any]:
        return json.loads(self.text(entry))

    def values_of(self, name: str) -> list[Any]:
        """Each once."""
        first, last, *_ = self.names.get(name, (0, 0))
        return json.loads(b"[%b]" % self.values[self.value_starts[first] : self.value_starts[last]][:-1].tobytes())

    def holding(self, name: str, wanted: Sequence[bool] | np.ndarray | None = None) -> np.ndarray:
        """[entries]: whether it has any of ``values_of(name)``, or any of those that are ``wanted``."""
        *_, first, last = self.names.get(name, (0, 0))
        (values, objects), has = self.pairs[:, first:last], np.zeros(len(self.object_starts) - 1, bool)
        has[objects if wanted is None else objects[np.asarray(wanted, bool)[values]]] = True
        return has[self.codes]

    def counts(self, name: str) -> np.ndarray:
        """How many entries have each of ``values_of(name)``."""
        *_, first, last = self.names.get(name, (0, 0))
        values, objects = self.pairs[:, first:last]
        return np.bincount(values, np.bincount(self.codes)[objects])

    def equal_to(self, name: str, wanted: Iterable[Any]) -> np.ndarray:
        """[entries]: whether it has one of these very values."""
        first, last, *_ = self.names.get(name, (0, 0))
        buffers = [None, pa.py_buffer(self.value_starts), pa.py_buffer(self.values)]
        own = pa.Array.from_buffers(pa.large_binary(), last - first, buffers, offset=first)
        found = pc.is_in(own, pa.array(map(_spelt, wanted), pa.large_binary()))
        return self.holding(name, found.to_numpy(zero_copy_only=False))


def _spelt(value: Any) -> bytes:
    """4.0 is 4."""
    return (json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value) + ",").encode()
