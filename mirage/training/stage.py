"""What every stage shares: building the model, freezing it, optimising, resuming and exporting."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import asdict, is_dataclass, replace
from pathlib import Path
from typing import Any, Literal

import lightning
import torch
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy
from torch import nn

from mirage.backbones import state
from mirage.backbones.llm.language_model import LanguageModel
from mirage.backbones.loading import Architecture, pinned
from mirage.config import MODEL_TYPE, MirageConfig
from mirage.errors import InputError
from mirage.losses.batch import Batch
from mirage.model import MirageModel, save
from mirage.runtime import hub, private
from mirage.training import optimising
from mirage.training.calibration.fit import calibrate_on
from mirage.training.sharding import ShardedLlama

_FORMAT_VERSION = 2  # of the checkpoints that a run resumes from


class Stage(lightning.LightningModule, ABC):
    model: MirageModel

    def __init__(
        self,
        export: Path,
        start: str | None = None,
        config: MirageConfig | None = None,
        learning_rate: float = 1e-4,
        warm_up: float = 0.03,
        weight_decay: float = 0.0,
        dtype: str | None = None,
        quantize: Literal["4bit", "8bit"] | None = None,
        export_dtype: Literal["float32", "float16"] = "float32",
        export_settings: dict[str, Any] | None = None,
    ) -> None:
        """
        Args:
            export: where to write the trained model, as a folder for ``from_pretrained``.
            start: a model to go on from, such as an earlier stage's export.
            config: or a model to build afresh.
            learning_rate: AdamW's highest rate, which then falls along a cosine.
            warm_up: steps of rising rate or, if below 1, their share of the run.
            weight_decay: of matrices.
            dtype: of the frozen encoder and Llama. What is trained stays in float32.
            quantize: hold a frozen Llama in 4 or 8 bits. With LoRA, this is QLoRA.
            export_dtype: of the exported matrices.
            export_settings: entries of the exported config.json, in place of the model's own.
        """
        super().__init__()
        if (start is None) == (config is None):
            raise InputError("Give the stage one of `start`, a model to go on from, and `config`, one to build afresh.")
        self.export, self._start, self._config = export, start, config
        self._learning_rate, self._warm_up, self._weight_decay = learning_rate, warm_up, weight_decay
        self._frozen_dtype, self._quantize, self._export_dtype = dtype, quantize, getattr(torch, export_dtype)
        self._resumed_at, self._without_lexicon = 0, False
        self._export_settings = export_settings or {}
        # As plain values, which a checkpoint can hold unpickled. The instantiator makes settings of them again.
        self.save_hyperparameters()
        plain = json.loads(json.dumps({k: v for k, v in self.hparams.items() if k[0] != "_"}, default=_plain))
        self.hparams.clear()
        self.save_hyperparameters(plain | {"_instantiator": "lightning.pytorch.cli.instantiate_module"})
        self.strict_loading = False  # checkpoints hold only what is trained

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **settings: Any) -> Any:
        """Lightning's own, which rebuilds the stage before ``on_load_checkpoint`` could migrate its settings."""
        stored = torch.load(checkpoint_path, map_location="meta", weights_only=True)
        if config := stored.get("hyper_parameters", {}).get("config"):
            settings.setdefault("config", {name: value for name, value in config.items() if name != "presence"})
        return super().load_from_checkpoint(checkpoint_path, *args, **settings)

    @abstractmethod
    def choose_trained(self) -> None:
        """Make trainable what this stage trains, through ``thaw``."""

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        """Named terms, which are summed."""

    @property
    def backbone(self) -> Architecture:
        return self.model.backbone

    def configure_model(self) -> None:
        if not hasattr(self, "model"):
            with torch.device("cpu"):  # Lightning makes the GPU the default here, and loading places each part itself
                self._build_model()

    def _build_model(self) -> None:
        options: dict[str, Any] = {"dtype": self._frozen_dtype, "quantize": self._quantize}
        if self._trainer is not None:  # `load_from_checkpoint` has none
            self._check_trainer()
            options["device"] = self.trainer.strategy.root_device
        if self._config is None:
            self.model = MirageModel.from_pretrained(self._start or "", **options)
        else:
            self.model = MirageModel(self._config, **options)
        with torch.no_grad():
            self.backbone.embed(["photo"])  # loads whatever the retriever reads text with, in time to be frozen
        if self._without_lexicon:
            self.model.config = replace(self.model.config, lexicon=None, lora=None)
        self.backbone.requires_grad_(False)
        self.choose_trained()
        self._exported_config()  # a wrong setting must not wait for the end of the run to be refused
        self._trained = {name for name, parameter in self.named_parameters() if parameter.requires_grad}

    def _check_trainer(self) -> None:
        """Before any model loads, and long before the export."""
        if not isinstance(self.trainer.strategy, SingleDeviceStrategy | DDPStrategy):
            raise InputError("Set trainer.strategy to ddp or, for FSDP, to mirage.training.sharding.ShardedLlama.")
        if self.trainer.precision in ("16-true", "bf16-true"):
            raise InputError("What is trained must stay in float32. Set trainer.precision to bf16-mixed.")
        if (there := self.export / "config.json").exists() and hub.read_json(there).get("model_type") != MODEL_TYPE:
            raise InputError(f"{self.export} holds another kind of model. Give `export` a new folder.")
        private.make_folder(self.export)

    def thaw(self, *parts: nn.Module) -> None:
        for part in parts:
            part.float().train().requires_grad_(True)
            if (head := getattr(part, "head", None)) is not None:  # the encoder's own, which is not saved
                head.eval().requires_grad_(False)

    def frozen_llm(self, *, checkpointing: bool = False) -> LanguageModel:
        llm = self.backbone.load_llm().requires_grad_(False)
        if checkpointing:
            llm.llama.gradient_checkpointing_enable({"use_reentrant": False})
            llm.llama.train()  # transformers checkpoints only then
        return llm

    def mean(self, total: torch.Tensor, count: float) -> torch.Tensor:
        """Over all processes, whose shares of a batch may hold different numbers of tokens or images."""
        if self.trainer.world_size > 1:
            count = float(
                self.trainer.strategy.reduce(torch.tensor(float(count), device=self.device), reduce_op="mean")
            )
        return total / (count or 1)

    def measure(self, name: str, value: torch.Tensor | float, count: int) -> None:
        """Log a figure of validation: the mean of ``count`` cases. Every process must call it equally often."""
        if not self.training:
            # Summed here, since Lightning would average the processes' counts as integers.
            sums = torch.tensor([float(value) * count, count], device=self.device)
            total, cases = self.trainer.strategy.reduce(sums, reduce_op="sum").tolist()
            self.log(f"val/{name}", total / (cases or 1), batch_size=int(cases), sync_dist=True, prog_bar=True)

    @property
    def progress(self) -> float:
        return self.global_step / self._steps

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        torch.manual_seed(batch.seeds[0])  # so that dropout, too, resumes where it was

    def training_step(self, batch: Batch, batch_idx: int) -> torch.Tensor:
        losses = self.losses(batch)
        self.log_dict({f"train/{name}": loss for name, loss in losses.items()}, batch_size=1, prog_bar=True)
        total = torch.stack(list(losses.values())).sum()
        rate = self.trainer.optimizers[0].param_groups[0]["lr"]
        self.log_dict({"train/loss": total, "train/learning_rate": rate}, batch_size=1)
        if not any(sample.pictures and (sample.caption or any(sample.relevant)) for sample in batch.samples):
            # Some of our parts may have had nothing to do, yet other processes wait for their gradients.
            # Each is multiplied apart, or the scalars among them would share one gradient's memory.
            ours = nn.ModuleList([self.backbone.qformer, self.backbone.retriever, self.backbone.projector])
            total = total + sum((0 * parameter).sum() for parameter in ours.parameters() if parameter.requires_grad)
        return total

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        for name, loss in self.losses(batch).items():
            self.log(f"val/{name}", loss, batch_size=len(batch.samples), sync_dist=True)

    def learning_rates(self) -> Iterable[tuple[Iterable[nn.Parameter], float]]:
        return [(self.parameters(), self._learning_rate)]

    def configure_optimizers(self) -> Any:
        if not self._trained:
            raise InputError("This stage has nothing to train in this model. Check its settings.")
        sharded = isinstance(self.trainer.strategy, ShardedLlama)
        optimizer = optimising.adamw(self.learning_rates(), self._weight_decay, sharded=sharded)
        schedule = optimising.warm_cosine(optimizer, self._steps, self._warm_up)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        if isinstance(self.trainer.strategy, ShardedLlama) and gradient_clip_val and gradient_clip_algorithm != "value":
            self.trainer.strategy.clip_by_norm(gradient_clip_val)
        else:
            self.clip_gradients(optimizer, gradient_clip_val, gradient_clip_algorithm)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["mirage_format_version"] = _FORMAT_VERSION
        checkpoint[state.KEY] = state.describe(self._start and pinned(self._start), self._exported_config())
        checkpoint["state_dict"] = {k: v for k, v in checkpoint["state_dict"].items() if k in self._trained}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if (version := checkpoint.get("mirage_format_version")) == 1:
            checkpoint["state_dict"] = {_since_format_2(k): v for k, v in checkpoint["state_dict"].items()}
        elif version != _FORMAT_VERSION:
            raise InputError(f"This checkpoint has format {version!r}, not {_FORMAT_VERSION}. Upgrade mirage-rag.")
        projector = [name for name in checkpoint["state_dict"] if ".projector." in name]
        if self.model.config.lexicon and projector and not any(".lexicon." in name for name in projector):
            # The run began before its start had a lexicon, and holds all that the projector then was.
            self._without_lexicon = True
            del self.model
            self.configure_model()
        if differing := sorted(self._trained ^ checkpoint["state_dict"].keys()):
            raise InputError(f"This checkpoint is of another stage: only one trains {differing[0]}. Use its recipe.")
        self._resumed_at = checkpoint["global_step"]

    def on_fit_start(self) -> None:
        if self._resumed_at >= self._steps:  # killed while exporting. Lightning will skip training, and its end
            self.on_train_end()

    def on_train_end(self) -> None:
        self.export_model()

    def export_model(self) -> None:
        if self.trainer.is_global_zero and self.backbone.has_planner and not self.model.config.calibrated:
            calibrate_on(self.model, self.trainer.datamodule.labelled())  # type: ignore[attr-defined]
        self.model.config = self._exported_config()
        strategy = self.trainer.strategy
        with strategy.gathered() if isinstance(strategy, ShardedLlama) else nullcontext():
            if self.trainer.is_global_zero:
                save(self.model, self.export, whole=False, dtype=self._export_dtype)

    def _exported_config(self) -> MirageConfig:
        return MirageConfig.from_dict(self.model.config.to_dict() | self.learnt_settings() | self._export_settings)

    def learnt_settings(self) -> dict[str, Any]:
        """Entries of the config that follow from what the stage teaches."""
        return {}

    @property
    def _steps(self) -> int:
        """Lightning's own estimate would start the data loader before a resumed run knows its step."""
        trainer: Any = self.trainer
        by_epochs = (trainer.max_epochs or -1) * trainer.datamodule.steps_per_epoch
        limits = [limit for limit in (trainer.max_steps, by_epochs) if limit > 0]
        if not limits:
            raise InputError("The learning rate's schedule needs an end. Set trainer.max_steps or trainer.max_epochs.")
        return min(limits)


def _plain(setting: Any) -> Any:
    return asdict(setting) if is_dataclass(setting) else str(setting)  # type: ignore[arg-type]


def _since_format_2(name: str) -> str:
    """In format 1 the parts lay directly under the model, and Llama under ``reader``."""
    return name.replace("model.reader.", "model.llm.", 1).replace("model.", "model.backbone.", 1)
