"""Low-rank corrections to Llama, through peft. They teach it the 32 tokens, and leave its own weights as they were."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

from mirage.config import Lora
from mirage.errors import InputError
from mirage.runtime.remote_code import import_peft


def attach(llama: nn.Module, settings: Lora) -> None:
    """In place, on a plain or a quantized Llama. The corrections start at zero, in float32, and are trainable."""
    peft = import_peft()
    config = peft.LoraConfig(
        r=settings.rank,
        lora_alpha=settings.alpha,
        lora_dropout=settings.dropout,
        target_modules=list(settings.targets),
    )
    layers = {name.rpartition(".")[2] for name, module in llama.named_modules() if isinstance(module, nn.Linear)}
    if unknown := sorted(set(settings.targets) - layers):
        raise InputError(f"This Llama has no layer {unknown[0]!r} for LoRA. Choose from: {', '.join(sorted(layers))}.")
    training = llama.training
    peft.inject_adapter_in_model(config, llama).train(training)
    for parameter in parameters(llama).values():
        parameter.data = parameter.data.float()


def parameters(llama: nn.Module) -> dict[str, nn.Parameter]:
    """By the names under which a checkpoint stores them."""
    return {f"lora.{name.replace('.default', '')}": one for name, one in llama.named_parameters() if ".lora_" in name}


def is_on(llama: nn.Module) -> bool:
    return any(hasattr(module, "lora_A") and not module.disable_adapters for module in llama.modules())


@contextmanager
def switched_off(llama: nn.Module) -> Iterator[None]:
    layers = [module for module in llama.modules() if hasattr(module, "lora_A") and not module.disable_adapters]
    trainable = [(one, one.requires_grad) for layer in layers for one in layer.parameters()]
    for layer in layers:
        layer.enable_adapters(False)  # type: ignore[operator]
    try:
        yield
    finally:
        for layer in layers:
            layer.enable_adapters(True)  # type: ignore[operator]
        for parameter, was in trainable:  # peft's switch freezes and thaws them too
            parameter.requires_grad_(was)
