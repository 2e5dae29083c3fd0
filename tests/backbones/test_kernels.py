import importlib.machinery
import logging
import sys
import types

import pytest
import torch

from mirage import MirageError, MirageModel
from mirage.backbones.llm import kernels


def fails(*_):
    raise RuntimeError("no kernel image is available")


@pytest.mark.parametrize(
    ("device", "dtype", "capability", "function", "reason"),
    [
        ("cuda", torch.bfloat16, (9, 0), max, None),
        ("cpu", torch.bfloat16, (9, 0), max, "needs a CUDA device"),
        ("cuda", torch.float32, (9, 0), max, "needs half precision"),
        ("cuda", torch.float16, (7, 5), max, "needs an Ampere"),
        ("cuda", torch.float16, (8, 0), None, "is not installed"),
        ("cuda", torch.float16, (8, 0), fails, "is broken"),
    ],
)
def test_flash_attention_is_used_only_where_it_runs(monkeypatch, caplog, device, dtype, capability, function, reason):
    package = types.ModuleType("flash_attn")
    package.__spec__, package.flash_attn_func = importlib.machinery.ModuleSpec("flash_attn", None), function
    monkeypatch.setitem(sys.modules, "flash_attn", package if function else None)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch, "zeros", lambda *_, **__: 0)
    with caplog.at_level(logging.INFO, "mirage"):
        assert kernels.choose_attention(torch.device(device), dtype) == ("sdpa" if reason else "flash_attention_2")
    assert (reason or "FlashAttention 2") in caplog.text


@pytest.mark.parametrize(("quantize", "message"), [("3bit", "'4bit', '8bit'"), ("4bit", r"\.\[quantize\]")])
def test_quantizing_is_refused_before_anything_loads(monkeypatch, quantize, message):
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    with pytest.raises(MirageError, match=message):
        MirageModel.from_pretrained("/no/where", quantize=quantize)
