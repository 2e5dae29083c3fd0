"""Both architectures with random weights, which cost the same time and memory as the real ones."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from torch import nn

from mirage.backbones.llm import kernels
from mirage.backbones.llm.language_model import LanguageModel
from mirage.backbones.paper.backbone import PaperBackbone
from mirage.backbones.paper.encoder import PatchEncoder
from mirage.backbones.paper.prompt import PaperPrompt
from mirage.config import MirageConfig, PaperSizes
from mirage.model import MirageModel
from mirage.runtime import hub


@dataclass(frozen=True)
class Sizes:
    clip: dict[str, int]
    llama: dict[str, int]
    paper: PaperSizes


@dataclass(frozen=True)
class SmallSizes:
    siglip: dict[str, int]
    siglip_text: dict[str, int]
    detail: dict[str, int]
    llama: dict[str, int]


# CLIP ViT-L/14 at 336 pixels, and Llama 3.1 8B.
PUBLISHED = Sizes(
    clip={
        "hidden_size": 1024,
        "intermediate_size": 4096,
        "num_hidden_layers": 24,
        "num_attention_heads": 16,
        "image_size": 336,
        "patch_size": 14,
    },
    llama={
        "vocab_size": 128_256,
        "hidden_size": 4096,
        "intermediate_size": 14_336,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
    },
    paper=PaperSizes(),
)
# SigLIP 2 base at 224 pixels, and SmolVLM-500M.
_BASE = {"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12}
SHIPPED = SmallSizes(
    siglip=_BASE | {"image_size": 224, "patch_size": 16},
    siglip_text=_BASE | {"vocab_size": 256_000},
    detail=_BASE | {"image_size": 512, "patch_size": 16},
    llama={
        "vocab_size": 49_280,
        "hidden_size": 960,
        "intermediate_size": 2560,
        "num_hidden_layers": 32,
        "num_attention_heads": 15,
        "num_key_value_heads": 5,
    },
)
_TOY = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
_TOY_TOWER, _TOY_TEXT = _TOY | {"image_size": 32, "patch_size": 4}, _TOY | {"vocab_size": 50}
TOY = Sizes(_TOY_TOWER, _TOY_TEXT, PaperSizes(qformer_width=16, qformer_layers=1, retriever_layers=1))
SMALL_TOY = SmallSizes(_TOY_TOWER, _TOY_TEXT, _TOY_TOWER, _TOY_TEXT)
_IMAGE_SETTINGS = {"image_mean": (0.5, 0.5, 0.5), "image_std": (0.25, 0.25, 0.25)}


@torch.no_grad()
def random_model(sizes: Sizes, device: torch.device, dtype: torch.dtype, quantize: str | None = None) -> MirageModel:
    """The paper's. Drawn on ``device``, in the precisions that ``from_pretrained`` would give each part."""
    kernels.check_quantize(quantize)
    config = MirageConfig(
        "random", "random", llm_width=sizes.llama["hidden_size"], architecture="paper", paper=sizes.paper
    )
    with device:
        clip = transformers.CLIPVisionModel(transformers.CLIPVisionConfig(**sizes.clip))
        backbone = PaperBackbone(config, PatchEncoder(clip, _IMAGE_SETTINGS, None, identity="random"), "random")
    for parameter in (*backbone.encoder.parameters(), *backbone.retriever.parameters()):
        parameter.data = parameter.data.to(dtype)
    backbone.quantize = quantize
    backbone.retriever.output_layer.bias.fill_(10)  # every image passes, so that Llama always reads all k
    # With no stop token, every reply has its full length.
    backbone.llm = LanguageModel(
        _llama(sizes.llama, device, dtype, quantize), PaperPrompt(_tokenizer()), None, stop_ids=[]
    )
    return MirageModel(backbone).requires_grad_(False)


