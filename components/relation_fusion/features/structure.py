"""Structural features (`links` in the config): codes for the relative position of two mentions in the text and parse.

A transformer learns to count mentions and to follow a parse only from far more data than most users have.
"""

from itertools import islice

import numpy as np

from ..candidates.pairs import get_token_bounds
from ..candidates.passages import Passage

COLUMN_COUNT, CODE_COUNT = 9, 17
MAX_ANCESTOR_COUNT = 12
"""Mentions whose common ancestor is more arcs away count as unconnected."""
SAME_ROLE_LABELS = frozenset({"conj", "appos", "compound", "flat"})
"""Dependency labels whose child has the role of its parent."""


def compute_structural_features(passage: Passage, types: np.ndarray, *, order: bool, parse: bool) -> np.ndarray:
    """Return (pairs, columns) codes, offset by `CODE_COUNT` for each column. `types` has the (mentions,) type ids."""
    codes = [
        *(_compute_order_codes(passage, types) if order else ()),
        *(_compute_parse_codes(passage) if parse else ()),
    ]
    return np.array(codes, dtype=np.int64).reshape(-1, len(passage.pairs)).T + CODE_COUNT * np.arange(len(codes))


def _compute_order_codes(passage: Passage, types: np.ndarray) -> list[np.ndarray]:
    heads, tails = passage.pairs.T
    first, second, is_forward = np.minimum(heads, tails), np.maximum(heads, tails), heads < tails
    starts, ends = get_token_bounds(passage.mentions).T - passage.span.start
    gaps = np.maximum(starts[second] - ends[first], 0)
    # Each type gets a disjoint range of values, so counting its mentions is a binary search.
    type_offsets = types * 4 * (len(passage.span) + len(types))
    by_index, by_start, by_end = (
        np.sort(type_offsets + positions) for positions in (np.arange(len(types)), starts, ends)
    )

    def encode_between_count(reference: np.ndarray) -> np.ndarray:
        count = by_index.searchsorted(type_offsets[reference] + second) - by_index.searchsorted(
            type_offsets[reference] + first + 1
        )
        return 3 * is_forward + count.clip(0, 2)

    def count_closer_mentions(anchor: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Count the mentions that have the type of `other` and are closer to `anchor`, on either side."""
        started_count = by_start.searchsorted(type_offsets[other] + ends[anchor] + gaps)
        ended_count = by_end.searchsorted(type_offsets[other] + starts[anchor] - gaps, side="right")
        is_nested = starts[second] < ends[first]
        return (started_count - ended_count - (types[anchor] == types[other]) - is_nested).clip(0, 2)

    is_head_longer = ends[heads] - starts[heads] > ends[tails] - starts[tails]
    return [
        6 * is_forward + (second - first - 1).clip(0, 5),
        encode_between_count(heads),
        encode_between_count(tails),
        count_closer_mentions(heads, tails),
        count_closer_mentions(tails, heads),
        (starts[second] < ends[first]) * (1 + is_head_longer),
    ]


def _compute_parse_codes(passage: Passage) -> list[np.ndarray]:
    count = len(passage.mentions)
    ancestors = np.repeat(-1 - np.arange(count)[:, None], MAX_ANCESTOR_COUNT + 1, axis=1)
    role_changes = np.zeros((count, MAX_ANCESTOR_COUNT + 2), dtype=np.int64)
    for index, mention in enumerate(passage.mentions):
        words = [root := mention.root, *islice(root.ancestors, MAX_ANCESTOR_COUNT)]
        ancestors[index, : len(words)] = [word.i for word in words]
        role_changes[index, 1 : len(words) + 1] = [word.dep_ not in SAME_ROLE_LABELS for word in words]
    role_changes = role_changes.cumsum(axis=1)
    heads, tails = passage.pairs.T
    tail_ancestors, up, down = ancestors[tails], np.full(len(heads), -1), np.zeros(len(heads), dtype=np.int64)
    for step in reversed(range((ancestors >= 0).sum(axis=1).max())):
        pairs, positions = (tail_ancestors == ancestors[heads, step, None]).nonzero()
        up[pairs], down[pairs] = step, positions

    def encode_path(up: np.ndarray, down: np.ndarray) -> np.ndarray:
        return 4 * np.minimum(up, 3) + np.minimum(down, 3)

    codes = (
        encode_path(up, down),
        np.minimum(up + down, 8),
        encode_path(role_changes[heads, up], role_changes[tails, down]),
    )
    return [np.where(up < 0, CODE_COUNT - 1, code) for code in codes]
