"""Batches: dictionaries of arrays. All indices are computed here, so a GPU is never synchronized to get a shape."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from .windows import Window

Arrays = dict[str, np.ndarray]

# Matrices of other sizes are summed in another order. Quantization to int8 would amplify that rounding difference.
PIECE_MULTIPLE, PAIR_MULTIPLE = 16, 2


def create_layout_arrays(name: str, lengths: np.ndarray, *, multiple: int = 1) -> Arrays:
    """Return the arrays of a `PackedLayout` for rows of `lengths`, padded to a `multiple`, under the prefix `name`."""
    starts, steps = lengths.cumsum() - lengths, np.arange(-(-lengths.max() // multiple) * multiple)
    mask = steps < lengths[:, None]
    rows, positions = (indices.copy() for indices in mask.nonzero())
    arrays = {"lengths": lengths, "starts": starts, "mask": mask, "rows": rows, "positions": positions}
    arrays |= {"packed_indices": (starts[:, None] + steps) * mask, "padded_indices": rows * len(steps) + positions}
    return {f"{name}_{key}": array for key, array in arrays.items()}


def estimate_piece_count(window: Window) -> int:
    """Return the memory cost of `window` in pieces: those of its forks, and two for each pair."""
    return len(window.pieces) * len(window.fork_sizes) + 2 * window.pair_count


def group_windows(windows: Iterable[Window], piece_budget: int) -> Iterator[list[Window]]:
    """Yield groups of windows with similar sizes. A group exceeds `piece_budget` only if it has a single window."""
    group: list[Window] = []
    piece_count = max_pair_count = 0
    for window in sorted(windows, key=lambda window: (window.pair_count.bit_length(), len(window.pieces))):
        # Attention pads the pairs of every window to the largest count in the batch.
        padded_count, cost = (len(group) + 1) * max(max_pair_count, window.pair_count), estimate_piece_count(window)
        if group and (piece_count + cost > piece_budget or padded_count > piece_budget // 4):
            yield group
            group, piece_count, max_pair_count = [], 0, 0
        group.append(window)
        piece_count, max_pair_count = piece_count + cost, max(max_pair_count, window.pair_count)
    if group:
        yield group


def collate_windows(windows: Sequence[Window]) -> Arrays:
    """Return `windows` as one batch, shortest first. A fork is a copy of a window that serves some of its pairs.

    pieces: (pieces, ...), the windows concatenated
    window_*, fork_*, pair_*: the layouts of pieces by window, of pieces by fork, and of pairs by fork
    fork_windows: (forks,), the window of each fork
    fork_heads: (forks, 2), the span of the head of each fork's first pair
    mention_pieces, mention_offsets: the pieces of each head and tail, as `embedding_bag` takes them
    and each entry of `Window.pair_features`, concatenated
    """
    windows = sorted(windows, key=lambda window: len(window.pieces))
    batch = {key: np.concatenate([w.pair_features[key] for w in windows]) for key in windows[0].pair_features}
    lengths = np.array([len(window.pieces) for window in windows])
    fork_windows = np.repeat(np.arange(len(windows)), [len(window.fork_sizes) for window in windows])
    fork_sizes = np.concatenate([window.fork_sizes for window in windows])
    batch |= create_layout_arrays("window", lengths, multiple=PIECE_MULTIPLE)
    batch |= create_layout_arrays("fork", lengths[fork_windows], multiple=PIECE_MULTIPLE)
    batch |= create_layout_arrays("pair", fork_sizes, multiple=PAIR_MULTIPLE)
    starts, ends = (batch["spans"] + batch["fork_starts"].repeat(fork_sizes)[:, None, None]).reshape(-1, 2).T
    offsets = (ends - starts).cumsum() - (ends - starts)
    shifts = (starts - offsets).repeat(ends - starts)
    return batch | {
        "pieces": np.concatenate([window.pieces for window in windows]),
        "fork_windows": fork_windows,
        "fork_heads": batch["spans"][batch["pair_starts"], 0],
        "mention_pieces": shifts + np.arange(len(shifts)),
        "mention_offsets": offsets,
    }
