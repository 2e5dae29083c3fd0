"""Reinforcement learning of a reasoning model on MMReD, with TRL's GRPO."""

from pathlib import Path
from typing import Any

import huggingface_hub
import torch
import transformers

from mirage.errors import InputError, MissingExtraError, needs_extra
from mirage.runtime.remote_code import import_peft
from mirage.training.text.adapter import AdapterSettings, check_unused, load_with_adapter, save_adapter
from mirage.training.text.data import Questions, messages
from mmred_env.rewards import answer_reward, correctness_reward, format_reward


def train_grpo(
    name: str,
    out: str,
    trainer: dict[str, Any],
    questions: Questions | None = None,
    lora: AdapterSettings | None = None,
    reasoning: bool = True,
) -> list[dict[str, float]]:
    """Train a LoRA adapter for rewards of format and correctness, and return the logged metrics.

    Args:
        name: the folder or Hub id of a causal language model with a chat template.
        out: the folder for the adapter, which `mirage eval mmred --adapter` loads.
        trainer: fields of TRL's GRPOConfig.
        reasoning: whether to ask for it. A model that never hits on its layout earns nothing, and so learns nothing.
    """
    import_peft()  # before TRL does
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # TRL reports each run to the Hub
    try:
        import datasets
        import trl
    except ImportError as error:
        raise MissingExtraError(needs_extra("GRPO", "grpo")) from error
    folder = Path(out).expanduser()
    # The command line reads "no" as false, even in quotes.
    trainer = trainer | {key: "no" for key, value in trainer.items() if key.endswith("_strategy") and value is False}
    try:
        config = trl.GRPOConfig(**{"output_dir": str(folder), "report_to": "none", **trainer})
    except (TypeError, ValueError) as error:
        raise InputError(f"TRL refuses the settings under `trainer`: {error}") from error
    check_unused(folder)
    rows = [
        {"prompt": messages(sample, reasoning=reasoning), "atype": sample.atype, "answer": str(sample.answer)}
        for sample in (questions or Questions()).load()
    ]
    transformers.set_seed(config.seed)  # before the adapter is drawn
    dtype = torch.bfloat16 if config.bf16 else torch.float32
    model, tokenizer = load_with_adapter(name, lora or AdapterSettings(), dtype)
    if not tokenizer.chat_template:
        raise InputError(f"{name} has no chat template. GRPO needs an instruction-tuned or reasoning model.")
    tokenizer.padding_side = "left"
    run = trl.GRPOTrainer(
        model, _rewards(tokenizer, reasoning), config, datasets.Dataset.from_list(rows), processing_class=tokenizer
    )
    run.train(resume_from_checkpoint=config.resume_from_checkpoint)
    if hasattr(run.optimizer, "eval"):
        run.optimizer.eval()  # a schedule-free optimiser's result is its running average
    if run.is_world_process_zero():
        save_adapter(model, folder, steps=run.state.global_step)
    return run.state.log_history


def _rewards(tokenizer: Any, reasoning: bool) -> list[Any]:
    """TRL logs each under its function's name. They decode for themselves, as TRL may take the <think> tags out."""

    def layout(completion_ids: list[list[int]], atype: list[str], **_: Any) -> list[float]:
        replies = tokenizer.batch_decode(completion_ids, skip_special_tokens=True)
        return list(map(format_reward if reasoning else answer_reward, replies, atype))

    def correctness(completion_ids: list[list[int]], atype: list[str], answer: list[str], **_: Any) -> list[float]:
        replies = tokenizer.batch_decode(completion_ids, skip_special_tokens=True)
        return list(map(correctness_reward, replies, atype, answer))

    return [layout, correctness]
