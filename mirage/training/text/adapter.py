"""A text model with a LoRA adapter to train, and the folder that the adapter is written to."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

from mirage.errors import InputError
from mirage.runtime import hub, private
from mirage.runtime.remote_code import import_peft


@dataclass(frozen=True)
class AdapterSettings:
    """The defaults are the MMReD paper's."""

    rank: int = 32
    alpha: int = 32
    dropout: float = 0.05
    targets: list[str] | None = None
    """Layers to adapt. By default every linear layer, or ``in_proj`` in a Mamba."""


def load_with_adapter(name: str, settings: AdapterSettings, dtype: torch.dtype) -> tuple[Any, Any]:
    """The model, of which only a new float32 adapter is trainable, and its tokenizer."""
    peft, folder = import_peft(), hub.fetch(name, option="model")
    with hub.loading(folder):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        model = hub.load_weights(transformers.AutoModelForCausalLM, folder, dtype=dtype, trust_remote_code=False)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    # The paper adapts Mamba's out_proj too. peft refuses that, since the fused kernels would skip the adapter.
    targets = settings.targets or (["in_proj"] if "mamba" in model.config.model_type else "all-linear")
    config = peft.LoraConfig(
        task_type="CAUSAL_LM",
        r=settings.rank,
        lora_alpha=settings.alpha,
        lora_dropout=settings.dropout,
        target_modules=targets,
    )
    try:
        adapted = peft.get_peft_model(model, config)
    except ValueError as error:
        raise InputError(f"Cannot put LoRA on {name}: {error}") from error
    adapted.peft_config["default"].base_model_name_or_path = name  # not this machine's cache folder
    return adapted.train(), tokenizer


def check_unused(folder: Path) -> None:
    """Before training, so that neither an earlier adapter nor hours of work are lost."""
    if (folder / "adapter_config.json").exists():
        raise InputError(f"{folder} already holds an adapter. Choose another `out`, or remove that one.")
    private.make_folder(folder)


def save_adapter(model: Any, folder: Path, **counts: Any) -> None:
    # Not the frozen copy that TRL adds. Left to decide about embeddings, peft would ask the Hub if they changed.
    model.save_pretrained(folder, selected_adapters=["default"], save_embedding_layers=False)
    (folder / "training.json").write_text(json.dumps(counts, indent=2) + "\n")
