"""Attention patterns for a transformer layer over packed sequences.

Queries, keys, values and results are all (items, heads, head width). There is no attention dropout, which would
disable the fused kernel.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from .layout import PackedLayout


class AttentionOptions(NamedTuple):
    scale: float
    sliding_window: int | None = None
    position_bias: Callable[[Tensor, Tensor, Tensor], Tensor] | None = None
    """From query (rows, heads, Q, width), key (rows, heads, K, width) and the distances (rows or 1, Q, K) of query
    positions from key positions, to the term (rows or 1, heads, Q, K) that is added to the scaled scores."""


@dataclass
class PackedSelfAttention:
    """Each piece attends to the pieces of its own row."""

    layout: PackedLayout

    @property
    def positions(self) -> Tensor:
        return self.layout.positions

    def attend(self, query: Tensor, key: Tensor, value: Tensor, options: AttentionOptions) -> Tensor:
        layout, inputs = self.layout, (query, key, value)
        # A GPU loses more time to many small calls than to padding, and an exported graph cannot loop over runs.
        if not query.is_cpu or torch.compiler.is_exporting():
            return layout.pack(_attend_padded(map(layout.pad, inputs), layout.mask[:, None, None, :], options))
        # Rows of equal length need no copy and no mask, and their results are bitwise equal in any batch.
        sizes = [count * length for count, length in layout.run_shapes]
        runs = zip(layout.run_shapes, *(tensor.split(sizes) for tensor in inputs), strict=True)
        return torch.cat(
            [_attend_padded((t.unflatten(0, shape) for t in run), None, options).flatten(0, 1) for shape, *run in runs]
        )


def _attend_padded(inputs: Iterable[Tensor], mask: Tensor | None, options: AttentionOptions) -> Tensor:
    """inputs: query, key and value; each, and the result, is (rows, length, heads, head width)"""
    query, key, value = (tensor.transpose(1, 2) for tensor in inputs)
    if options.sliding_window or options.position_bias:
        positions = torch.arange(key.shape[2], device=key.device)
        distances = positions[:, None] - positions
        if options.sliding_window:
            is_near = distances.abs() < options.sliding_window
            mask = is_near if mask is None else mask & is_near
        if options.position_bias:
            bias = options.position_bias(query, key, distances[None]).to(query.dtype)
            mask = bias if mask is None else torch.where(mask, bias, -torch.inf)
    return scaled_dot_product_attention(query, key, value, mask, scale=options.scale).transpose(1, 2)


@dataclass
class QueryTokenAttention:
    """The items are the windows' pieces, then two query tokens for each pair.

    A query token attends to its window and to the query tokens of its pair. Nothing else attends to it, so the
    result for a pair does not depend on the other pairs.
    """

    windows: PackedLayout
    pairs: PackedLayout
    """The pairs of each window."""
    anchors: Tensor
    """(pairs, 2): the position of each query token in its window."""
    bias: Tensor
    """(pairs, max window length, 2, heads), added to the attention scores of the query tokens."""
    text: tuple[Tensor, Tensor] | None = None
    """The keys and values of the pieces. If they are given, the items are only the query tokens."""

    @property
    def positions(self) -> Tensor:
        return torch.cat([self.windows.positions, self.anchors.flatten()])

    def attend(self, query: Tensor, key: Tensor, value: Tensor, options: AttentionOptions) -> Tensor:
        if self.text is not None:
            return self._attend_to_text((query, key, value), self.text, options)
        count = self.windows.positions.shape[0]
        text = PackedSelfAttention(self.windows).attend(query[:count], key[:count], value[:count], options)
        inputs = query[count:], key[count:], value[count:]
        return torch.cat([text, self._attend_to_text(inputs, (key, value), options)])

    def _attend_to_text(self, inputs: Iterable[Tensor], text: Iterable[Tensor], options: AttentionOptions) -> Tensor:
        # (pairs, 2, heads, head width) and (windows, heads, max length, head width)
        queries, pair_keys, pair_values = (tensor.unflatten(0, (-1, 2)) for tensor in inputs)
        keys, values = map(self.windows.pad_by_head, text)
        scaled = queries * options.scale
        scores = self.pairs.pack(torch.einsum("wprhd,whld->wprhl", self.pairs.pad(scaled), keys))
        pair_scores = (scaled[:, :, :, None] * pair_keys.transpose(1, 2)[:, None]).sum(-1)
        mask = self.windows.mask[self.pairs.rows, None, :]
        if options.sliding_window or options.position_bias:
            distances = self.anchors[..., None] - torch.arange(mask.shape[-1], device=mask.device)
            if options.sliding_window:
                mask = mask & (distances.abs() < options.sliding_window)
            if compute_bias := options.position_bias:
                grouped = self.pairs.pad(queries).flatten(1, 2).transpose(1, 2)
                text_bias = compute_bias(grouped, keys, self.pairs.pad(distances).flatten(1, 2))
                scores = scores + self.pairs.pack(text_bias.transpose(1, 2).unflatten(1, (-1, 2)))
                pair_distances = self.anchors[..., None] - self.anchors[:, None]
                pair_bias = compute_bias(queries.transpose(1, 2), pair_keys.transpose(1, 2), pair_distances)
                pair_scores = pair_scores + pair_bias.transpose(1, 2)
        scores = (scores + self.bias.permute(0, 2, 3, 1)).masked_fill(~mask[:, :, None], -torch.inf)
        weights = torch.cat([pair_scores, scores], dim=-1).softmax(-1)
        result = self.pairs.pack(torch.einsum("wprhl,whld->wprhd", self.pairs.pad(weights[..., 2:]), values))
        result = result + (weights[..., :2, None] * pair_values.transpose(1, 2)[:, None]).sum(-2)
        return result.flatten(0, 1).to(values.dtype)


AttentionPattern = PackedSelfAttention | QueryTokenAttention
