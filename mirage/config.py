"""The one description of a model, stored as ``config.json`` beside its weights."""

from __future__ import annotations

import dataclasses
import difflib
from dataclasses import dataclass, field
from typing import Any, get_type_hints

from mirage.errors import InputError, check_positive
from mirage.presence import Presence

FORMAT_VERSION = 1
MODEL_TYPE = "mirage-rag"


@dataclass(frozen=True)
class MirageConfig:
    encoder: str
    """A folder or Hub id of a CLIP or SigLIP model; ``open_clip:`` in front loads it through open_clip."""
    llm: str
    """A folder or Hub id of a Llama-family model. SmolVLM brings the vision tower of the detail reader too."""
    llm_width: int
    encoder_fingerprint: str | None = None
    """The encoder weights that the saved parts were fitted to."""
    grids: tuple[int, ...] = (1, 1, 1, 2, 5)
    """One Q-Former query per cell of each grid: three for the whole image, 2 x 2 and 5 x 5 make 32."""
    calibrated: bool = False
    """Whether the scores and the presence model were fitted for this encoder."""
    compressed_trained: bool = False
    """Whether Llama has been taught to read the 32 tokens. Until then the projector is random, and is not saved."""
    presence: Presence = field(default_factory=Presence)
    keep_margin: float = 2.0
    """Beside the best match, likely images are kept while their logit is within this of its own."""
    max_kept: int = 3
    """The most images read when the caller gives no ``k``."""
    detail_tiles: int = 4
    """Close-ups of large photos, shared among the kept images, that the detail reader sees beside each whole."""

    def __post_init__(self) -> None:
        for name in ("llm_width", "max_kept", "detail_tiles"):
            check_positive(name, getattr(self, name))
        for grid in self.grids or (0,):
            check_positive("each of grids", grid)

    def to_dict(self) -> dict[str, Any]:
        return {"model_type": MODEL_TYPE, "format_version": FORMAT_VERSION, **dataclasses.asdict(self)}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> MirageConfig:
        values = dict(values)
        if (kind := values.pop("model_type", None)) != MODEL_TYPE:
            raise InputError(
                f"Its model_type is {kind!r}, not {MODEL_TYPE!r}. Give a folder written by `save_pretrained`; "
                "a CLIP or SigLIP model goes in `encoder`."
            )
        if (version := values.pop("format_version", None)) != FORMAT_VERSION:
            raise InputError(f"It has format {version!r} and this release reads {FORMAT_VERSION}. Upgrade mirage-rag.")
        return _build(cls, values)


def _build(cls: type, values: dict[str, Any]) -> Any:
    types = get_type_hints(cls)
    for name in values.keys() - types.keys():
        nearest = difflib.get_close_matches(name, types, n=1, cutoff=0)[0]
        raise InputError(f"Unknown setting {name!r}. Did you mean {nearest!r}?")
    for setting in dataclasses.fields(cls):
        if setting.default is setting.default_factory is dataclasses.MISSING and setting.name not in values:
            raise InputError(f"The setting {setting.name!r} is missing. Add it.")
    return cls(**{name: _convert(name, value, types[name]) for name, value in values.items()})


def _convert(name: str, value: Any, kind: Any) -> Any:
    if kind is Presence and isinstance(value, dict):
        return _build(Presence, value)
    if kind == tuple[int, ...]:
        if isinstance(value, list | tuple):
            return tuple(value)
    elif isinstance(value, int | float if kind is float else kind):
        return value
    raise InputError(f"The setting {name!r} must be of type {getattr(kind, '__name__', kind)}, not {value!r}.")
