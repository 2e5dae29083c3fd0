"""What every data format is read into. An image is a file's path or its encoded bytes."""

from dataclasses import dataclass
from pathlib import Path

from mirage.errors import InputError


@dataclass(frozen=True)
class Example:
    """A conversation about some images, or about none."""

    images: tuple[Path | bytes, ...]
    relevant: tuple[bool, ...]
    """For each image, whether the answer rests on it."""
    turns: tuple[tuple[str, str], ...]
    """(question, answer) pairs, without image markers."""
    find: str | None = None
    """What the retriever is given, if not the first question."""

    def __post_init__(self) -> None:
        if len(self.relevant) != len(self.images):
            raise InputError(f"Give one relevance label per image, not {len(self.relevant)} for {len(self.images)}.")
        if not self.turns:
            raise InputError("An example needs at least one question with its answer.")

    @property
    def query(self) -> str:
        """The retriever's text. Later turns never reach it."""
        return self.turns[0][0] if self.find is None else self.find


@dataclass(frozen=True)
class Caption:
    image: Path | bytes
    text: str
