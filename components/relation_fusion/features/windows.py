"""Windows of bounded length over passages of any length."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from ..candidates.passages import Passage, group_indices
from .piece_sources import PieceSequence

ForkUnit = Literal["window", "head", "pair"]
"""The unit for which the encoder computes separate states."""

MAX_WINDOW_PAIRS = 1024


class Window(NamedTuple):
    """Pieces that are encoded together, and the pairs that are scored from them, sorted by fork."""

    pieces: np.ndarray
    fork_sizes: np.ndarray
    """(forks,): the number of pairs in each fork."""
    pair_features: dict[str, np.ndarray]
    """Arrays with one row for each pair. They include:

    spans: (pairs, 2, 2), the start and end index in `pieces` of the head and the tail
    output_rows: (pairs,), the index of each pair among the pairs of all the documents
    """

    @property
    def pair_count(self) -> int:
        return len(self.pair_features["spans"])


def assign_windows(spans: np.ndarray, length: int, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the piece indices of each window of at most `size` pieces, and the indices of its pairs.

    spans: (pairs, 2, 2), the start and end of each head and tail in a sequence of `length` pieces
    """
    if length <= size:
        yield np.arange(length), np.arange(len(spans))
        return
    # Windows start on a grid, so that pairs share them. A pair takes the window that is centered on its head,
    # shifted by the minimum that includes the tail.
    stride = max(size // 4, 1)
    earliest = -((size - spans[:, :, 1].max(axis=1)) // stride) * stride
    latest = spans[:, :, 0].min(axis=1) // stride * stride
    centered = (spans[:, 0, 0] - (size - stride) // 2) // stride * stride
    starts = centered.clip(earliest, latest).clip(0, length - size)
    near = np.flatnonzero(earliest <= latest)
    for group in group_indices(starts[near]):
        yield starts[near[group[0]]] + np.arange(size), near[group]
    # Mentions that are too distant for one window get half a window each, without the text between them.
    distant = np.flatnonzero(earliest > latest)
    half, stride = size // 2, max(size // 8, 1)
    half_starts = np.sort(((spans[distant, :, 0] // stride - 1) * stride).clip(0, length - half), axis=1)
    for group in group_indices(half_starts[:, 0] * length + half_starts[:, 1]):
        yield np.unique(half_starts[group[0], :, None] + np.arange(half)), distant[group]


def split_into_windows(
    passage: Passage, sequence: PieceSequence, pair_features: dict[str, np.ndarray], size: int, fork_unit: ForkUnit
) -> Iterator[Window]:
    """Yield windows of at most `size` pieces. Each array of `pair_features` has a row for each pair of `passage`."""
    before, after = (np.array(ids, dtype=np.int64) for ids in sequence.special_token_ids)
    spans, heads = sequence.spans[passage.pairs], passage.pairs[:, 0]
    max_length = min(size, sequence.max_length) - len(before) - len(after)
    step = 1 if fork_unit == "pair" else MAX_WINDOW_PAIRS
    for piece_indices, pair_indices in assign_windows(spans, len(sequence.ids), max_length):
        pieces = np.concatenate([before, sequence.ids[piece_indices], after])
        pair_indices = pair_indices[np.argsort(heads[pair_indices], kind="stable")]
        for rows in (pair_indices[start : start + step] for start in range(0, len(pair_indices), step)):
            features = {name: array[rows] for name, array in pair_features.items()}
            features["spans"] = np.searchsorted(piece_indices, spans[rows]) + len(before)
            features["output_rows"] = passage.output_rows[rows]
            fork_sizes = np.unique(heads[rows], return_counts=True)[1] if fork_unit == "head" else np.array([len(rows)])
            yield Window(pieces, fork_sizes, features)
