"""Optional kernels for Llama: FlashAttention, and bitsandbytes' 4-bit and 8-bit weights."""

from __future__ import annotations

import logging
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch

from mirage.errors import MissingExtraError, check_option, needs_extra
from mirage.runtime.remote_code import import_bitsandbytes

_log = logging.getLogger("mirage")
# The output layer, and SmolVLM's vision side.
_NEVER_QUANTIZED = ["lm_head", "model.vision_model", "model.connector"]


def choose_attention(device: torch.device, dtype: torch.dtype) -> str:
    """FlashAttention where it can run, and otherwise PyTorch's own fused attention."""
    obstacle = _flash_obstacle(device, dtype)
    _log.info("Attention: %s", f"SDPA, since FlashAttention {obstacle}." if obstacle else "FlashAttention 2.")
    return "sdpa" if obstacle else "flash_attention_2"


def _flash_obstacle(device: torch.device, dtype: torch.dtype) -> str | None:
    if device.type != "cuda":
        return "needs a CUDA device"
    if dtype not in (torch.float16, torch.bfloat16):
        return "needs half precision"
    if find_spec("flash_attn") is None:
        return "is not installed"
    if torch.cuda.get_device_capability(device) < (8, 0):
        return "needs an Ampere GPU or a later one"
    try:  # a wheel built for another torch or GPU fails on import, or only when it is called
        sample = torch.zeros(1, 1, 1, 64, dtype=dtype, device=device)
        import_module("flash_attn").flash_attn_func(sample, sample, sample)
    except Exception as error:
        _log.warning("FlashAttention is installed but does not work, so SDPA is used: %s", error)
        return "is broken"
    return None


def check_quantize(quantize: str | None) -> None:
    if quantize is None:
        return
    check_option("quantize", quantize, ("4bit", "8bit"))
    try:
        import_bitsandbytes()
    except Exception as error:
        raise MissingExtraError(f"{needs_extra(f'quantize={quantize!r}', 'quantize')} ({error})") from error


def quantization(quantize: str, dtype: torch.dtype) -> Any:
    """In 4 bits, QLoRA's settings."""
    import transformers

    return transformers.BitsAndBytesConfig(
        load_in_8bit=quantize == "8bit",
        load_in_4bit=quantize == "4bit",
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=True,
        bnb_4bit_compute_dtype=dtype,
        llm_int8_skip_modules=_NEVER_QUANTIZED,
    )


def keep_trainable(model: torch.nn.Module) -> None:
    """On some CPUs bitsandbytes repacks 4-bit weights at the first reply, into a layout that passes no gradient."""
    for module in model.modules():
        if hasattr(module, "support_avx512bf16_for_cpu"):
            module.support_avx512bf16_for_cpu = False  # type: ignore[assignment]
