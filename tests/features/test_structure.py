"""The codes for how two mentions lie, against plain counting."""

import numpy as np
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, Span

from relation_fusion.candidates.passages import Passage
from relation_fusion.features.structure import CODE_COUNT, COLUMN_COUNT, compute_structural_features

VOCAB = spacy.blank("en").vocab


def compute_codes(doc, bounds, types, pairs, **kinds):
    mentions = [Span(doc, start, end) for start, end in bounds]
    passage = Passage(0, doc[:], mentions, [], np.array(pairs), np.arange(len(pairs)))
    features = compute_structural_features(passage, np.array(types), **kinds)
    assert (features // CODE_COUNT == np.arange(features.shape[1])).all() and features.shape[1] <= COLUMN_COUNT
    return (features % CODE_COUNT).tolist()


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 3), st.integers(0, 2)), min_size=2, max_size=9))
def test_order_codes_count_the_mentions_between_and_closer(layout):
    bounds, types, end = [], [kind for *_, kind in layout], 0
    for gap, size, _ in layout:
        bounds.append((end + gap, end := end + gap + size))
    indices = range(len(types))
    pairs = [(head, tail) for head in indices for tail in indices if head != tail]

    def get_distance(one, other):
        return max(bounds[one][0] - bounds[other][1], bounds[other][0] - bounds[one][1])

    def count_closer(anchor, other):
        nearer = [
            index for index in indices if index != anchor and get_distance(anchor, index) < get_distance(anchor, other)
        ]
        return min([types[index] for index in nearer].count(types[other]), 2)

    actual = compute_codes(Doc(VOCAB, ["a"] * end), bounds, types, pairs, order=True, parse=False)
    for (head, tail), row in zip(pairs, actual, strict=True):
        between, forward = types[min(head, tail) + 1 : max(head, tail)], head < tail
        alike = [3 * forward + min(between.count(types[anchor]), 2) for anchor in (head, tail)]
        assert row == [
            6 * forward + min(len(between), 5),
            *alike,
            count_closer(head, tail),
            count_closer(tail, head),
            0,
        ]


def test_nesting_distinguishes_the_outer_mention_from_the_inner():
    doc = Doc(VOCAB, ["Oslo", "University"])
    rows = compute_codes(doc, [(0, 1), (0, 2)], [0, 1], [(0, 1), (1, 0)], order=True, parse=False)
    assert [row[3:] for row in rows] == [[0, 0, 1], [0, 0, 2]]


def test_parse_codes_follow_the_arcs_and_skip_conjuncts():
    words = ["Mira", "and", "Omar", "founded", "Norvex", "Kofi", "left"]
    deps = ["nsubj", "cc", "conj", "ROOT", "dobj", "nsubj", "ROOT"]
    doc = Doc(VOCAB, words, heads=[3, 0, 0, 3, 3, 6, 6], deps=deps)
    bounds, pairs = [(0, 1), (2, 3), (4, 5), (5, 6)], [(0, 2), (1, 2), (0, 1), (2, 3)]
    one_up_one_down, apart = 4 * 1 + 1, CODE_COUNT - 1
    assert compute_codes(doc, bounds, [0] * 4, pairs, order=False, parse=True) == [
        [one_up_one_down, 2, one_up_one_down],
        [4 * 2 + 1, 3, one_up_one_down],
        [1, 1, 0],
        [apart] * 3,
    ]
    assert compute_codes(doc, bounds, [0] * 4, pairs, order=False, parse=False) == [[]] * 4
