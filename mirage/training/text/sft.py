"""Supervised fine-tuning of a text model on MMReD."""

from pathlib import Path
from typing import Any

import lightning
import torch
from schedulefree import AdamWScheduleFree
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from mirage.errors import InputError
from mirage.runtime.console import say
from mirage.training.text.adapter import AdapterSettings, check_unused, load_with_adapter, save_adapter
from mirage.training.text.data import Batch, messages
from mmred_env import Sample
from mmred_env.prompts import reply_for

_NO_LOSS = -100


class TextSFT(lightning.LightningModule):
    """Trains a LoRA adapter on the replies alone, and writes it to ``out`` for ``mirage eval mmred --adapter``.

    Args:
        name: a causal language model's folder or Hub id; a transformer or a Mamba.
        gradient_checkpointing: recompute activations, which is slower and needs far less memory.
    """

    def __init__(
        self,
        name: str,
        out: str,
        lora: AdapterSettings | None = None,
        learning_rate: float = 3e-4,
        warmup_steps: int = 50,
        gradient_checkpointing: bool = False,
    ) -> None:
        super().__init__()
        self.name, self.out, self.lora = name, Path(out).expanduser(), lora or AdapterSettings()
        self.learning_rate, self.warmup_steps = learning_rate, warmup_steps
        self.gradient_checkpointing = gradient_checkpointing
        self.strict_loading = False  # checkpoints hold the adapter alone
        self.model: Any = None
        self._questions_seen = 0

    def configure_model(self) -> None:
        if self.model is not None:
            return
        check_unused(self.out)
        dtype = torch.bfloat16 if "bf16" in self.trainer.precision else torch.float32
        self.model, self.tokenizer = load_with_adapter(self.name, self.lora, dtype)
        if self.gradient_checkpointing:
            self.model.gradient_checkpointing_enable({"use_reentrant": False})

    def configure_optimizers(self) -> torch.optim.Optimizer:
        trainable = [parameter for parameter in self.parameters() if parameter.requires_grad]
        self._optimizer = AdamWScheduleFree(trainable, lr=self.learning_rate, warmup_steps=self.warmup_steps)
        return self._optimizer

    def training_step(self, batch: Batch, batch_idx: int) -> torch.Tensor:
        loss = self.loss(batch)
        self._questions_seen += len(batch) * self.trainer.world_size
        self.log("train/loss", loss, prog_bar=True, batch_size=len(batch))
        return loss

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self.log("val/loss", self.loss(batch), prog_bar=True, batch_size=len(batch), sync_dist=True)

    def loss(self, batch: Batch) -> torch.Tensor:
        prompts, replies = zip(*map(self._tokens, batch), strict=True)
        pairs = list(zip(prompts, replies, strict=True))
        # Padding on the right needs no mask in a causal model, and leaves a Mamba's state clean.
        ids = self._padded([prompt + reply[:-1] for prompt, reply in pairs], self.tokenizer.pad_token_id)
        targets = self._padded([[_NO_LOSS] * (len(prompt) - 1) + reply for prompt, reply in pairs], _NO_LOSS)
        kept = ids.shape[1] - min(map(len, prompts)) + 1  # logits of whole prompts would take gigabytes
        logits = self.model(input_ids=ids, use_cache=False, logits_to_keep=kept).logits[
            :, -kept:
        ]  # [batch, kept, words]
        return cross_entropy(logits.flatten(0, 1).float(), targets[:, -kept:].flatten(), ignore_index=_NO_LOSS)

    def _tokens(self, sample: Sample) -> tuple[list[int], list[int]]:
        """The prompt and the reply, tokenised apart, as they are when the model answers."""
        turns, tokenizer = messages(sample), self.tokenizer
        if tokenizer.chat_template:
            text = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
        else:
            text = "\n\n".join(turn["content"] for turn in turns) + "\n"
        prompt = tokenizer.encode(text, add_special_tokens=not tokenizer.chat_template)
        reply = [*tokenizer.encode(reply_for(sample.answer), add_special_tokens=False), tokenizer.eos_token_id]
        context = getattr(self.model.config, "max_position_embeddings", None)
        if context and len(prompt + reply) > context:
            raise InputError(
                f"{sample.seq_len} steps take {len(prompt + reply):,} tokens, and {self.name} holds {context:,}. "
                "Train on shorter lengths."
            )
        return prompt, reply

    def _padded(self, rows: list[list[int]], value: int) -> torch.Tensor:
        return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=value).to(self.device)

    # A schedule-free optimiser trains at one set of weights and is judged at another, their running average.
    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        self._optimizer.train()

    def on_validation_start(self) -> None:
        self._optimizer.eval()

    def on_train_end(self) -> None:
        self._optimizer.eval()
        if self.trainer.is_global_zero:
            save_adapter(self.model, self.out, steps=self.global_step, questions_seen=self._questions_seen)
            say(f"Wrote the adapter to {self.out}. Evaluate it with --model {self.name} --adapter {self.out}")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["state_dict"] = {key: value for key, value in checkpoint["state_dict"].items() if ".lora_" in key}
        checkpoint["questions_seen"] = self._questions_seen

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if set(checkpoint["state_dict"]) != {key for key in self.state_dict() if ".lora_" in key}:
            raise InputError("The checkpoint is of another model or other LoRA targets. Resume with its own recipe.")
        self._questions_seen = checkpoint["questions_seen"]
