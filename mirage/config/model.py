"""The one description of a model, stored as ``config.json`` beside its weights."""

from __future__ import annotations

import dataclasses
import difflib
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, get_args, get_origin, get_type_hints

from mirage.config.calibration import Judging, ScanSettings, Verdict
from mirage.errors import InputError, check_option, check_positive
from mirage.plans.vocabulary import Vocabulary

FORMAT_VERSION = 3  # each adds settings, and 2 drops `presence`
MODEL_TYPE = "mirage-rag"
HEADS = {"crop_scorer": False, "counter": False, "locator": False, "rivals": 0, "attributes": ()}
"""The optional parts that are fitted to a retriever's scores, each with the setting that leaves it out."""
# The settings that each architecture has no use for, and does not store.
_UNUSED = {
    "small": ("paper",),
    "paper": (
        *("grids", "always_compressed", "description_penalty", "verdict", "judging", "scan", "vocabulary"),
        *("keep_margin", "detail_tiles", "lexicon", *HEADS),
    ),
}


@dataclass(frozen=True)
class PaperSizes:
    """The parts of the paper's architecture that neither CLIP nor Llama decides. The defaults are as published."""

    queries: int = 32
    qformer_width: int = 1024
    qformer_layers: int = 4
    qformer_feed_forward: int = 1024
    retriever_layers: int = 12
    retriever_feed_forward: int = 2048
    retriever_positions: int = 5000
    heads: int = 8
    """Of both. The published settings say 12 for the Q-Former, under a name that the authors' code never reads."""
    context: int = 2048
    """The longest sequence that Llama was trained to read."""
    dropout: float = 0.1

    def __post_init__(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            (_check_dropout if name == "dropout" else check_positive)(name, value)


@dataclass(frozen=True)
class Lora:
    """Low-rank corrections to Llama. The defaults are the paper's."""

    rank: int = 128
    alpha: float = 256
    dropout: float = 0.05
    targets: tuple[str, ...] = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")

    def __post_init__(self) -> None:
        check_positive("rank", self.rank)
        _check_dropout("dropout", self.dropout)
        if not self.targets:
            raise InputError("LoRA's targets are empty. Name some of Llama's layers, such as q_proj.")


@dataclass(frozen=True)
class LexiconSize:
    """The words that the default architecture's projector can spell."""

    things: int
    others: int

    def __post_init__(self) -> None:
        check_positive("things", self.things)
        check_positive("others", self.others)


@dataclass(frozen=True)
class MirageConfig:
    """A model's parts. ``MirageModel(config)`` builds one afresh around the pretrained encoder and language model."""

    encoder: str
    """A folder or Hub id of a CLIP or SigLIP model; ``open_clip:`` in front loads it through open_clip."""
    llm: str
    """A folder or Hub id of a Llama-family model. SmolVLM brings the vision tower of the detail reader too."""
    _: KW_ONLY
    llm_width: int = 0
    """Read from ``llm`` when a model is built afresh."""
    architecture: str = "small"
    """``"small"``, whose parts start from the encoder's own pooling head, or ``"paper"``."""
    compressor: str = "qformer"
    """What shortens an image's patches: ``"qformer"``, ``"max_pool"`` (3 x 3), ``"average"`` or ``"none"``."""
    paper: PaperSizes = field(default_factory=PaperSizes)
    lexicon: LexiconSize | None = None
    lora: Lora | None = None
    encoder_fingerprint: str | None = None
    """The encoder weights that the saved parts were fitted to."""
    grids: tuple[int, ...] = (1, 1, 1, 2, 5)
    """One Q-Former query per cell of each grid: three for the whole image, 2 x 2 and 5 x 5 make 32."""
    calibrated: bool = False
    """Whether the scores and the weights below were fitted for this encoder."""
    compressed_trained: bool = False
    """Whether Llama has been taught to read the 32 tokens. Until then the projector is random, and is not saved."""
    crop_scorer: bool = False
    """Whether crops have a trained scorer of their own. Without one, they are scored as any image is."""
    counter: bool = False
    """Whether it has a head that counts things from the tokens. Without one, only a reader can count."""
    locator: bool = False
    """Whether it has a head that draws a box from the tokens. Without one, a box is of the best-matching cells."""
    rivals: int = 0
    """How many words it holds to weigh an unfamiliar phrase against."""
    attributes: tuple[tuple[str, ...], ...] = ()
    """Families of words that exclude one another, such as the colours, which it can tell of a thing."""
    always_compressed: bool = False
    """Whether ``reader="auto"`` means the 32 tokens for every question, and not only for whether a thing is there."""
    description_penalty: float = 0.0
    """Logits taken from a whole description's scores and base rate, since an image that fits half of it scores well."""
    verdict: Verdict = field(default_factory=Verdict)
    judging: Judging = field(default_factory=Judging)
    scan: ScanSettings = field(default_factory=ScanSettings)
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    keep_margin: float = 2.0
    """Beside the best match, likely images are kept while their logit is within this of its own."""
    max_kept: int = 3
    """The most images read when the caller gives no ``k``."""
    detail_tiles: int = 4
    """Close-ups of large photos, shared among the kept images, that the detail reader sees beside each whole."""

    def __post_init__(self) -> None:
        check_option("architecture", self.architecture, tuple(_UNUSED))
        check_option("compressor", self.compressor, ("qformer", "max_pool", "average", "none"))
        check_positive("llm_width", self.llm_width or 1)
        for name in ("max_kept", "detail_tiles"):
            check_positive(name, getattr(self, name))
        for grid in self.grids:
            check_positive("each of grids", grid)
        for head in HEADS:
            if getattr(self, head) and (self.architecture, self.compressor) != ("small", "qformer"):
                raise InputError(f"Only the default architecture's Q-Former can have {head!r}. Leave it out.")
        if len(self.grids) < 2 or self.grids[0] != 1:
            raise InputError(f"grids must begin with 1, the encoder's own vector, and then go on, unlike {self.grids}.")

    def to_dict(self) -> dict[str, Any]:
        values = dataclasses.asdict(self)
        for name in _UNUSED[self.architecture]:
            del values[name]
        return {"model_type": MODEL_TYPE, "format_version": FORMAT_VERSION, **values}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> MirageConfig:
        values = dict(values)
        if (kind := values.pop("model_type", None)) != MODEL_TYPE:
            raise InputError(
                f"Its model_type is {kind!r}, not {MODEL_TYPE!r}. Give a folder written by `save_pretrained`; "
                "a CLIP or SigLIP model goes in `encoder`."
            )
        if (version := values.pop("format_version", None)) not in (1, 2, FORMAT_VERSION):
            raise InputError(f"It has format {version!r} and this release reads {FORMAT_VERSION}. Upgrade mirage-rag.")
        if version == 1:
            values.pop("presence", None)
        return _build(cls, values)


def _check_dropout(name: str, value: float) -> None:
    if not 0 <= value < 1:
        raise InputError(f"{name} must be at least 0 and below 1, not {value!r}.")


def _build(cls: type, values: dict[str, Any]) -> Any:
    types = {name: kind for name, kind in get_type_hints(cls).items() if kind is not KW_ONLY}
    for name in values.keys() - types.keys():
        nearest = difflib.get_close_matches(name, types, n=1, cutoff=0)[0]
        raise InputError(f"Unknown setting {name!r}. Did you mean {nearest!r}?")
    for setting in dataclasses.fields(cls):
        if setting.default is setting.default_factory is dataclasses.MISSING and setting.name not in values:
            raise InputError(f"The setting {setting.name!r} is missing. Add it.")
    return cls(**{name: _convert(name, value, types[name]) for name, value in values.items()})


def _convert(name: str, value: Any, kind: Any) -> Any:
    if type(None) in get_args(kind):
        return None if value is None else _convert(name, value, get_args(kind)[0])
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return _build(kind, value)
    if get_origin(kind) in (tuple, Sequence):
        if isinstance(value, list | tuple):
            return tuple(_convert(name, item, get_args(kind)[0]) for item in value)
    elif isinstance(value, int | float if kind is float else kind):
        return value
    raise InputError(f"The setting {name!r} must be of type {getattr(kind, '__name__', kind)}, not {value!r}.")
