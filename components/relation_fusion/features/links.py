"""The featurizer of the coreference head."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..coreference.links import CandidateLinks
from ..coreference.targets import NO_ENTITY
from .batches import Arrays


def collate_links(documents: Sequence[CandidateLinks]) -> Arrays:
    """Return the inputs of `LinkScorer` but for the states. `roots` indexes the expressions of all the documents."""
    offsets = np.cumsum([0, *(len(links.expressions) for links in documents)])
    # The choice of no antecedent reads the state of the anaphor twice.
    roots = [o + np.where(d.pairs < 0, d.pairs[:, :1], d.pairs) for d, o in zip(documents, offsets, strict=False)]
    return {
        "features": np.concatenate([links.features for links in documents]),
        "classes": np.concatenate([links.classes for links in documents]),
        "roots": np.concatenate(roots),
    }


def create_chain_targets(links: CandidateLinks, gold_entities: Mapping[int, set[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Return the `transitions` and `is_acceptable` arguments of `compute_chain_loss`."""
    anaphors = {index: row for row, index in enumerate(np.unique(links.pairs[:, 0]).tolist())}
    # Each expression is a row, or else the column of its entity. Index -1 is the choice of no antecedent.
    columns = [anaphors.get(index, len(anaphors) + e.entity - NO_ENTITY) for index, e in enumerate(links.expressions)]
    transitions = np.array([*columns, len(anaphors)])[links.pairs]
    is_acceptable = np.zeros((len(anaphors), 2 + max(e.entity for e in links.expressions)), dtype=bool)
    for index, entities in gold_entities.items():
        is_acceptable[anaphors[index], [entity - NO_ENTITY for entity in entities]] = True
    return transitions, is_acceptable
