"""A text space that survives ``AsyncVectorEnv``.

That reads its shared memory once, before the first reset, and expects a view which follows it. Gymnasium's own reader
of text returns the strings as they are at that moment.
"""

import string
from collections.abc import Sequence
from typing import Any

from gymnasium import spaces
from gymnasium.vector.utils import read_from_shared_memory


class TextSpace(spaces.Text):
    def __init__(self) -> None:
        super().__init__(256, min_length=0, charset=string.ascii_letters + string.digits + string.punctuation + " ")


class _SharedTexts(Sequence[str]):
    def __init__(self, space: TextSpace, shared_memory: Any, n: int = 1) -> None:
        self._space, self._memory, self._count = space, shared_memory, n

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, place: Any) -> Any:
        return self._read()[place]

    def __deepcopy__(self, _: Any) -> tuple[str, ...]:
        """Which is what the environment returns, unless it is told not to copy."""
        return self._read()

    def _read(self) -> Any:
        return read_from_shared_memory.dispatch(spaces.Text)(self._space, self._memory, self._count)


read_from_shared_memory.register(TextSpace, _SharedTexts)  # type: ignore[arg-type]
