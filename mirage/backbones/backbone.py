"""The seam between the neural parts and everything that uses them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch

from mirage.backbones.llm.language_model import LanguageModel
from mirage.backbones.vision.encoder import VisionTower
from mirage.config import MirageConfig
from mirage.errors import InputError
from mirage.plans.checking import MAX_TEXT
from mirage.plans.phrases import Phrase

EVERYDAY, LABELLED = 1.0, 2.0
"""Familiarities: of a word that people often used of the training photos, and of one that had labels there."""


class Probe(NamedTuple):
    """Roughly how an image is scored: by its tokens' products with ``direction``."""

    direction: torch.Tensor
    wholeness: float
    """The share of the first token, against the best."""


class Subject(NamedTuple):
    """A thing to draw a box around."""

    embedded: torch.Tensor
    attributes: tuple[tuple[str, ...], ...] = ()
    """As a ``Part`` has them. They tell it from others of its kind."""


class Judge(Protocol):
    """What a backbone makes of one phrase, beyond its retriever's logit."""

    @property
    def familiarity(self) -> float:
        """From 0, for words that it never met in training, to ``LABELLED``."""

    @property
    def subject(self) -> Subject:
        """The first thing that it names."""

    @property
    def base_shift(self) -> float:
        """What to add to its base logit."""

    @property
    def changes_logits(self) -> bool: ...

    def described(self, tokens: torch.Tensor) -> torch.Tensor:
        """[images]: the log-probability that its attributes are right, if its things are there."""

    def __call__(self, tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        """Stored tokens, and their logits for the whole phrase -> the judged logits, [images]."""


class Backbone(Protocol):
    """Images to tokens; tokens and phrases to logits; tokens to Llama's inputs."""

    config: MirageConfig
    name: str
    """Keeps its automatic indexes apart from other models'."""
    token_width: int

    @property
    def projector(self) -> torch.nn.Module: ...

    @property
    def encoder(self) -> VisionTower: ...

    @property
    def device(self) -> torch.device: ...

    @property
    def fingerprint(self) -> str:
        """Of everything that shapes an image's tokens."""

    @property
    def tokens_per_image(self) -> int: ...

    @property
    def token_dtype(self) -> torch.dtype:
        """Tokens are rounded to this whether or not they are stored, so that files and their index score alike."""

    @property
    def packs_tokens(self) -> bool:
        """Whether they are then packed into 4 bits, in which form ``score`` takes them too."""

    @property
    def has_planner(self) -> bool:
        """Whether its retriever matches phrases, rather than whole questions."""

    @property
    def llama_reads_tokens(self) -> bool: ...

    def features(self, pixels: torch.Tensor) -> torch.Tensor:
        """[images, side, side, 3] bytes -> the frozen encoder's [images, positions, width]"""

    def compress(self, features: torch.Tensor) -> torch.Tensor:
        """-> [images, tokens, width]"""

    def pool(self, tokens: torch.Tensor) -> torch.Tensor:
        """One image's [tokens, width] -> [width], for the whole of it."""

    def embed(self, phrases: Sequence[str]) -> Sequence[torch.Tensor]:
        """Each phrase in the form that ``score`` takes."""

    def score(self, tokens: torch.Tensor, embedded: Sequence[torch.Tensor]) -> torch.Tensor:
        """Logits of relevance, [images, phrases]. No image affects another's."""

    def score_crops(self, features: torch.Tensor, embedded: Sequence[torch.Tensor]) -> torch.Tensor:
        """The same, from the features of crops around where ``locate`` says."""

    def probes(self, embedded: Sequence[torch.Tensor]) -> list[Probe]:
        """One for each phrase, or none if scores are no such products."""

    def base_logits(self, embedded: Sequence[torch.Tensor]) -> torch.Tensor | None:
        """[phrases]: the logit for a photo, sight unseen. None if the retriever knows no base rates."""

    def is_a_noun(self, words: str) -> bool:
        """Whether it knows them as the name of one kind of thing, such as "Tibetan terrier" or "metal detector"."""

    def judge(self, phrase: Phrase) -> Judge | None:
        """None if its logits are to stand as they are."""

    def has_a_place(self, embedded: torch.Tensor) -> bool:
        """Whether ``locate`` can tell where it lies. A whole scene lies in no one place."""

    def locate(self, tokens: torch.Tensor, subject: Subject) -> torch.Tensor:
        """[images, 4]: the box around one instance, in shares of each image."""

    def count(self, tokens: torch.Tensor, embedded: torch.Tensor) -> torch.Tensor:
        """[images, numbers from 1]: the log-probability of so many of a thing that is there. Needs a counter."""

    def relevance_loss(self, logits: torch.Tensor, labels: torch.Tensor, positive_weight: float) -> torch.Tensor:
        """The weighted binary cross-entropy of each logit."""

    def project(self, tokens: torch.Tensor) -> torch.Tensor:
        """-> [images, tokens, Llama's width]"""

    def load_llm(self) -> LanguageModel:
        """Loaded by the first call."""


def searchable(backbone: Backbone, text: str) -> str:
    """As much of its start as the text encoder takes."""
    text = " ".join(text.split())[:MAX_TEXT]
    while len(text) > 1:
        try:
            backbone.embed([text])
            break
        except InputError:  # raised before any of it is encoded
            text = text.rpartition(" ")[0] or text[:-1]
    return text
