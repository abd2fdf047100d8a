"""From a pair's features to its logits, and to its attention score within a bag."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from .layout import Batch

BagAttention = Literal["distance", "distance_as_printed", "per_relation", "mean"]


class PairNetwork(nn.Module):
    """A sentence encoder and a linear classifier. For bags, attention scores follow the logits.

    distance: equations 3 to 5 of the ATFE paper, with the nearest sentence weighing most
    distance_as_printed: the same with the paper's sign, so that the farthest does
    per_relation: one score for each label, after Lin et al. (2016)
    mean: every sentence weighs the same
    """

    def __init__(self, features: Any, class_count: int, attention: BagAttention | None) -> None:
        super().__init__()
        self.features = features
        self.attention = attention
        self.dropout = nn.Dropout(0.0)
        self.classifier = nn.Linear(features.width, class_count)
        self.output_width = class_count + {None: 0, "per_relation": class_count - 1}.get(attention, 1)
        if attention == "per_relation":
            self.diagonal = nn.Parameter(torch.ones(features.width))
        elif attention in ("distance", "distance_as_printed"):
            # The difference of two entity vectors is narrower than a sentence vector.
            self.projection = nn.Linear(features.entity_width, features.width)

    def forward(self, batch: Batch) -> Tensor:
        """returns: (pairs, self.output_width)"""
        features, entities = self.features(batch)
        # Logits in bfloat16 would visibly quantize the scores.
        with torch.autocast(features.device.type, enabled=False):
            logits = self.classifier(self.dropout(features.float()))
            if self.attention is None:
                return logits
            return torch.cat([logits, self.compute_attention_scores(features.float(), entities.float())], dim=1)

    def compute_attention_scores(self, features: Tensor, entities: Tensor) -> Tensor:
        """features: (pairs, width); entities: (pairs, 2, entity width); returns (pairs, 1 or labels)"""
        if self.attention == "mean":
            return features.new_zeros(len(features), 1)
        if self.attention == "per_relation":
            return (features * self.diagonal) @ self.classifier.weight[1:].T
        distance = (features - self.projection(entities[:, 0] - entities[:, 1])).norm(dim=1, keepdim=True)
        return distance if self.attention == "distance_as_printed" else -distance
