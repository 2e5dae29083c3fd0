"""The paper's encoder: CLIP's vision tower, read at its second-to-last block, on pictures padded to a square."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from mirage.backbones.vision.encoder import VisionTower
from mirage.backbones.vision.pixels import Preprocessing
from mirage.errors import LoadError
from mirage.media.square import Square
from mirage.runtime import hub


@dataclass(frozen=True)
class PaddedPreprocessing(Preprocessing):
    """The authors' steps, since their weights were trained on the result. But a photo is first turned upright."""

    @property
    def square(self) -> Square:
        return Square(self.side, self.resample, padding=[int(255 * channel) for channel in self.mean])


class PatchEncoder(VisionTower):
    """Takes over ``model``, a ``CLIPVisionModel``. The retriever reads text through Llama, so it has no text tower."""

    def __init__(
        self, model: Any, image_settings: dict[str, Any], folder: Path | None, identity: str | None = None
    ) -> None:
        sizes = model.config
        vision = getattr(model, "vision_model", model)  # older releases of transformers wrap it
        vision.encoder.layers.pop(-1)
        vision.post_layernorm = nn.Identity()
        super().__init__(
            vision=vision,
            preprocessing=PaddedPreprocessing.from_transformers(image_settings, sizes.image_size),
            grid=sizes.image_size // sizes.patch_size,
            class_tokens=0,
            folder=folder,
            identity=identity,
        )
        self.width: int = sizes.hidden_size
        self.frozen()

    def _features(self, pixel_values: torch.Tensor) -> torch.Tensor:
        return self.vision(pixel_values=pixel_values).last_hidden_state[:, 1:]  # without the class token


def load_patch_encoder(name: str) -> PatchEncoder:
    """Load in float32 on the CPU."""
    import transformers

    folder = hub.fetch(name, option="encoder", ignore=("open_clip*",))
    settings = hub.read_json(folder / "config.json")
    if (kind := settings.get("model_type")) not in ("clip", "clip_vision_model"):
        raise LoadError(
            f"The encoder {name} is a {kind!r} model, and the paper's architecture needs a CLIP. "
            "Give one such as openai/clip-vit-large-patch14-336."
        )
    with hub.loading(folder):
        sizes = transformers.CLIPVisionConfig.from_dict(settings.get("vision_config", settings))
        model = hub.load_weights(transformers.CLIPVisionModel, folder, config=sizes, dtype=torch.float32)
        return PatchEncoder(model, hub.image_settings(folder), folder)
