"""Wordpieces that are aligned to tokens and carry their token's shape, for a transformer without markers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise

import numpy as np
from spacy.tokens import Doc

from ..candidates.pairs import get_token_bounds
from ..candidates.passages import Passage, group_indices
from ..candidates.sentences import get_sentence_boundaries
from .batches import Arrays, create_layout_arrays
from .piece_sources import PieceSequence
from .tokenizer import PieceTokenizer

WINDOW_SIZE = 256
MAX_TOKEN_CHARACTERS, MAX_TOKEN_PIECES = 64, 16
MAX_CACHED_WORD_COUNT = 50_000
SPECIAL_TOKEN_SHAPE = 16
SHAPE_COUNT = SPECIAL_TOKEN_SHAPE + 1
"""The code of a piece is `SHAPE_COUNT` times its id plus its shape."""


@dataclass(frozen=True)
class TokenPieceSource:
    tokenizer: PieceTokenizer
    _codes_by_word: dict[tuple[int, bool, bool], list[int]] = field(default_factory=dict)

    @property
    def special_codes(self) -> tuple[list[int], list[int]]:
        before, after = (
            [SHAPE_COUNT * id + SPECIAL_TOKEN_SHAPE for id in ids] for ids in self.tokenizer.special_token_ids
        )
        return before, after

    def encode_tokens(self, doc: Doc, start: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the piece codes of `doc[start:end]`, and the number of pieces in each of its tokens."""
        if len(self._codes_by_word) > MAX_CACHED_WORD_COUNT:
            self._codes_by_word.clear()
        words = []
        # A space belongs to the next word, as byte-level tokenizers expect.
        follows_space = not start or bool(doc[start - 1].whitespace_) or doc[start - 1].is_space
        for token in doc[start:end]:
            has_space = bool(token.whitespace_)
            if (codes := self._codes_by_word.get(key := (token.orth, follows_space, has_space))) is None:
                shape = token.is_title + 2 * token.is_upper + 4 * token.is_lower + 8 * has_space
                ids = self.tokenizer.encode(" " * follows_space + token.text[:MAX_TOKEN_CHARACTERS])
                codes = self._codes_by_word[key] = [SHAPE_COUNT * id + shape for id in ids[:MAX_TOKEN_PIECES]]
            words.append(codes)
            follows_space = has_space or token.is_space
        return np.fromiter(chain.from_iterable(words), np.int64), np.fromiter(map(len, words), np.int64)

    def encode(self, passage: Passage, types: np.ndarray) -> PieceSequence:
        span = passage.span
        codes, counts = self.encode_tokens(span.doc, span.start, span.end)
        spans = np.concatenate([[0], counts.cumsum()])[get_token_bounds(passage.mentions) - span.start]
        return PieceSequence(codes, spans, self.special_codes, self.tokenizer.max_length)

    def split_doc(self, doc: Doc) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield the first token index, piece codes and piece counts of each sentence, or chunk of a long one."""
        if not len(doc):
            return
        before, after = (np.array(codes, dtype=np.int64) for codes in self.special_codes)
        max_length = min(WINDOW_SIZE, self.tokenizer.max_length) - len(before) - len(after) - MAX_TOKEN_PIECES
        codes, counts = self.encode_tokens(doc, 0, len(doc))
        boundaries, offsets = get_sentence_boundaries(doc), np.concatenate([[0], counts.cumsum()])
        chunk_ids = (offsets[:-1] - offsets[boundaries[:-1]].repeat(np.diff(boundaries))) // max_length
        for start, end in pairwise(np.union1d(boundaries, np.flatnonzero(np.diff(chunk_ids)) + 1).tolist()):
            yield start, np.concatenate([before, codes[offsets[start] : offsets[end]], after]), counts[start:end]


@dataclass(frozen=True)
class TokenFeaturizer:
    """The inputs of a transformer that returns one vector for each token."""

    source: TokenPieceSource

    def __call__(self, docs: Sequence[Doc], *, piece_budget: int, is_train: bool = False) -> list[Arrays]:
        """Return the tokens of `docs` as batches of about `piece_budget` pieces, longest windows first."""
        windows = [
            (pieces, counts, doc_offset + start + np.arange(len(counts)))
            for doc, doc_offset in zip(docs, np.cumsum([0, *map(len, docs)]), strict=False)
            for start, pieces, counts in self.source.split_doc(doc)
        ]
        return [_collate(group) for group in group_by_piece_count(windows, piece_budget)]


def group_by_piece_count[Window: tuple](windows: Sequence[Window], piece_budget: int) -> list[list[Window]]:
    """Return `windows`, whose first items are their pieces, in groups of about `piece_budget` pieces, longest first."""
    windows = sorted(windows, key=lambda window: -len(window[0]))
    batch_ids = np.cumsum([len(window[0]) for window in windows]) // piece_budget
    return [[windows[index] for index in group] for group in group_indices(batch_ids)]


def _collate(windows: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> Arrays:
    pieces, counts, output_rows = map(np.concatenate, zip(*windows, strict=True))
    return create_layout_arrays("window", np.array([len(window[0]) for window in windows])) | {
        "pieces": pieces,
        "token_pieces": np.flatnonzero(pieces % SHAPE_COUNT != SPECIAL_TOKEN_SHAPE),
        "token_offsets": counts.cumsum() - counts,
        "output_rows": output_rows,
    }
