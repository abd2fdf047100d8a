"""The candidate pairs of an anaphor that is the possessor of a person, as in "her husband"."""

from dataclasses import replace

import numpy as np
from spacy.tokens import Token

from ..candidates.pairs import CandidatePairs
from .lexicon import PERSON_NOUNS


def restrict_possessor_pairs(pairs: CandidatePairs) -> CandidatePairs:
    """Return `pairs` with each such anaphor paired only with that person's name.

    The rest of "Her husband, Senator Bennett, was born in Honolulu" is about the husband.
    """
    roots = {index: pairs.mentions[index].root for index, link in pairs.antecedents.items() if link.is_anaphor}
    nouns = {i: root.head for i, root in roots.items() if root.dep_ == "poss" and root.head.lower_ in PERSON_NOUNS}
    if not nouns or not len(pairs):
        return pairs
    is_kept = np.ones(len(pairs), dtype=bool)
    for row in np.flatnonzero(np.isin(pairs.indices, list(nouns)).any(axis=1)):
        pair = pairs.indices[row].tolist()
        is_kept[row] = all(_is_name_of(pairs.mentions[j].root, nouns[i]) for i, j in (pair, pair[::-1]) if i in nouns)
    return replace(pairs, indices=pairs.indices[is_kept])


def _is_name_of(name: Token, noun: Token) -> bool:
    """Return whether `name` and `noun` are in apposition, or are the subject and the predicate of one verb."""
    return name.head == noun or noun.head == name or (name.head == noun.head and "attr" in (name.dep_, noun.dep_))
