"""FSDP for a Llama too large to train on one GPU."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from lightning.pytorch.strategies import DDPStrategy
from torch import distributed, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor

from mirage.errors import InputError


class ShardedLlama(DDPStrategy):
    """Shards Llama's layers with ``fully_shard``, and keeps a copy of everything else in each process.

    Lightning's own FSDP shards the whole module. That would hang, since the retriever and the word embeddings are
    called as often as a process has questions. Checkpoints hold whole tensors, so any strategy can resume them.
    """

    def configure_ddp(self) -> None:
        stage: Any = self.lightning_module
        if (llm := stage.backbone.llm) is not None:
            if getattr(llm.whole, "is_quantized", False):
                raise InputError("A quantized Llama cannot be sharded. Use the ddp strategy, or set quantize to null.")
            mesh, decoder = init_device_mesh(self.root_device.type, (self.world_size,)), llm.llama.model
            for layer in decoder.layers:
                fully_shard(layer, mesh=mesh)
            words = set(decoder.get_input_embeddings().parameters())
            fully_shard(decoder, mesh=mesh, ignored_params=words, reshard_after_forward=True)  # after validation too
        for parameter in self._trained(sharded=False):
            distributed.broadcast(parameter.data, src=0)

    def post_backward(self, closure_loss: torch.Tensor) -> None:
        for parameter in self._trained(sharded=False):
            gradient: Any = parameter.grad
            distributed.all_reduce(gradient.div_(self.world_size))

    def clip_by_norm(self, limit: float) -> None:
        """torch's own cannot take sharded and whole gradients together."""
        kinds = [self._trained(sharded=False), self._trained(sharded=True)]
        norms = [nn.utils.get_total_norm([p.grad for p in kind if p.grad is not None]) for kind in kinds if kind]
        total = torch.stack([norm.full_tensor() if isinstance(norm, DTensor) else norm for norm in norms]).norm()
        for kind in kinds:
            nn.utils.clip_grads_with_norm_(kind, limit, total)

    def lightning_module_state_dict(self) -> dict[str, Any]:
        stage: Any = self.lightning_module
        return {name: self._whole(one.data) for name, one in stage.named_parameters() if one.requires_grad}

    def optimizer_state(self, optimizer: torch.optim.Optimizer) -> dict[str, Any]:
        saved: dict[str, Any] = super().optimizer_state(optimizer)
        state = {number: {k: self._whole(v) for k, v in one.items()} for number, one in saved["state"].items()}
        return saved | {"state": state}

    def load_optimizer_state_dict(self, checkpoint: Mapping[str, Any]) -> None:
        for optimizer, saved in zip(self.optimizers, checkpoint["optimizer_states"], strict=True):
            parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
            for number, moments in saved["state"].items():
                if isinstance(like := parameters[number], DTensor):
                    for key in sorted(moments.keys() - {"step"}):  # a set has another order in each process
                        moments[key] = distribute_tensor(moments[key], like.device_mesh, like.placements)
            groups = [group | {"foreach": False} for group in saved["param_groups"]]  # whichever strategy saved them
            optimizer.load_state_dict(saved | {"param_groups": groups})

    @contextmanager
    def gathered(self) -> Iterator[None]:
        """For a while, the first process holds what is trained as plain tensors on its CPU."""
        stage: Any = self.lightning_module
        shards = [
            (module, name, parameter)
            for module in stage.modules()
            for name, parameter in module.named_parameters(recurse=False)
            if isinstance(parameter, DTensor) and parameter.requires_grad
        ]
        try:
            for module, name, shard in shards:
                setattr(module, name, nn.Parameter(self._whole(shard.data)))
            yield
        finally:
            for module, name, shard in shards:
                setattr(module, name, shard)

    def _whole(self, tensor: torch.Tensor) -> torch.Tensor:
        """Every process must ask, and only the first is given it."""
        if not isinstance(tensor, DTensor):
            return tensor
        whole = tensor.full_tensor()
        return whole.cpu() if self.is_global_zero else torch.empty(0)

    def _trained(self, *, sharded: bool) -> list[nn.Parameter]:
        stage: Any = self.lightning_module
        return [one for one in stage.parameters() if one.requires_grad and isinstance(one, DTensor) == sharded]