def write_small_parts(sizes: SmallSizes, folder: Path, device: torch.device) -> MirageConfig:
    """An encoder and a SmolVLM in transformers' layout, so that they load as the real ones do."""
    ids = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 3}
    siglip = transformers.SiglipConfig(text_config=sizes.siglip_text | ids, vision_config=sizes.siglip)
    llama = sizes.llama | ids | {"model_type": "llama", "max_position_embeddings": 8192}
    smolvlm = transformers.Idefics3Config(text_config=llama, vision_config=sizes.detail, scale_factor=4, pad_token_id=3)
    parts = {
        "encoder": (transformers.SiglipModel, siglip),
        "llm": (transformers.Idefics3ForConditionalGeneration, smolvlm),
    }
    for name, (model_class, config) in parts.items():
        with device:  # where they are drawn far faster
            model = model_class(config)
        with hub.loading(folder / name):
            model.to("cpu", torch.bfloat16).save_pretrained(folder / name)
            _tokenizer().save_pretrained(folder / name)
        (folder / name / "preprocessor_config.json").write_text(json.dumps(_IMAGE_SETTINGS))
    return MirageConfig(str(folder / "encoder"), str(folder / "llm"))


@torch.no_grad()
def random_small_model(config: MirageConfig, device: torch.device, dtype: torch.dtype, quantize: Any) -> MirageModel:
    """With no planner, which needs a download. So, like the paper's, it reads the best matches of a whole question."""
    model = MirageModel(config, device=device, dtype=dtype, quantize=quantize)
    model.pipeline.planner = None
    model.backbone.retriever.get_parameter("bias").fill_(100)  # every image passes
    model.backbone.load_llm().stop_ids = []
    return model


def _llama(sizes: dict[str, int], device: torch.device, dtype: torch.dtype, quantize: str | None) -> Any:
    """A matrix at a time, so that a quantized one never exists whole in half precision."""
    config = transformers.LlamaConfig(**sizes)
    attention = kernels.choose_attention(device, dtype)
    with torch.device("meta"):
        llama = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype, attn_implementation=attention)
    with device:
        llama.model.rotary_emb = type(llama.model.rotary_emb)(config)
    for name, module in list(llama.named_modules()):
        if (weight := getattr(module, "weight", None)) is None:
            continue
        values = torch.ones(weight.shape, dtype=dtype, device=device)
        module.weight = nn.Parameter(values if values.ndim == 1 else values.normal_(std=0.02), requires_grad=False)
        if quantize is not None and isinstance(module, nn.Linear) and module is not llama.lm_head:
            llama.set_submodule(name, _quantized(module, quantize, dtype))
            del module.weight
    kernels.keep_trainable(llama)
    return llama


def _quantized(layer: nn.Linear, quantize: str, dtype: torch.dtype) -> nn.Module:
    import bitsandbytes

    settings, shape = kernels.quantization(quantize, dtype), (layer.in_features, layer.out_features)
    small: Any
    if quantize == "4bit":
        storage = {
            "quant_type": settings.bnb_4bit_quant_type,
            "compress_statistics": settings.bnb_4bit_use_double_quant,
        }
        small = bitsandbytes.nn.Linear4bit(*shape, bias=False, compute_dtype=dtype, device="meta", **storage)
        small.weight = bitsandbytes.nn.Params4bit(layer.weight.data, requires_grad=False, module=small, **storage)
    else:
        small = bitsandbytes.nn.Linear8bitLt(
            *shape, bias=False, has_fp16_weights=False, threshold=settings.llm_int8_threshold, device="meta"
        )
        small.weight = bitsandbytes.nn.Int8Params(layer.weight.data.cpu(), requires_grad=False, has_fp16_weights=False)
    return small.to(layer.weight.device)  # which is when bitsandbytes quantizes


def _tokenizer() -> Any:
    """One token to a word or a punctuation mark, which is close to what Llama 3 gives for plain English."""
    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({"word": 0, "<s>": 1, "</s>": 2, "<pad>": 3}, unk_token="word")
    )
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, bos_token="<s>", eos_token="</s>", pad_token="<pad>"
    )
