"""Batches for the layers, built without a featurizer."""

import numpy as np
import torch

from relation_fusion.backends.runner import to_tensors
from relation_fusion.features.batches import collate_windows, create_layout_arrays
from relation_fusion.features.windows import Window
from relation_fusion.layers.layout import PackedLayout


def create_layout(*lengths):
    return PackedLayout(to_tensors(create_layout_arrays("row", np.array(lengths)), torch.device("cpu")), "row")


def create_batch(rows, pair_counts, **pair_features):
    """Return one window for each of `rows`, which must be sorted by length."""
    ends = np.cumsum(pair_counts)
    windows = [
        Window(
            np.asarray(row), np.array([count]), {k: np.array(v)[end - count : end] for k, v in pair_features.items()}
        )
        for row, count, end in zip(rows, pair_counts, ends, strict=True)
    ]
    return to_tensors(collate_windows(windows), torch.device("cpu"))
