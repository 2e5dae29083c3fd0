"""Files that could not be read, and how they are reported."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mirage.runtime.console import one_line, plural, say

_MAX_LISTED_FILES = 10


@dataclass(frozen=True)
class Skipped:
    """An image that could not be read."""

    path: Path | None
    reason: str

    def to_dict(self) -> dict[str, Any]:
        return {"path": None if self.path is None else str(self.path), "reason": self.reason}


def left_out_lines(skipped: Sequence[Skipped], notes: Sequence[str] = ()) -> list[str]:
    lines = [f"Skipped {f'{file.path}: ' if file.path else ''}{file.reason}" for file in skipped[:_MAX_LISTED_FILES]]
    if len(skipped) > _MAX_LISTED_FILES:
        lines.append(f"Skipped {plural(len(skipped) - _MAX_LISTED_FILES, 'more file')}.")
    return [one_line(line) for line in (*lines, *notes)]


def say_left_out(skipped: Sequence[Skipped], notes: Sequence[str]) -> None:
    for line in left_out_lines(skipped, notes):
        say(line)
