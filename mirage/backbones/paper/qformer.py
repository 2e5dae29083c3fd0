"""The paper's Q-Former: BLIP-2's, without its text side, trained from random weights."""

import torch
from torch import nn

from mirage.config import PaperSizes


class BlipQFormer(nn.Module):
    """Learned queries attend to each other in every layer, and to the patches in every second one."""

    def __init__(self, feature_width: int, sizes: PaperSizes) -> None:
        import transformers

        super().__init__()
        self.queries = nn.Parameter(torch.empty(sizes.queries, sizes.qformer_width))
        self.blocks = transformers.Blip2QFormerModel(
            transformers.Blip2QFormerConfig(
                hidden_size=sizes.qformer_width,
                encoder_hidden_size=feature_width,
                intermediate_size=sizes.qformer_feed_forward,
                num_hidden_layers=sizes.qformer_layers,
                num_attention_heads=sizes.heads,
                cross_attention_frequency=2,
                layer_norm_eps=1e-12,
                hidden_dropout_prob=sizes.dropout,
                attention_probs_dropout_prob=sizes.dropout,
            )
        )
        for matrix in (parameter for parameter in self.parameters() if parameter.ndim == 2):
            nn.init.xavier_uniform_(matrix)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """[images, patches, feature width] -> [images, queries, width]"""
        queries = self.queries.expand(len(features), -1, -1)
        return self.blocks(query_embeds=queries, encoder_hidden_states=features.to(queries.dtype)).last_hidden_state
