"""CLIP and SigLIP vision transformers, loaded through open_clip."""

import os
import re
from pathlib import Path
from typing import Any

import open_clip
import torch
from PIL import Image
from torch import nn

from mirage.backbones.vision.encoder import Encoder
from mirage.backbones.vision.pixels import Preprocessing
from mirage.backbones.vision.pooling_head import PoolingHead
from mirage.errors import LoadError
from mirage.runtime import hub
from mirage.runtime.console import say


def load(name: str) -> Encoder:
    """``name`` is a folder, a Hub id, or one of open_clip's own ``ARCHITECTURE:TAG`` pairs."""
    architecture, _, tag = name.partition(":")
    folder = None
    if tag and not os.path.isdir(name):
        if not open_clip.get_pretrained_cfg(architecture, tag):
            known = ", ".join(open_clip.list_pretrained_tags_by_model(architecture)) or "none; check its name"
            raise LoadError(f"open_clip has no weights {tag!r} for {architecture!r}. Its tags are: {known}.")
        say(f"Loading the encoder {name}, which open_clip downloads on first use.")
    else:
        folder = hub.fetch(name, option="encoder", ignore=("model*.safetensors", "pytorch_model*"))
        if not any(folder.glob("*.safetensors")) and not any(folder.glob("*.bin")):  # open_clip would go on at random
            raise LoadError(f"{folder} holds no weights. Put open_clip_model.safetensors in it.")
        architecture, tag = f"local-dir:{folder}", ""
    with hub.loading(folder or name):
        model = open_clip.create_model(architecture, tag or None, require_pretrained=True, weights_only=True).eval()
        tokenizer = open_clip.get_tokenizer(architecture)
    if _pools_class_token(model.visual):
        return OpenClipEncoder(model, tokenizer, folder)
    if _pools_with_probe(model.visual):
        return OpenSiglipEncoder(model, tokenizer, folder)
    raise LoadError(f"The encoder {name} has no pooling head to start from. Give a plain CLIP ViT or SigLIP ViT.")


def _pools_class_token(visual: Any) -> bool:
    if not isinstance(visual, open_clip.transformer.VisionTransformer):
        return False
    block = visual.transformer.resblocks[-1]
    plain = type(block) is open_clip.transformer.ResidualAttentionBlock and isinstance(block.ls_1, nn.Identity)
    return plain and visual.attn_pool is None and visual.pool_type == "tok"


def _pools_with_probe(visual: Any) -> bool:
    trunk = getattr(visual, "trunk", None)
    return getattr(trunk, "global_pool", None) == "map" and hasattr(getattr(trunk, "patch_embed", None), "grid_size")


class _OpenClipBase(Encoder):
    def __init__(self, model: Any, tokenizer: Any, folder: Path | None, *, grid: int, class_tokens: int) -> None:
        settings = open_clip.get_model_preprocess_cfg(model)
        side = settings["size"] if isinstance(settings["size"], int) else settings["size"][0]
        resample = Image.Resampling.BILINEAR if settings["interpolation"] == "bilinear" else Image.Resampling.BICUBIC
        with torch.no_grad():
            text_width = model.encode_text(tokenizer([""])).shape[-1]
        super().__init__(
            vision=model.visual,
            preprocessing=Preprocessing(side, resample.value, tuple(settings["mean"]), tuple(settings["std"])),
            grid=grid,
            class_tokens=class_tokens,
            text_width=text_width,
            text_window=tokenizer.context_length,
            folder=folder,
        )
        self.model = model
        self.tokenizer = tokenizer

    def token_ids(self, phrase: str) -> torch.Tensor:
        # These tokenizers have no switch for reading control text as words, and they cut without a sign.
        # So brackets are set apart, and the phrase fits if one more position leaves its ids as they were.
        words = re.sub(r"([<>]|&)", r" \1 ", phrase)
        ids, longer = (self.tokenizer([words], context_length=self.text_window + spare)[0] for spare in (0, 1))
        if not torch.equal(ids, longer[:-1]):
            raise self._too_long(phrase)
        return ids

    def _text_features(self, ids: torch.Tensor) -> torch.Tensor:
        return self.model.encode_text(ids)


class OpenClipEncoder(_OpenClipBase):
    def __init__(self, model: Any, tokenizer: Any, folder: Path | None) -> None:
        super().__init__(model, tokenizer, folder, grid=model.visual.grid_size[0], class_tokens=1)

    def pooling_head(self) -> PoolingHead:
        block = self.vision.transformer.resblocks[-1]
        width, text_width = self.vision.proj.shape
        projection = nn.Linear(width, text_width, bias=False, device="meta")
        projection.weight = nn.Parameter(self.vision.proj.T.contiguous())
        return PoolingHead(
            heads=block.attn.num_heads,
            qkv_weight=block.attn.in_proj_weight,
            qkv_bias=block.attn.in_proj_bias,
            out=block.attn.out_proj,
            mlp=nn.Sequential(block.ln_2, block.mlp),
            norm=block.ln_1,
            output=nn.Sequential(self.vision.ln_post, projection),
        )

    def _features(self, pixel_values: torch.Tensor) -> torch.Tensor:
        found = self.vision.forward_intermediates(
            pixel_values,
            indices=[-2],
            stop_early=True,
            intermediates_only=True,
            output_fmt="NLC",
            output_extra_tokens=True,
        )
        return torch.cat([found["image_intermediates_prefix"][0], found["image_intermediates"][0]], dim=1)


class OpenSiglipEncoder(_OpenClipBase):
    def __init__(self, model: Any, tokenizer: Any, folder: Path | None) -> None:
        trunk = model.visual.trunk
        pooled = trunk.num_prefix_tokens if trunk.pool_include_prefix else 0
        super().__init__(model, tokenizer, folder, grid=trunk.patch_embed.grid_size[0], class_tokens=pooled)
        self._first_pooled = trunk.num_prefix_tokens - pooled

    def pooling_head(self) -> PoolingHead:
        trunk = self.vision.trunk
        head = trunk.attn_pool
        return PoolingHead(
            heads=head.num_heads,
            qkv_weight=torch.cat([head.q.weight, head.kv.weight]),
            qkv_bias=torch.cat([head.q.bias, head.kv.bias]),
            out=head.proj,
            mlp=nn.Sequential(head.norm, head.mlp),
            probe=head.latent,
            output=nn.Sequential(trunk.fc_norm, trunk.head, self.vision.head),
        )

    def _features(self, pixel_values: torch.Tensor) -> torch.Tensor:
        return self.vision.trunk.forward_features(pixel_values)[:, self._first_pooled :]
