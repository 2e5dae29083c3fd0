"""One pass of training: encode a batch's images, score them, and have Llama read the relevant ones."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import nn

from mirage.backbones.backbone import Backbone
from mirage.losses import language, relevance
from mirage.losses.batch import Batch
from mirage.losses.script import lay_out


@dataclass(frozen=True)
class Output:
    """What calling a model returns. ``loss``, ``logits`` and ``relevance`` are public."""

    features: torch.Tensor
    tokens: torch.Tensor
    searches: list[relevance.Search]
    relevance_sum: torch.Tensor
    """The retriever's loss, summed over ``labelled`` pairs of an image and a query."""
    labelled: int
    language: language.Scored | None
    places: list[tuple[int, slice]]
    """For each sample with queries: its search, and its rows there."""

    @property
    def loss(self) -> torch.Tensor | None:
        """The mean next-token loss on the answers, plus the retriever's mean loss. None without either's labels."""
        terms = [self.language.loss / self.language.tokens] if self.language else []
        terms += [self.relevance_sum / self.labelled] if self.labelled else []
        return torch.stack(terms).sum() if terms else None

    @property
    def logits(self) -> torch.Tensor | None:
        """[questions, answer tokens, vocabulary]: Llama's prediction of each. Shorter answers are padded with 0."""
        return nn.utils.rnn.pad_sequence(self.language.logits, batch_first=True) if self.language else None

    @property
    def relevance(self) -> torch.Tensor:
        """[questions, images]: the retriever's logits. Shorter lists of images are padded with -inf."""
        logits = [self.searches[search].logits[rows, 0] for search, rows in self.places]
        return nn.utils.rnn.pad_sequence(logits, batch_first=True, padding_value=-math.inf)


def features_of(backbone: Backbone, batch: Batch) -> torch.Tensor:
    """The encoder's, unless the batch brings them from a cache."""
    # With text alone, a blank image keeps the shapes, and no loss looks at it.
    images = batch.images if len(batch.images) else batch.images.new_zeros(1, *batch.images.shape[1:])
    return images if images.is_floating_point() else backbone.features(images)


def run(backbone: Backbone, batch: Batch) -> Output:
    """A sample counts toward each loss that it has the labels for."""
    features = features_of(backbone, batch)
    tokens = backbone.compress(features)  # [images, tokens, width]
    scored = None
    if told := [sample for sample in batch.samples if sample.turns or sample.caption is not None]:
        llm, projected = backbone.load_llm(), backbone.project(tokens).unbind()
        scored = language.score(llm, [lay_out(llm.prompt, projected, one) for one in told], batch.max_tokens)
    searches, places = relevance.search(backbone, tokens, batch.samples)
    total, labelled = relevance.loss(backbone, [(one.logits, one.labels) for one in searches], batch.positive_weight)
    return Output(features, tokens, searches, total, labelled, scored, places)
