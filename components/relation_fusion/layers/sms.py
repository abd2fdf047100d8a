"""Mention, segment and sentence features: equations 4 to 8 of the fusion paper."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from .context import PairContext

SEGMENT_SIZES = (1, 2, 3)


class SegmentAttention(nn.Module):
    """Equations 5 and 6 for one kernel size: attention over a convolution of the states.

    The convolution is linear, so it is applied to a pair's query and to its pooled states rather than at
    every piece. The result is the same, with far fewer operations.
    """

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.kernel = nn.Linear(size * width, width)
        self.offsets = [tap - (size - 1) // 2 for tap in range(size)]

    def forward(self, context: PairContext, query: Tensor) -> Tensor:
        """query, returns: (pairs, width)"""
        tap_scores = context.compute_scores((query @ self.kernel.weight).unflatten(1, (len(self.offsets), -1)))
        scores = torch.stack([_shift_right(tap_scores[:, tap], -offset) for tap, offset in enumerate(self.offsets)])
        weights = context.softmax(scores.sum(0)[:, None])
        pooled = context.compute_weighted_sum(
            torch.cat([_shift_right(weights, offset) for offset in self.offsets], dim=1)
        )
        return self.kernel(pooled.flatten(1))


def _shift_right(values: Tensor, offset: int) -> Tensor:
    """Return `values` shifted by `offset` along the last axis, filled with zeros."""
    return pad(values, (1, 1)).narrow(-1, 1 - offset, values.shape[-1])


class SMSFeatures(nn.Module):
    """Equations 4 to 8, with any of the three attentions."""

    def __init__(self, width: int, *, mention: bool, segment: bool, sentence: bool) -> None:
        super().__init__()
        self.mention = mention
        self.segment_query = nn.Linear(2 * width, width, bias=False) if segment else None
        self.segments = nn.ModuleList(SegmentAttention(width, size) for size in SEGMENT_SIZES if segment)
        self.sentence_query = nn.Linear(3 * width, width, bias=False) if sentence else None
        self.output = nn.Linear((sentence + 2 * mention + len(self.segments)) * width, width, bias=False)

    def forward(self, context: PairContext, entities: Tensor) -> Tensor:
        """entities: (pairs, 2, width); returns (pairs, width)"""
        features = []
        if self.sentence_query is not None:
            query = self.sentence_query(torch.cat([entities.flatten(1), context.max_pooled], dim=1))
            features.append(context.attend(query[:, None])[:, 0])
        if self.mention:
            entities = context.attend(entities)
            features.append(entities.flatten(1))
        if self.segment_query is not None:
            query = self.segment_query(entities.flatten(1))
            features.extend(segment(context, query) for segment in self.segments)
        return self.output(torch.cat(features, dim=1)).relu()
