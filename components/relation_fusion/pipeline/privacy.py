"""Saving a pipeline without the words of the texts that it has processed."""

from collections.abc import Callable
from copy import copy

from spacy.language import Language
from spacy.vocab import Vocab


def copy_without_text_strings(nlp: Language) -> Language:
    """Return a shallow copy of `nlp` to save, whose strings are only its labels and the keys of its word vectors.

    spaCy adds every token that it sees to `nlp.vocab.strings`, and saves them all. The components add any other
    strings that they need when they are loaded.
    """
    vocab, vectors = nlp.vocab, nlp.vocab.vectors
    strings = {label for _, pipe in nlp.components for label in getattr(pipe, "labels", ()) if isinstance(label, str)}
    strings |= {vocab.strings[key] for key in getattr(vectors, "key2row", ()) if key in vocab.strings}
    result = copy(nlp)
    result.vocab = Vocab(vocab.lex_attr_getters, sorted(strings), vocab.lookups)  # type: ignore[attr-defined]
    # The setter copies the string store of the vectors into the vocabulary, so they get the new store meanwhile.
    vectors.strings = result.vocab.strings
    result.vocab.vectors = vectors
    vectors.strings = vocab.strings
    return result


def make_string_filter() -> Callable[[Language], Language]:
    """Return the callback for `[training.before_to_disk]`."""
    return copy_without_text_strings
