"""The featurizer of the span classifier: every token n-gram of a sentence is a candidate mention."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from spacy.tokens import Doc, Span

from .batches import Arrays, create_layout_arrays
from .plain_sentences import find_plain_tokens
from .tokens import TokenPieceSource


class SpanWindow(NamedTuple):
    pieces: np.ndarray
    doc_index: int
    token_bounds: np.ndarray
    """(spans, 2): start and end in the Doc."""
    piece_bounds: np.ndarray
    """(spans, 2): start and end in `pieces`."""
    evidence: np.ndarray
    """(spans, 3): codes for the evidence entity with the same bounds, and for those at the first and last token."""


@dataclass(frozen=True)
class SpanFeaturizer:
    source: TokenPieceSource
    max_span_length: int
    evidence_labels: Sequence[str]
    skip_plain_sentences: bool = False

    def create_windows(self, docs: Sequence[Doc], evidence: Sequence[Sequence[Span]]) -> Iterator[SpanWindow]:
        """Yield the windows of `docs` that have spans. `evidence` has the evidence entities of each Doc."""
        label_ids = {label: index for index, label in enumerate(self.evidence_labels, 1)}
        special_count = len(self.source.tokenizer.special_token_ids[0])
        for doc_index, (doc, entities) in enumerate(zip(docs, evidence, strict=True)):
            tokens = np.zeros((len(doc), 3), dtype=np.int64)  # The label id, start and end of each token's entity.
            for entity in entities:
                tokens[entity.start : entity.end] = label_ids.get(entity.label_, 0), entity.start, entity.end
            is_skipped = find_plain_tokens(doc, entities) if self.skip_plain_sentences else np.zeros(len(doc), bool)
            for offset, pieces, counts in self.source.split_doc(doc):
                # A span starts and ends at tokens that have pieces, which excludes whitespace.
                words = np.flatnonzero(counts)
                first, extra = np.nonzero(np.arange(len(words))[:, None] + np.arange(self.max_span_length) < len(words))
                if not len(first) or is_skipped[offset]:
                    continue
                bounds = np.stack([words[first], words[first + extra] + 1], axis=1)
                piece_offsets = special_count + np.concatenate([[0], counts.cumsum()])
                token_bounds = offset + bounds
                yield SpanWindow(
                    pieces, doc_index, token_bounds, piece_offsets[bounds], _encode_evidence(tokens, token_bounds)
                )


def _encode_evidence(tokens: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    first, last = tokens[bounds[:, 0]], tokens[bounds[:, 1] - 1]
    is_start, is_end = first[:, 1] == bounds[:, 0], last[:, 2] == bounds[:, 1]
    is_exact = is_start & (first[:, 2] == bounds[:, 1])
    start_codes, end_codes = (
        (2 * first[:, 0] + is_start) * (first[:, 0] > 0),
        (2 * last[:, 0] + is_end) * (last[:, 0] > 0),
    )
    return np.stack([first[:, 0] * is_exact, start_codes, end_codes], axis=1)


def collate_span_windows(windows: Sequence[SpanWindow]) -> Arrays:
    batch = create_layout_arrays("window", np.array([len(window.pieces) for window in windows]))
    bounds = [window.piece_bounds + start for window, start in zip(windows, batch["window_starts"], strict=True)]
    return batch | {
        "pieces": np.concatenate([window.pieces for window in windows]),
        "span_bounds": np.concatenate(bounds),
        "span_lengths": np.concatenate([np.diff(window.token_bounds)[:, 0] for window in windows]),
        "span_evidence": np.concatenate([window.evidence for window in windows]),
    }
