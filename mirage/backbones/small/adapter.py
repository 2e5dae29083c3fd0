"""The small trainable parts of the default architecture."""

import torch
from torch import nn


def adapter(inputs: int, hidden: int, outputs: int, dropout: float = 0.0) -> nn.Sequential:
    """Two layers whose output starts at zero, so that an untrained model is exactly its encoder."""
    with torch.random.fork_rng(devices=[]):  # the same each time, or an untrained model would not know its own index
        torch.default_generator.manual_seed(0)
        first, last = nn.Linear(inputs, hidden), nn.Linear(hidden, outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.LayerNorm(inputs), first, nn.GELU(), nn.Dropout(dropout), last)
