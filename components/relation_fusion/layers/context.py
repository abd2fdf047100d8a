"""Pooling and attention over the states of an encoder, for all the pairs at once."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from .layout import Batch, PackedLayout


class PairContext:
    """The states of each pair's fork.

    states: (pieces of the forks, width)
    query_states: (pairs, 2, width), the final states of the query tokens, if the encoder has them
    """

    def __init__(self, states: Tensor, batch: Batch, query_states: Tensor | None = None) -> None:
        self.states, self.query_states = states.float(), query_states
        self.forks, self.pairs = PackedLayout(batch, "fork"), PackedLayout(batch, "pair")

    @cached_property
    def padded_states(self) -> Tensor:
        # Zero the padding, or the convolution output depends on the batch length.
        return self.forks.pad(self.states) * self.forks.mask[..., None]

    @cached_property
    def max_pooled(self) -> Tensor:
        """Equation 3: (pairs, width)"""
        pieces = torch.arange(self.states.shape[0], device=self.states.device)
        return embedding_bag(pieces, self.states, self.forks.starts, mode="max")[self.pairs.rows]

    def compute_scores(self, queries: Tensor) -> Tensor:
        """Return the (pairs, n, max length) scaled dot products of `queries` (pairs, n, width) with the states."""
        return self._multiply(queries, self.padded_states.transpose(1, 2)) / queries.shape[-1] ** 0.5

    def softmax(self, scores: Tensor) -> Tensor:
        """Return the softmax of `scores` (pairs, n, max length) over the pieces, without the padding."""
        return scores.masked_fill(~self.forks.mask[self.pairs.rows, None], -torch.inf).softmax(-1)

    def compute_weighted_sum(self, weights: Tensor) -> Tensor:
        """Return the (pairs, n, width) sums of the states under `weights` (pairs, n, max length)."""
        return self._multiply(weights, self.padded_states)

    def attend(self, queries: Tensor) -> Tensor:
        """Return the attention-pooled states for each of `queries` (pairs, n, width), in the same shape."""
        return self.compute_weighted_sum(self.softmax(self.compute_scores(queries)))

    def _multiply(self, by_pair: Tensor, by_fork: Tensor) -> Tensor:
        grouped = self.pairs.pad(by_pair)
        return self.pairs.pack((grouped.flatten(1, 2) @ by_fork).unflatten(1, grouped.shape[1:3]))
