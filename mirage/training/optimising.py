"""The optimiser and the schedule of every stage."""

import math
from collections.abc import Callable, Iterable

import torch
from torch import nn

from mirage.runtime.console import progress


def adamw(
    rates: Iterable[tuple[Iterable[nn.Parameter], float]], weight_decay: float, *, sharded: bool
) -> torch.optim.AdamW:
    """Over the trainable ones among each rate's parameters. Only matrices decay."""
    groups = []
    for parameters, rate in rates:
        trained = [parameter for parameter in parameters if parameter.requires_grad]
        groups.append({"params": [one for one in trained if one.ndim > 1], "lr": rate, "weight_decay": weight_decay})
        groups.append({"params": [one for one in trained if one.ndim <= 1], "lr": rate, "weight_decay": 0.0})
    # torch cannot update sharded and whole tensors in one call.
    return torch.optim.AdamW([group for group in groups if group["params"]], foreach=False if sharded else None)


def warm_cosine(optimizer: torch.optim.Optimizer, steps: int, warm_up: float) -> torch.optim.lr_scheduler.LambdaLR:
    """``warm_up`` is a number of steps or, if below 1, a share of them."""
    rising = max(1, round(warm_up * steps if warm_up < 1 else warm_up))

    def share(step: int) -> float:
        if step < rising:
            return (step + 1) / rising
        return 0.5 + 0.5 * math.cos(math.pi * (step - rising) / max(1, steps - rising))

    return torch.optim.lr_scheduler.LambdaLR(optimizer, share)


def fit(
    head: nn.Module, loss: Callable[[], torch.Tensor], steps: int, *, rate: float, decay: float, doing: str
) -> None:
    """For a head that is small enough to need no stage. ``loss`` draws a batch."""
    optimizer = adamw([(head.train().requires_grad_(True).parameters(), rate)], decay, sharded=False)
    schedule = warm_cosine(optimizer, steps, 0.05)
    with progress(doing, steps, "step") as bar:
        for _ in range(steps):
            optimizer.zero_grad()
            loss().backward()
            nn.utils.clip_grad_norm_(head.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            bar.update()
    head.eval().requires_grad_(False)
