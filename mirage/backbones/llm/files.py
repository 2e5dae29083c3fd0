"""Loading a language model from a folder in transformers' layout, and saving one whose Llama has been tuned."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from mirage.backbones import published
from mirage.backbones.llm import kernels
from mirage.backbones.llm.language_model import LanguageModel
from mirage.backbones.llm.prompt import ChatPrompt, Prompt
from mirage.backbones.vision.detail import DetailTower
from mirage.errors import InputError
from mirage.runtime import hub

_SMOLVLM_TYPES = ("idefics3", "smolvlm")


def llm_width(folder: Path) -> int:
    settings = hub.read_json(folder / "config.json")
    with hub.loading(folder):
        return settings.get("text_config", settings)["hidden_size"]


def load_language_model(
    folder: Path,
    dtype: torch.dtype,
    device: torch.device | str = "cpu",
    *,
    quantize: str | None = None,
    layout: Callable[[Any], Prompt] | None = None,
) -> LanguageModel:
    """Load SmolVLM as a Llama and a detail tower, or any causal language model as a Llama alone.

    ``layout`` makes a prompt, from the tokenizer, in place of its own chat template. It then has no detail tower.
    """
    import transformers

    device = torch.device(device)
    kind = hub.read_json(folder / "config.json").get("model_type")
    smolvlm = kind in _SMOLVLM_TYPES
    with hub.loading(folder):
        options: dict[str, Any] = {"dtype": dtype, "attn_implementation": kernels.choose_attention(device, dtype)}
        if quantize is not None:
            options["quantization_config"] = kernels.quantization(quantize, dtype)
        if quantize is not None or device.type == "cuda":  # straight there, with no whole copy on the host
            options["device_map"] = {"": device}
        if kind == published.MODEL_TYPE:  # which transformers' automatic classes do not know
            tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
            config = published.Published(folder).llama_config()
            model = hub.load_weights(transformers.LlamaForCausalLM, folder, config=config, **options)
        else:
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            model_class = transformers.AutoModelForImageTextToText if smolvlm else transformers.AutoModelForCausalLM
            model = hub.load_weights(model_class, folder, trust_remote_code=False, **options)
        kernels.keep_trainable(model)
        llama, detail = model, None
        if smolvlm:
            with torch.device("meta"):
                llama = transformers.AutoModelForCausalLM.from_config(model.config.text_config)
            llama.model, llama.lm_head = model.model.text_model, model.lm_head
            detail = None if layout else DetailTower(model.model, hub.image_settings(folder))
        prompt = layout(tokenizer) if layout else ChatPrompt(tokenizer, smolvlm=smolvlm)
        stops = model.generation_config.eos_token_id
        stop_ids = {*(stops if isinstance(stops, list) else [stops]), tokenizer.eos_token_id} - {None}
        if layout:
            stop_ids |= set(prompt.end_of_reply)
        llm = LanguageModel(llama, prompt, detail, sorted(stop_ids), whole=model).eval()
        return llm if "device_map" in options else llm.to(device)


def save_tuned(llm: LanguageModel, source: Path, target: Path) -> None:
    """Write the Llama as it is now. ``source`` is the folder that it was loaded from."""
    if getattr(llm.whole, "is_quantized", False) or llm.has_lora:
        raise InputError("A Llama that is quantized or has LoRA cannot also be tuned in full. Choose one of them.")
    with hub.loading(target):
        llm.whole.save_pretrained(target)
        llm.prompt.tokenizer.save_pretrained(target)
        if llm.whole is not llm.llama:
            (target / "preprocessor_config.json").write_text(json.dumps(hub.image_settings(source), indent=2))
