"""Keeping other libraries from running code from the Hub, which they fetch unasked through the ``kernels`` package."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NoReturn

from mirage.errors import LoadError


@contextmanager
def without_hub_kernels() -> Iterator[None]:
    """While transformers loads a model, whose config or quantizer may name a kernel whatever ``use_kernels`` says."""
    os.environ.setdefault("USE_HUB_KERNELS", "NO")  # stays, since some layers ask for theirs when they first run
    hub_kernels: Any = import_module("transformers.integrations.hub_kernels")
    fetch, hub_kernels.get_kernel_hub = getattr(hub_kernels, "get_kernel_hub", None), _refuse
    try:
        yield
    finally:
        hub_kernels.get_kernel_hub = fetch


def import_bitsandbytes() -> None:
    """Call it before anything else imports that, as peft does: it fetches a kernel for some CPUs, and one for MPS."""
    if sys.modules.get("bitsandbytes"):
        return
    log, kernels = logging.getLogger("bitsandbytes.backends.cpu.ops"), sys.modules.get("kernels")
    sys.modules["kernels"], log.disabled = None, True  # type: ignore[assignment]  # it would advise installing that
    try:
        import_module("bitsandbytes")
        if mps := sys.modules.get("bitsandbytes.backends.mps.ops"):  # which would try on first use
            vars(mps)["_kernel_load_failed"] = True
    finally:
        log.disabled = False
        del sys.modules["kernels"]
        if kernels:
            sys.modules["kernels"] = kernels


def import_peft() -> Any:
    if find_spec("bitsandbytes"):
        import_bitsandbytes()
    return import_module("peft")


def _refuse(name: str, **_: Any) -> NoReturn:
    raise LoadError(
        f"This model asks for the kernel {name}, which is code from the Hub, and mirage-rag runs none. Give a copy "
        "that is not quantized, and whose config.json names no attn_implementation."
    )
