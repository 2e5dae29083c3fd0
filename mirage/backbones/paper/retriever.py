"""The paper's retriever: a transformer that reads one image's tokens together with the whole question."""

from collections.abc import Sequence

import torch
from torch import nn

from mirage.config import PaperSizes
from mirage.errors import InputError

# Per pass, so that a long question or an uncompressed image takes no more memory than a short one.
_MAX_POSITIONS = 16_384


class TransformerRetriever(nn.Module):
    def __init__(self, width: int, sizes: PaperSizes) -> None:
        super().__init__()
        self.text_projector = nn.Linear(width, width)
        self.positions = nn.Parameter(nn.init.normal_(torch.empty(sizes.retriever_positions, width), std=0.02))
        layer = nn.TransformerEncoderLayer(
            width, sizes.heads, sizes.retriever_feed_forward, sizes.dropout, batch_first=True
        )
        self.blocks = nn.TransformerEncoder(layer, sizes.retriever_layers, enable_nested_tensor=False)
        self.output_layer = nn.Linear(width, 1)

    def query(self, words: torch.Tensor, image_tokens: int) -> torch.Tensor:
        """Llama's embeddings of a text, [length, width] -> what ``forward`` takes for it, of the same shape."""
        if len(words) > (limit := len(self.positions) - image_tokens):
            raise InputError(
                f"The question takes {len(words):,} tokens, and the retriever's limit is {limit:,}. Shorten it."
            )
        return self.text_projector(words.to(self.positions.dtype))

    def forward(self, images: torch.Tensor, queries: Sequence[torch.Tensor]) -> torch.Tensor:
        """Projected tokens [images, tokens, width] -> logits of relevance [images, queries].

        One text at a time, since the weights know no padding mask and padding would change a score.
        """
        images = images.to(self.positions.dtype)
        return torch.stack([self._logits(images, query) for query in queries], dim=1)

    def _logits(self, images: torch.Tensor, query: torch.Tensor) -> torch.Tensor:
        length = images.shape[1] + len(query)
        logits = []
        for some in images.split(max(1, _MAX_POSITIONS // length)):
            sequence = torch.cat([some, query.expand(len(some), -1, -1)], dim=1) + self.positions[:length]
            pooled = self.blocks(sequence).mean(dim=1, dtype=torch.float32)  # [images, width]
            # In float32, or thousands of images would tie on the few values that half precision has.
            logits.append((pooled * self.output_layer.weight).sum(dim=-1) + self.output_layer.bias)
        return torch.cat(logits)
