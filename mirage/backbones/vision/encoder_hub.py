"""SigLIP and CLIP, from checkpoints in transformers' format."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import sentencepiece
import torch
from torch import nn

from mirage.backbones.vision import siglip
from mirage.backbones.vision.encoder import Encoder
from mirage.backbones.vision.int8 import Int8Blocks
from mirage.backbones.vision.pixels import Preprocessing
from mirage.backbones.vision.pooling_head import PoolingHead
from mirage.errors import LoadError
from mirage.runtime import hub, onednn

_INT8_PHRASES = 4  # which share one reading of the weights


def load(name: str) -> Encoder:
    folder = hub.fetch(name, option="encoder", ignore=("open_clip*",))
    kind = hub.read_json(folder / "config.json").get("model_type")
    if kind not in ("siglip", "clip"):
        raise LoadError(f"The encoder {name} is a {kind!r} model. Give a CLIP or fixed-resolution SigLIP model.")
    with hub.naming(folder):
        return SiglipEncoder(folder) if kind == "siglip" else ClipEncoder(hub.load_base_model(folder), folder)


def _tokenizer(folder: Path) -> tuple[Callable[[str], list[int]], int]:
    """From a phrase to its ids, and the id that pads them."""
    settings = hub.read_json(folder / "tokenizer_config.json")
    if settings.get("tokenizer_class") == "GemmaTokenizer" and (file := folder / "tokenizer.model").exists():
        # SigLIP 2's. As JSON, its 256,000 pieces take twenty times as long to load.
        pieces = sentencepiece.SentencePieceProcessor(model_proto=file.read_bytes())
        return partial(pieces.encode, add_eos=True), pieces.pad_id()
    import transformers

    with hub.loading(folder):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    return partial(tokenizer.encode, split_special_tokens=True, verbose=False), tokenizer.pad_token_id


class _HubEncoder(Encoder):
    def __init__(self, vision: Any, text: Any, folder: Path, *, side: int, patch: int, **rest: Any) -> None:
        preprocessing = Preprocessing.from_transformers(hub.image_settings(folder), side)
        super().__init__(vision=vision, preprocessing=preprocessing, grid=side // patch, folder=folder, **rest)
        self.int8 = Int8Blocks(self.vision.encoder.layers)
        self.text = text
        self._tokenize, self._pad = _tokenizer(folder)

    def _features(self, pixel_values: torch.Tensor) -> torch.Tensor:
        if not (self.fast and self.int8.usable):
            return self._around(self._plain_blocks, self.vision.embeddings(pixel_values))
        with onednn.Products():
            patches = self.vision.embeddings(pixel_values)
        return self._around(self.int8, patches)

    @abstractmethod
    def _plain_blocks(self, hidden: torch.Tensor) -> torch.Tensor: ...

    @abstractmethod
    def _around(self, blocks: Callable[[torch.Tensor], torch.Tensor], patches: torch.Tensor) -> torch.Tensor:
        """What the tower makes of its embedded patches."""

    def token_ids(self, phrase: str) -> torch.Tensor:
        if len(ids := self._tokenize(phrase)) > self.text_window:
            raise self._too_long(phrase)
        # SigLIP pools its last position, so it needs the full padding that it was trained with.
        return torch.tensor(ids + [self._pad] * (self.text_window - len(ids)))


class SiglipEncoder(_HubEncoder):
    def __init__(self, folder: Path) -> None:
        config = hub.read_json(folder / "config.json")
        seeing, reading = (siglip.Sizes.of(config.get(f"{tower}_config", {})) for tower in ("vision", "text"))
        with torch.device("meta"):
            towers = nn.ModuleDict({"vision_model": siglip.Vision(seeing), "text_model": siglip.Text(reading)})
        hub.fill(towers, folder)
        sizes = {"side": seeing.image_size, "patch": seeing.patch_size, "text_window": reading.max_position_embeddings}
        vision, text = towers.values()
        super().__init__(vision, text, folder, class_tokens=0, text_width=seeing.hidden_size, **sizes)
        self._int8_text = Int8Blocks(self.text.encoder.layers)

    def _plain_blocks(self, hidden: torch.Tensor) -> torch.Tensor:
        return self.vision.encoder(hidden)

    def _around(self, blocks: Callable[[torch.Tensor], torch.Tensor], patches: torch.Tensor) -> torch.Tensor:
        return self.vision.post_layernorm(blocks(patches))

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

    @property
    def _reads_in_int8(self) -> bool:
        return self.fast and self._int8_text.usable

    @property
    def _phrases_at_once(self) -> int:
        return _INT8_PHRASES if self._reads_in_int8 else super()._phrases_at_once

    def _text_features(self, ids: torch.Tensor) -> torch.Tensor:
        if not self._reads_in_int8:
            return self.text(ids)
        # Sums of integers are the same in any batch. The head's are not, so it takes each phrase alone.
        return torch.cat([*map(self.text.pool, self._int8_text(self.text.embed(ids), siglip.POOLED).split(1))])


class ClipEncoder(_HubEncoder):
    def __init__(self, model: Any, folder: Path) -> None:
        config, vision = model.config, model.config.vision_config
        sizes = {"side": vision.image_size, "patch": vision.patch_size, "text_width": config.projection_dim}
        window = config.text_config.max_position_embeddings
        super().__init__(model.vision_model, model.text_model, folder, class_tokens=1, text_window=window, **sizes)
        self.visual_projection = model.visual_projection
        self.text_projection = model.text_projection
        # Taken out of the tower, which then ends on the features that this block pools.
        self.last_block = self.vision.encoder.layers.pop(-1)

    def _plain_blocks(self, hidden: torch.Tensor) -> torch.Tensor:
        return self.vision.encoder(inputs_embeds=hidden).last_hidden_state

    def _around(self, blocks: Callable[[torch.Tensor], torch.Tensor], patches: torch.Tensor) -> torch.Tensor:
        return blocks(self.vision.pre_layrnorm(patches))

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
