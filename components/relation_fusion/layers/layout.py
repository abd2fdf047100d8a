"""Packed sequences: rows are concatenated, so that linear layers never process padding."""

from functools import cached_property
from itertools import groupby

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

Batch = dict[str, Tensor]
"""The arrays of a featurizer, as tensors; see `features.batches.collate_windows`."""


class PackedLayout:
    """Converts between packed (items, ...) and padded (rows, max length, ...) tensors.

    It reads the entries of `batch` that `features.batches.create_layout_arrays` made under the prefix `name`.
    """

    def __init__(self, batch: Batch, name: str) -> None:
        self.lengths, self.starts, self.mask = (batch[f"{name}_{key}"] for key in ("lengths", "starts", "mask"))
        self.rows, self.positions = batch[f"{name}_rows"], batch[f"{name}_positions"]
        self._packed_indices, self._padded_indices = batch[f"{name}_packed_indices"], batch[f"{name}_padded_indices"]

    @cached_property
    def run_shapes(self) -> list[tuple[int, int]]:
        """The (row count, length) of each run of consecutive rows with equal length. It synchronizes a GPU."""
        return [(len(list(run)), length) for length, run in groupby(self.lengths.tolist())]

    def pad(self, packed: Tensor) -> Tensor:
        """Return (rows, max length, ...). The padding has arbitrary finite values, so apply `mask`."""
        return packed.index_select(0, self._packed_indices.flatten()).unflatten(0, self.mask.shape)

    def pad_by_head(self, packed: Tensor) -> Tensor:
        """Return (rows, heads, max length, width) for `packed` (items, heads, width), in one copy."""
        head_count = packed.shape[1]
        indices = self._packed_indices[:, None] * head_count + torch.arange(head_count, device=packed.device)[:, None]
        return packed.flatten(0, 1).index_select(0, indices.flatten()).unflatten(0, indices.shape)

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self._padded_indices)


def pool_mentions(states: Tensor, batch: Batch, mode: str) -> Tensor:
    """Return the (pairs, 2, width) "mean" or "max" over each head and tail of `states` (fork pieces, width)."""
    pooled = embedding_bag(batch["mention_pieces"], states.float(), batch["mention_offsets"], mode=mode)
    return pooled.unflatten(0, (-1, 2))
