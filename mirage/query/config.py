"""What a planner's folder says about it, and the labels that its heads choose among."""

from __future__ import annotations

import enum
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mirage.errors import InputError, LoadError, check_positive
from mirage.query.query import COMPARING, Kind
from mirage.runtime import hub

FORMAT_VERSION = 2
MODEL_TYPE = "mirage-planner"
NO_PLAN = "no-plan"  # starts every plan, and is the whole of one that the best matches can do without
UNPLANNED = "unplanned"  # the whole of one that needs every image, and that the plan language cannot say

# A kind, and whether the subject is taken for granted.
FORMS = (
    (Kind.OPEN, True),
    (Kind.YES_NO, True),
    (Kind.COUNT, True),
    (Kind.COUNT, False),
    (Kind.EXISTS, False),
    (Kind.WHICH_IMAGES, True),
    (Kind.COUNT_IMAGES, False),
    *((kind, True) for kind in (Kind.CHOICE, *COMPARING, Kind.SUMMARY, Kind.FOREIGN, Kind.OFF_TOPIC)),
)
_FORMS_IN_FORMAT_1 = 7


class Tag(enum.IntEnum):
    """What a word does. "Do all photos of a truck and a bus but no car show a dog?" has them all."""

    NONE = 0
    FIND = 1  # truck, bus
    JOIN = 2  # and
    ASKED = 3  # dog
    OTHER = 4  # car: a phrase of the plan alone, an alternative, or what must be absent


@dataclass(frozen=True)
class PlannerConfig:
    encoder: str
    """A folder or Hub id of a BERT-style text encoder. It stays frozen."""
    kinds: tuple[str, ...]
    """The kinds of plan token that the decoder can write."""
    lists: tuple[str, ...]
    """The names of the declared lists that it has learnt to plan over. Their values may be any."""
    rank: int = 32
    """Of the corrections to the encoder's linear layers."""
    width: int = 192
    """Of the decoder."""
    layers: int = 2
    forms: int = len(FORMS)
    """It tells apart the first so many of ``FORMS``."""

    def __post_init__(self) -> None:
        for name in ("rank", "width", "layers", "forms"):
            check_positive(name, getattr(self, name))
        if not all(isinstance(name, str) for name in (self.encoder, *self.kinds, *self.lists)):
            raise InputError("encoder, kinds and lists must hold text.")
        if self.forms > len(FORMS):
            raise InputError(f"forms must be at most {len(FORMS)}.")
        if NO_PLAN not in self.kinds:
            raise InputError(f"kinds must include {NO_PLAN!r}.")

    def to_dict(self) -> dict[str, Any]:
        return {"model_type": MODEL_TYPE, "format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def read(cls, file: Path) -> PlannerConfig:
        values = hub.read_json(file)
        if values.pop("model_type", None) != MODEL_TYPE:
            raise LoadError(f"{file} does not describe a planner. Give a folder that training a planner exported.")
        if (version := values.pop("format_version", None)) == 1:
            values["forms"] = _FORMS_IN_FORMAT_1
        elif version != FORMAT_VERSION:
            raise LoadError(f"{file} has format {version!r}; this release reads {FORMAT_VERSION}. Upgrade mirage-rag.")
        values |= {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
        try:
            return cls(**values)
        except (TypeError, InputError) as error:
            raise LoadError(f"Cannot use {file}: {error} Copy the planner's folder again.") from error
