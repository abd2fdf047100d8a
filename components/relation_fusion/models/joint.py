"""Running the joint model, so that the span classifier and the pair head share one pass over each window."""

from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import torch
from spacy.tokens import Doc, Span
from torch import Tensor

from ..backends.runner import MAX_CACHED_PIECES
from ..candidates.pairs import CandidatePairs
from ..features.batches import collate_windows, create_layout_arrays, group_windows
from ..features.spans import SpanFeaturizer, collate_span_windows
from ..features.tokens import group_by_piece_count

MAX_CHUNK_PIECES = 16384
"""In prediction, the states of about this many pieces are computed before the unneeded ones are freed."""


class SpanScores(NamedTuple):
    bounds: list[np.ndarray]
    """For each Doc, the (spans, 2) token bounds of its spans."""
    logits: Tensor
    """(spans of all the Docs, 1 + labels)"""
    states: dict[bytes, Tensor]
    """The encoder states of each window, by its pieces."""


def score_spans(
    shim: Any,
    docs: Sequence[Doc],
    evidence: Sequence[Sequence[Span]],
    *,
    is_train: bool,
    skip_plain_sentences: bool = False,
) -> SpanScores:
    """Return the logits of the spans of `docs`. `evidence` has the evidence entities of each Doc."""
    spec, piece_budget = shim.cfg["entities"], shim.piece_budget
    featurizer = SpanFeaturizer(
        shim.featurizer.piece_source, spec["max_length"], spec["evidence_labels"], skip_plain_sentences
    )
    windows = list(featurizer.create_windows(docs, evidence))
    groups, logits, states = group_by_piece_count(windows, piece_budget), {}, {}
    chunk_size, piece_count = len(groups) if is_train else MAX_CHUNK_PIECES // piece_budget, 0
    for chunk in batched(groups, max(chunk_size, 1)):
        results = shim.backend.run(list(map(collate_span_windows, chunk)), is_train=is_train, method="score_spans")
        for group, (group_logits, group_states) in zip(chunk, results, strict=True):
            span_counts = [len(window.token_bounds) for window in group]
            by_window = group_logits.split(span_counts), group_states.split([len(window.pieces) for window in group])
            for window, window_logits, window_states in zip(group, *by_window, strict=True):
                logits[id(window)] = window_logits
                piece_count += len(window.pieces)
                if is_train or piece_count <= MAX_CACHED_PIECES:
                    states[window.pieces.tobytes()] = window_states if is_train else window_states.clone()
    bounds = [[np.empty((0, 2), dtype=np.int64)] for _ in docs]
    for window in windows:
        bounds[window.doc_index].append(window.token_bounds)
    empty = torch.zeros(0, 1 + len(spec["labels"]), device=shim.device)
    return SpanScores(list(map(np.concatenate, bounds)), torch.cat([empty, *(logits[id(w)] for w in windows)]), states)


def get_token_states(shim: Any, doc: Doc, indices: Sequence[int]) -> Tensor:
    """Return the (indices, width) final states of tokens of `doc`, in the ascending order of `indices`.

    A window is encoded only if the recognizer has not left its states in the backend's cache.
    """
    source, tokens = shim.featurizer.piece_source, np.array(indices)
    windows = [
        (pieces, counts, tokens[slice(*tokens.searchsorted([start, start + len(counts)]))] - start)
        for start, pieces, counts in source.split_doc(doc)
    ]
    windows = [window for window in windows if len(window[2])]
    cached = {pieces.tobytes(): shim.backend.state_cache.get(pieces.tobytes()) for pieces, _, _ in windows}
    states = {key: value[:, -1] for key, value in cached.items() if value is not None}
    for group in group_by_piece_count([w for w in windows if w[0].tobytes() not in states], shim.piece_budget):
        lengths = [len(pieces) for pieces, _, _ in group]
        batch = create_layout_arrays("window", np.array(lengths)) | {"pieces": np.concatenate([w[0] for w in group])}
        (encoded,) = shim.backend.run([batch], is_train=False, method="encode_windows")
        states |= {w[0].tobytes(): rows for w, rows in zip(group, encoded[:, -1].clone().split(lengths), strict=True)}
    first_piece = len(source.special_codes[0])
    rows = [
        states[pieces.tobytes()][first_piece + (counts.cumsum() - counts)[selected]]
        for pieces, counts, selected in windows
    ]
    return torch.cat(rows).float()


def score_pairs(
    shim: Any, documents: Sequence[CandidatePairs], states: Mapping[bytes, Tensor] | None, *, is_train: bool
) -> Tensor:
    """Return the logits of the pairs of `documents`. A window is encoded only if it is not in `states`.

    states: by default, those that the recognizer left in the backend's cache
    """
    windows = list(shim.featurizer.create_windows(documents, is_train=is_train))
    if states is None:
        keys = {window.pieces.tobytes() for window in windows}
        states = {key: value for key in keys if (value := shim.backend.state_cache.pop(key)) is not None}
    batches = []
    for is_encoded in (False, True):
        selected = [window for window in windows if (window.pieces.tobytes() in states) == is_encoded]
        for group in reversed(list(group_windows(selected, shim.piece_budget))):
            group.sort(key=lambda window: len(window.pieces))  # The order of `collate_windows`.
            extra = {"states": torch.cat([states[window.pieces.tobytes()] for window in group])} if is_encoded else {}
            batches.append({**collate_windows(group), **extra})
    return shim.run_batches(batches, shim.network.output_width, is_train=is_train)
