"""What a planner's folder says about it, and the labels that its heads choose among."""

from __future__ import annotations

import enum
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mirage.errors import InputError, LoadError, check_positive
from mirage.runtime import hub

FORMAT_VERSION = 3
MODEL_TYPE = "mirage-planner"
NO_PLAN = "no-plan"  # starts every plan, and is the whole of one that the best matches can do without
UNPLANNED = "unplanned"  # the whole of one that needs every image, and that the plan language cannot say


class Kind(enum.Enum):
    OPEN = "What is the dog doing?"
    YES_NO = "Is the dog asleep?"
    COUNT = "How many dogs are on the sofa?"
    EXISTS = "Is there a dog?"
    WHICH_IMAGES = "Which photos show a dog?"
    COUNT_IMAGES = "How many photos show a dog?"
    CHOICE = "Is the dog black or white?"
    MORE = "More cats or dogs?"
    FEWER = "Fewer cats or dogs?"
    MORE_THAN = "Are there more cats than dogs?"
    FEWER_THAN = "Are there fewer cats than dogs?"
    SUMMARY = "What animals are in here?"
    FOREIGN = "Wie viele Fotos zeigen einen Hund?"
    OFF_TOPIC = "Delete the duplicates."
    SAME = "And cats?"
    NARROW = "Only the ones on a beach."


COMPARING = (Kind.MORE, Kind.FEWER, Kind.MORE_THAN, Kind.FEWER_THAN)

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
    (Kind.SAME, True),
    (Kind.NARROW, True),
)
_EARLIER = {1: {"forms": 7, "tags": 5}, 2: {"tags": 5}}  # what the config of each format leaves unsaid


class Tag(enum.IntEnum):
    """What a word does. The README of ``training/planner/wordings/`` defines each."""

    NONE = 0
    FIND = 1
    JOIN = 2
    ASKED = 3
    OTHER = 4
    DATE = 5
    PLACE = 6
    NAME = 7
    FIELD = 8
    UNCHECKED = 9
    NUMBER = 10
    VIDEO = 11
    COPY = 12
    RECEIPT = 13
    DOCUMENT = 14
    SAYS = 15
    NOT = 16
    THOSE = 17
    VALUE = 18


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
    tags: int = len(Tag)
    """And of ``Tag``."""

    def __post_init__(self) -> None:
        for name in ("rank", "width", "layers", "forms", "tags"):
            check_positive(name, getattr(self, name))
        if not all(isinstance(name, str) for name in (self.encoder, *self.kinds, *self.lists)):
            raise InputError("encoder, kinds and lists must hold text.")
        if self.forms > len(FORMS) or self.tags > len(Tag):
            raise InputError(f"forms must be at most {len(FORMS)}, and tags at most {len(Tag)}.")
        if NO_PLAN not in self.kinds:
            raise InputError(f"kinds must include {NO_PLAN!r}.")

    def to_dict(self) -> dict[str, Any]:
        return {"model_type": MODEL_TYPE, "format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def read(cls, file: Path) -> PlannerConfig:
        values = hub.read_json(file)
        if values.pop("model_type", None) != MODEL_TYPE:
            raise LoadError(f"{file} does not describe a planner. Give a folder that training a planner exported.")
        if (version := values.pop("format_version", None)) not in (*_EARLIER, FORMAT_VERSION):
            raise LoadError(f"{file} has format {version!r}; this release reads {FORMAT_VERSION}. Upgrade mirage-rag.")
        values |= _EARLIER.get(version, {})
        values |= {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
        try:
            return cls(**values)
        except (TypeError, InputError) as error:
            raise LoadError(f"Cannot use {file}: {error} Copy the planner's folder again.") from error
