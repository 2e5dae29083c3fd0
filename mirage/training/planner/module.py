"""Training the planner. The text encoder stays frozen; its corrections, the heads and the decoder learn."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import lightning
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import cross_entropy

from mirage.backbones.checkpoint import SHIPPED_MODELS, locate, planner_of
from mirage.errors import InputError
from mirage.query.config import PlannerConfig
from mirage.query.network import Network
from mirage.query.planner import Planner
from mirage.runtime import private
from mirage.training.planner.data import IGNORED, TEXT_ENCODER, Batch
from mirage.training.planner.labelling import KINDS, LISTS

_WARM_UP = 0.05


def losses(network: Network, batch: Batch) -> dict[str, Tensor]:
    """Each is summed over the batch's questions."""
    with sdpa_kernel(SDPBackend.MATH):  # on so few tokens, a CPU's fused kernel takes half of a step
        encoded = network.encode(batch.inputs)
        following, pointed = network.decode(encoded, batch.kinds.clamp(min=0))
    # Any word of a phrase will do for a pointer: the tags say where the phrase ends.
    on_target = pointed.log_softmax(-1).masked_fill(~batch.fillers, -1e4).logsumexp(-1)  # [questions, steps]
    return {
        "form": cross_entropy(encoded.forms, batch.forms, reduction="sum"),
        "tags": cross_entropy(encoded.tags.mT, batch.tags, ignore_index=IGNORED, reduction="sum"),
        "plan": cross_entropy(following[:, :-1].mT, batch.kinds[:, 1:], ignore_index=IGNORED, reduction="sum"),
        "slots": -(on_target * batch.fillers.any(-1)).sum(),
    }


_GROWING = ("kinds.weight", *(f"{head}.{part}" for head in ("form", "tag", "next_kind") for part in ("weight", "bias")))


def _grown(stored: Tensor, fresh: Tensor) -> Tensor:
    """With rows for the forms, tags and kinds of token that an earlier planner did not know."""
    return torch.cat([stored, fresh.detach()[len(stored) :].to(stored)])


def _folder(start: Path) -> Path:
    return planner_of(locate(str(start))[1]) if str(start) in SHIPPED_MODELS else start


class PlannerTraining(lightning.LightningModule):
    def __init__(
        self,
        export: Path,
        encoder: str = TEXT_ENCODER,
        start: Path | None = None,
        rank: int = 32,
        width: int = 192,
        layers: int = 2,
        learning_rate: float = 1e-3,
    ) -> None:
        """
        Args:
            export: where to write the planner's folder.
            encoder: a Hub id or folder of a BERT-style text encoder, which the export will name.
            start: an earlier export, or a shipped model, to go on from. Its sizes are kept.
            rank: of the corrections to the encoder's linear layers.
            width: of the decoder.
            layers: of the decoder.
            learning_rate: AdamW's highest rate, which then falls along a line.
        """
        super().__init__()
        config = PlannerConfig(encoder, KINDS, LISTS, rank, width, layers)
        earlier = None if start is None else Planner.load(_folder(start), encoder=encoder)
        if earlier is not None and earlier.config.kinds != KINDS[: len(earlier.config.kinds)]:
            raise InputError(f"{start} writes another plan language. Leave `start` out to train afresh.")
        if earlier is not None:
            config = replace(earlier.config, kinds=KINDS, forms=config.forms, tags=config.tags)
        self._planner = Planner(config)
        self.network = self._planner.network.train()
        if earlier is not None:
            stored, fresh = earlier.network.state_dict(), self.network.state_dict()
            self.network.load_state_dict(stored | {name: _grown(stored[name], fresh[name]) for name in _GROWING})
        self.export, self._learning_rate = export, learning_rate

    def training_step(self, batches: list[Batch], batch_idx: int) -> Tensor:
        parts = [losses(self.network, batch) for batch in batches]
        size = sum(len(batch.forms) for batch in batches)
        means = {f"train/{name}": torch.stack([part[name] for part in parts]).sum() / size for name in parts[0]}
        self.log_dict(means, batch_size=size, prog_bar=True)
        return torch.stack(list(means.values())).sum()

    def configure_optimizers(self) -> Any:
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(trained, self._learning_rate, betas=(0.9, 0.98))
        steps = self.trainer.estimated_stepping_batches
        rising = max(1.0, _WARM_UP * steps)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / rising, 1 - step / steps))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """A run that began with fewer forms, tags or kinds goes on with new rows, which have no momentum."""
        trained = [name for name, parameter in self.named_parameters() if parameter.requires_grad]
        for name in (f"network.{name}" for name in _GROWING):
            fresh = self.get_parameter(name)
            checkpoint["state_dict"][name] = _grown(checkpoint["state_dict"][name], fresh)
            for optimizer in checkpoint.get("optimizer_states", ()):
                state = optimizer["state"][trained.index(name)]
                for moment in ("exp_avg", "exp_avg_sq"):
                    state[moment] = _grown(state[moment], torch.zeros_like(fresh))

    def on_train_end(self) -> None:
        if self.trainer.is_global_zero:
            self._planner.spelling = self.trainer.datamodule.spelling  # type: ignore[attr-defined]
            private.make_folder(self.export)
            self._planner.save(self.export)
