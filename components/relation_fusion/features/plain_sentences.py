"""Sentences that show no sign of a name, which the span classifier can skip."""

from collections.abc import Sequence

import numpy as np
from spacy.tokens import Doc, Span

from ..candidates.sentences import get_sentence_boundaries


def find_plain_tokens(doc: Doc, evidence: Sequence[Span]) -> np.ndarray:
    """Return whether each token of `doc` is in a plain sentence.

    Such a sentence starts with a capitalized stop word. Its other words are in lower case or are "I", and it has no
    digit and none of the entities in `evidence`. A Doc in which no other sentence has a capitalized word after the
    first has no plain sentence, because its author may write names in lower case.
    """
    if not len(doc):
        return np.zeros(0, dtype=bool)
    flags = doc.to_array(["IS_LOWER", "IS_TITLE", "IS_STOP", "IS_PUNCT", "IS_SPACE", "IS_ALPHA"]).astype(bool)
    is_lower, is_title, is_stop, is_punct, is_space, is_alpha = flags.T
    boundaries, is_word = get_sentence_boundaries(doc), ~(is_punct | is_space)
    word_counts, lengths = np.concatenate([[0], is_word.cumsum()]), np.diff(boundaries)
    is_first = is_word & (word_counts[:-1] == word_counts[boundaries[:-1]].repeat(lengths))
    is_lower |= doc.to_array("ORTH") == doc.vocab.strings["I"]
    is_cue = is_word & ~np.where(is_first, is_title & is_stop, is_lower & (is_alpha | is_stop))
    if not (is_cue & is_title & ~is_first).any():
        return np.zeros(len(doc), dtype=bool)
    is_cue[[span.start for span in evidence]] = True
    return ~np.logical_or.reduceat(is_cue, boundaries[:-1]).repeat(lengths)
