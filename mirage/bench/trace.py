"""The paper's model without a GPU: its code runs on fake tensors, which have sizes and no values, while PyTorch's
memory tracker adds up what a GPU would hold.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.distributed._tools.mem_tracker import MemTracker

from mirage.bench.gpu import KEPT, QUESTION, REPLY_TOKENS
from mirage.bench.random_model import Sizes, random_model
from mirage.index.embedding import Embedder
from mirage.index.listing import Entry, Listing
from mirage.index.shards import MAX_ROWS, Block
from mirage.index.view import Index, Store
from mirage.model import MirageModel
from mirage.readers.llama import CompressedReader

_GPU = torch.device("meta")  # any device but the host will do, and every build of torch has this one
_MODE = FakeTensorMode(allow_non_fake_inputs=True)
# Four bits, a byte of scale for every 64 weights, and four bytes for every 256 of those.
_BYTES_IN_4_BIT = 1 / 2 + 1 / 64 + 4 / (64 * 256)


@dataclass(frozen=True)
class PaperTrace:
    images: int
    peak_gb: float
    """Of tensors in bfloat16. The allocator's spare blocks and the CUDA context come on top."""
    estimated_4bit_gb: float


class _Totals(MemTracker):
    """Without the account of each module, which expects a single training step."""

    def _pre_fw_hook(self, *_: Any) -> None: ...

    def _post_fw_hook(self, *_: Any) -> None: ...


def trace_paper(sizes: Sizes, counts: Sequence[int], reply_tokens: int = REPLY_TOKENS) -> Iterator[PaperTrace]:
    with _imaginary_gpu():
        model = random_model(sizes, _GPU, torch.bfloat16)
    for count in counts:
        with _imaginary_gpu():
            tracker = _Totals()
            tracker.track_external(model)
            with tracker:
                _ask(model, _index(model, count), reply_tokens)
        peak = tracker.get_tracker_snapshot("peak")[_GPU]["Total"]
        yield PaperTrace(count, peak / 1e9, (peak - _saved_by_4_bit(model)) / 1e9)


def _index(model: MirageModel, count: int) -> Index:
    embedder, side = Embedder(model.backbone), model.backbone.encoder.preprocessing.side
    tokens = embedder.batcher.run(embedder.tokens, torch.empty(count, side, side, 3, dtype=torch.uint8))
    listing = Listing.of(Entry(b"", row, *divmod(row, MAX_ROWS)) for row in range(count))
    return Index(Store("", listing, list(map(Block, tokens.split(MAX_ROWS)))))


def _ask(model: MirageModel, index: Index, reply_tokens: int) -> None:
    """The steps of ``answer`` that use the GPU. The rest of it ranks scores, which fake tensors do not have."""
    backbone = model.backbone
    index.map(partial(backbone.score, embedded=backbone.embed([QUESTION])), backbone.device)
    CompressedReader(backbone).generate(list(map(index.tokens, range(min(KEPT, len(index))))), QUESTION, reply_tokens)


def _saved_by_4_bit(model: MirageModel) -> float:
    """Llama's blocks shrink, and one matrix at a time is widened again to be used."""
    blocks = model.backbone.load_llm().llama.model.layers
    weights = [module.weight.numel() for module in blocks.modules() if isinstance(module, nn.Linear)]
    return sum(weights) * (2 - _BYTES_IN_4_BIT) - 2 * max(weights)


@contextmanager
def _imaginary_gpu() -> Iterator[None]:
    stand_ins: list[tuple[Any, str, Any]] = [
        # With no GPU to ask, torch would pick the attention that stores every score. Fused ones store only the result.
        (nn.functional, "scaled_dot_product_attention", lambda query, *_, **__: torch.empty_like(query)),
        # The retriever's layers would run as one operation each, hiding what they hold on the way.
        (torch.backends.mha, "get_fastpath_enabled", lambda: False),
        (FakeTensor, "__bool__", lambda _: True),  # are the tokens finite?
        (FakeTensor, "__int__", lambda _: 0),  # which word comes next?
    ]
    with ExitStack() as stack, _MODE, torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Accessing the data pointer|The module hierarchy")
        for owner, name, value in stand_ins:
            stack.enter_context(mock.patch.object(owner, name, value))
        yield
