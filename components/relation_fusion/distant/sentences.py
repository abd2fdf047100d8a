"""Extraction of the sentences that contain a pair of entities, and their storage on disk between passes."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise, starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc, Span

from ..candidates.pairs import get_token_bounds, make_sentence_pairs
from ..candidates.sentences import get_sentence_boundaries
from ..data.documents import run_base_pipeline, tokenize_record
from ..formats.markup import VisibleText
from ..schema.errors import InputError
from ..schema.record import Diagnostics, Mention, Record
from .knowledge_base import EntityPair
from .matching import MentionMatcher


class CandidateSentence(NamedTuple):
    text: str
    mentions: list[Mention]
    """A mention that the base pipeline did not find has an empty label."""
    candidates: np.ndarray
    """(pairs, 2): the indices of each pair's head and tail in `mentions`."""
    document_id: str | int | None
    offset: int
    """The character offset of the sentence in its document."""

    def get_pairs(self) -> Iterator[tuple[EntityPair, int, int]]:
        """Return the entity ids, the head's mention index and the tail's mention index of each candidate."""
        ids = [mention.kb_id or "" for mention in self.mentions]
        return (((ids[head], ids[tail]), head, tail) for head, tail in self.candidates.tolist())


def tokenize_text(source: Record, base: Language) -> tuple[Doc, Record]:
    return tokenize_record(replace(source, text=VisibleText(source.text).text), base, Diagnostics()), source


def parse_texts(docs: Iterable[tuple[Doc, Record]], base: Language) -> Iterator[tuple[Doc, Record]]:
    # The base may be a trained relation pipeline, whose predictions are not needed.
    factories = "relation_fusion", "atfe_bag"
    relation_pipes = [name for name in base.pipe_names if base.get_pipe_meta(name).factory in factories]
    return run_base_pipeline(docs, base, disable=relation_pipes)


def find_sentences(doc: Doc, source: Record, matcher: MentionMatcher) -> tuple[list[Span], list[CandidateSentence]]:
    """Return all the mentions of `doc`, and its sentences that contain a candidate pair."""
    if not len(doc):
        return [], []
    boundaries = get_sentence_boundaries(doc)
    starts = {start + doc[start].is_space for start in boundaries[:-1].tolist()}
    mentions = matcher.find_mentions(doc, starts)
    try:
        pairs = make_sentence_pairs(sentences=len(boundaries))(doc, mentions)
    except InputError:
        raise InputError(f"{source.location}: the text has too many pairs of names. Split it into several.") from None
    # The "!" of "Yahoo! Japan" is not a sentence boundary. So pairs are found by distance, and then filtered.
    boundaries = np.setdiff1d(boundaries, [token for span in mentions for token in range(span.start + 1, span.end)])
    first_mentions = np.searchsorted(get_token_bounds(mentions)[:, 0], boundaries)
    head_sentences, tail_sentences = np.searchsorted(first_mentions, pairs, side="right").T
    heads, tails = np.array([span.kb_id for span in mentions], dtype=np.uint64)[pairs].T
    pairs = pairs[(head_sentences == tail_sentences) & (heads != tails) & (heads != 0) & (tails != 0)]
    pairs = pairs[np.lexsort(pairs.T[::-1])]
    first_pairs = np.searchsorted(pairs[:, 0], first_mentions)
    slices = (starmap(slice, pairwise(indices.tolist())) for indices in (boundaries, first_mentions, first_pairs))
    text = VisibleText(source.text)
    return mentions, [
        _make_sentence(doc[tokens], mentions[mention_slice], pairs[pair_slice] - mention_slice.start, text, source.id)
        for tokens, mention_slice, pair_slice in zip(*slices, strict=True)
        if pair_slice.start < pair_slice.stop
    ]


def _make_sentence(
    span: Span, mentions: list[Span], candidates: np.ndarray, text: VisibleText, document_id: str | int | None
) -> CandidateSentence:
    tokens = [token for token in span if not token.is_space]
    start = min(tokens[0].idx, mentions[0].start_char)
    end = max(tokens[-1].idx + len(tokens[-1]), mentions[-1].end_char)
    spans = [Mention(m.start_char - start, m.end_char - start, m.label_, m.kb_id_ or None) for m in mentions]
    return CandidateSentence(text.text[start:end], spans, candidates, document_id, text.get_source_range(start, end)[0])


class SentenceSpool:
    """Sentences in a temporary file, which can be iterated repeatedly without parsing or holding them in memory."""

    def __init__(self, path: Path, sentences: Iterable[CandidateSentence]) -> None:
        self.path = path
        with path.open("wb") as file:
            for sentence in sentences:
                pickle.dump(sentence, file)

    def __iter__(self) -> Iterator[CandidateSentence]:
        with self.path.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)
