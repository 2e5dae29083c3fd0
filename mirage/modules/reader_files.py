"""Loading a reader from a folder in transformers' layout, and saving one whose Llama has been tuned."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import torch
import transformers

from mirage import hub
from mirage.errors import InputError
from mirage.modules import kernels, lora
from mirage.modules.detail import DetailTower
from mirage.modules.prompt import ChatPrompt, Prompt
from mirage.modules.reader import Reader
from mirage.paper import published
from mirage.paper.prompt import PaperPrompt

_SMOLVLM_TYPES = ("idefics3", "smolvlm")


def llm_width(folder: Path) -> int:
    settings = hub.read_json(folder / "config.json")
    with hub.loading(folder):
        return settings.get("text_config", settings)["hidden_size"]


def load_reader(
    folder: Path,
    dtype: torch.dtype,
    device: torch.device | str = "cpu",
    *,
    quantize: str | None = None,
    paper: bool = False,
) -> Reader:
    """Load SmolVLM as a Llama and a detail tower, or any causal language model as a Llama alone.

    With ``paper`` it is prompted as in the paper, and has no detail tower.
    """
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
        llama, detail = model, None
        if smolvlm:
            with torch.device("meta"):
                llama = transformers.AutoModelForCausalLM.from_config(model.config.text_config)
            llama.model, llama.lm_head = model.model.text_model, model.lm_head
            detail = None if paper else DetailTower(model.model, hub.image_settings(folder))
        prompt: Prompt = PaperPrompt(tokenizer) if paper else ChatPrompt(tokenizer, smolvlm=smolvlm)
        stops = model.generation_config.eos_token_id
        stop_ids = {*(stops if isinstance(stops, list) else [stops]), tokenizer.eos_token_id} - {None}
        if paper:
            stop_ids |= set(prompt.end_of_reply)
        reader = Reader(llama, prompt, detail, sorted(stop_ids), whole=model).eval()
        return reader if "device_map" in options else reader.to(device)


def save_tuned(reader: Reader, source: Path, target: Path) -> None:
    """Write the Llama as it is now. ``source`` is the folder that it was loaded from."""
    if getattr(reader.whole, "is_quantized", False) or lora.parameters(reader.llama):
        raise InputError("A Llama that is quantized or has LoRA cannot also be tuned in full. Choose one of them.")
    with hub.loading(target):
        reader.whole.save_pretrained(target)
        reader.prompt.tokenizer.save_pretrained(target)
        if reader.whole is not reader.llama:
            (target / "preprocessor_config.json").write_text(json.dumps(hub.image_settings(source), indent=2))
