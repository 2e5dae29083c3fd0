"""SigLIP and CLIP, loaded through transformers."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn

from mirage.backbones.vision.encoder import Encoder
from mirage.backbones.vision.int8 import Int8Blocks
from mirage.backbones.vision.pixels import Preprocessing
from mirage.backbones.vision.pooling_head import PoolingHead
from mirage.errors import LoadError
from mirage.runtime import hub


def load(name: str) -> Encoder:
    folder = hub.fetch(name, option="encoder", ignore=("open_clip*",))
    kind = hub.read_json(folder / "config.json").get("model_type")
    if kind not in ("siglip", "clip"):
        raise LoadError(f"The encoder {name} is a {kind!r} model. Give a CLIP or fixed-resolution SigLIP model.")
    with hub.loading(folder):
        if kind == "siglip":
            return SiglipEncoder(hub.load_weights(transformers.SiglipModel, folder, dtype=torch.float32), folder)
        return ClipEncoder(hub.load_weights(transformers.CLIPModel, folder, dtype=torch.float32), folder)


class _TransformersEncoder(Encoder):
    def __init__(self, model: Any, folder: Path, *, class_tokens: int, text_width: int) -> None:
        vision = model.config.vision_config
        super().__init__(
            vision=model.vision_model,
            preprocessing=Preprocessing.from_transformers(hub.image_settings(folder), vision.image_size),
            grid=vision.image_size // vision.patch_size,
            class_tokens=class_tokens,
            text_width=text_width,
            text_window=model.config.text_config.max_position_embeddings,
            folder=folder,
        )
        self.int8 = Int8Blocks(self.vision.encoder.layers)
        self.text = model.text_model
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)

    def _features(self, pixel_values: torch.Tensor) -> torch.Tensor:
        if self.fast and self.int8.usable:
            return self._around_blocks(self.vision.embeddings(pixel_values))
        return self.vision(pixel_values=pixel_values).last_hidden_state

    @abstractmethod
    def _around_blocks(self, patches: torch.Tensor) -> torch.Tensor:
        """What the tower makes of its embedded patches, with the blocks in 8 bits."""

    def _token_ids(self, phrase: str) -> torch.Tensor:
        # SigLIP pools its last position, so it needs the full padding that it was trained with.
        ids = self.tokenizer(
            phrase, padding="max_length", max_length=self.text_window, split_special_tokens=True, verbose=False
        )["input_ids"]
        if len(ids) > self.text_window:
            raise self._too_long(phrase)
        return torch.tensor(ids)


class SiglipEncoder(_TransformersEncoder):
    def __init__(self, model: Any, folder: Path) -> None:
        super().__init__(model, folder, class_tokens=0, text_width=model.config.vision_config.hidden_size)
        self.vision.use_head = False

    def _around_blocks(self, patches: torch.Tensor) -> torch.Tensor:
        return self.vision.post_layernorm(self.int8(patches))

    def pooling_head(self) -> PoolingHead:
        head = self.vision.head
        return PoolingHead(
            heads=head.attention.num_heads,
            qkv_weight=head.attention.in_proj_weight,
            qkv_bias=head.attention.in_proj_bias,
            out=head.attention.out_proj,
            mlp=nn.Sequential(head.layernorm, head.mlp),
            probe=head.probe,
        )

    def _text_features(self, ids: torch.Tensor) -> torch.Tensor:
        return self.text(input_ids=ids).pooler_output


class ClipEncoder(_TransformersEncoder):
    def __init__(self, model: Any, folder: Path) -> None:
        super().__init__(model, folder, class_tokens=1, text_width=model.config.projection_dim)
        self.visual_projection = model.visual_projection
        self.text_projection = model.text_projection
        # Taken out of the tower, which then ends on the features that this block pools.
        self.last_block = self.vision.encoder.layers.pop(-1)

    def _around_blocks(self, patches: torch.Tensor) -> torch.Tensor:
        return self.int8(self.vision.pre_layrnorm(patches))

    def pooling_head(self) -> PoolingHead:
        block = self.last_block
        projections = [block.self_attn.q_proj, block.self_attn.k_proj, block.self_attn.v_proj]
        return PoolingHead(
            heads=self.vision.config.num_attention_heads,
            qkv_weight=torch.cat([layer.weight for layer in projections]),
            qkv_bias=torch.cat([layer.bias for layer in projections]),
            out=block.self_attn.out_proj,
            mlp=nn.Sequential(block.layer_norm2, block.mlp),
            norm=block.layer_norm1,
            output=nn.Sequential(self.vision.post_layernorm, self.visual_projection),
        )

    def _text_features(self, ids: torch.Tensor) -> torch.Tensor:
        return self.text_projection(self.text(input_ids=ids).pooler_output)
