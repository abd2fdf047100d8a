"""From a passage to the input sequence of an encoder: marked wordpieces, or rows of a per-token array."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from spacy.training import Alignment

from ..candidates.pairs import CandidatePairs, get_token_bounds
from ..candidates.passages import Passage
from .tokenizer import PieceTokenizer

MarkerKind = Literal["typed", "masks"]


class PieceSequence(NamedTuple):
    """A passage as the input of an encoder."""

    ids: np.ndarray
    spans: np.ndarray
    """(mentions, 2): start and end index in `ids`."""
    special_token_ids: tuple[Sequence[int], Sequence[int]] = ((), ())
    """The ids that go before and after each window."""
    max_length: int = sys.maxsize


@dataclass(frozen=True)
class MarkedPieceSource:
    """Wordpieces with a marker on each side of every mention. Marker m has the id -1 - m."""

    tokenizer: PieceTokenizer
    markers: MarkerKind

    def encode(self, passage: Passage, types: np.ndarray) -> PieceSequence:
        """Return the pieces of `passage`, whose mentions have the type ids `types`."""
        text, origin = passage.span.text, passage.span.start_char
        events = []
        for index, mention in enumerate(passage.mentions):
            start, end = mention.start_char - origin, mention.end_char - origin
            # At one offset, mentions close before others open, and the markers of nested mentions nest.
            events += [(start, 1, -end, index), (end, 0, -start, index)]
        ids: list[int] = []
        spans = np.empty((len(passage.mentions), 2), dtype=np.int64)
        position = depth = 0
        for offset, is_opening, _, index in sorted(events):
            # A space belongs to the next word, as byte-level tokenizers expect.
            split_offset = offset - (offset > position and text[offset - 1] == " ")
            if not (depth and self.markers == "masks"):
                ids += self.tokenizer.encode(text[position:split_offset])
            position, depth = split_offset, depth + (1 if is_opening else -1)
            spans[index, 1 - is_opening] = len(ids) + 1 - is_opening
            ids.append(-1 - (2 * types[index] + 1 - is_opening))
        ids += self.tokenizer.encode(text[position:])
        return PieceSequence(np.array(ids), spans, self.tokenizer.special_token_ids, self.tokenizer.max_length)


class TokenRowSource:
    """Row indices into an array that has one row for each token of each `embedded_doc` of `documents`."""

    def __init__(self, documents: Sequence[CandidatePairs]) -> None:
        offsets = np.cumsum([0, *(len(pairs.embedded_doc) for pairs in documents)])
        self.rows = [offset + _align_tokens(pairs) for offset, pairs in zip(offsets, documents, strict=False)]

    def encode(self, passage: Passage, types: np.ndarray) -> PieceSequence:
        span = passage.span
        rows = self.rows[passage.document_index][span.start : span.end]
        return PieceSequence(rows, get_token_bounds(passage.mentions) - span.start)


def _align_tokens(pairs: CandidatePairs) -> np.ndarray:
    """Return, for each token of `pairs.doc`, the index of the first token of `pairs.embedded_doc` that overlaps it."""
    if not len(pairs) or np.array_equal(pairs.doc.to_array("ORTH"), pairs.embedded_doc.to_array("ORTH")):
        return np.arange(len(pairs.doc))
    aligned = Alignment.from_strings([t.text for t in pairs.embedded_doc], [t.text for t in pairs.doc]).y2x
    # A whitespace token that only one Doc has takes the index of an adjacent token.
    return aligned.data[(aligned.lengths.cumsum() - aligned.lengths).clip(max=len(aligned.data) - 1)].astype(np.int64)
