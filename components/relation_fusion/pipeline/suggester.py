"""A span suggester for `spancat`."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from spacy.pipeline.spancat import ngram_suggester
from spacy.tokens import Doc
from thinc.api import NumpyOps, Ops, Ragged, get_current_ops


def suggest_trimmed_ngrams(docs: Iterable[Doc], *, max_size: int, ops: Ops | None = None) -> Ragged:
    ops, suggestions = ops or get_current_ops(), []
    for doc in docs:
        spans = np.asarray(ngram_suggester([doc], list(range(1, max_size + 1)), ops=NumpyOps()).dataXd).reshape(-1, 2)
        is_word = doc.to_array("IS_SPACE") == 0
        suggestions.append(spans[is_word[spans[:, 0]] & is_word[spans[:, 1] - 1]])
    return Ragged(
        ops.xp.asarray(np.concatenate(suggestions), dtype="int32"), ops.asarray1i([len(spans) for spans in suggestions])
    )


def make_trimmed_ngrams(max_size: int = 8) -> Callable[..., Ragged]:
    """Suggest n-grams that neither start nor end with whitespace, for which training data has few negatives."""
    return partial(suggest_trimmed_ngrams, max_size=max_size)
