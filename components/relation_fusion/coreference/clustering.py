"""From the scores of candidate links to clusters."""

from collections import defaultdict

import numpy as np
from spacy.tokens import Span

from ..candidates.passages import group_indices
from ..schema.clusters import ClusterMember
from .lexicon import Gender
from .links import CandidateLinks

MIN_PROBABILITY = 1e-3


def compute_entity_probabilities(links: CandidateLinks, logits: np.ndarray) -> dict[int, dict[int, float]]:
    """Return, by the index of each anaphor, the probability of each named entity, over all chains of links."""
    distributions = {i: {e.entity: 1.0} for i, e in enumerate(links.expressions) if e.entity >= 0}
    anaphors = {}
    for rows in group_indices(links.pairs[:, 0]):
        weights = np.exp(logits[rows] - logits[rows].max())
        totals: dict[int, float] = defaultdict(float)
        for other, weight in zip(links.pairs[rows, 1].tolist(), (weights / weights.sum()).tolist(), strict=True):
            for entity, probability in distributions.get(other, {}).items():
                totals[entity] += weight * probability
        index = int(links.pairs[rows[0], 0])
        anaphors[index] = distributions[index] = {entity: p for entity, p in totals.items() if p >= MIN_PROBABILITY}
    return anaphors


def decode_clusters(links: CandidateLinks, logits: np.ndarray, threshold: float) -> list[list[ClusterMember]]:
    """Return the clusters of two or more members, with each anaphor whose best entity reaches `threshold`."""
    doc, members, names = links.doc, defaultdict(list), {}
    for name in (expression for expression in links.expressions if expression.entity >= 0):
        members[name.entity].append(ClusterMember(Span(doc, name.start, name.end, name.label)))
        if name.label or name.entity not in names:
            names[name.entity] = name
    best_links = [
        (probability, index, entity)
        for index, distribution in compute_entity_probabilities(links, logits).items()
        for entity, probability in sorted(distribution.items(), key=lambda item: -item[1])[:1]
        if probability >= threshold
    ]
    genders: dict[int, Gender | None] = {entity: name.gender for entity, name in names.items() if name.gender}
    for probability, index, entity in sorted(best_links, reverse=True):
        anaphor, name = links.expressions[index], names[entity]
        # The most probable pronoun determines the gender of a name that has none.
        if anaphor.kind == "pronoun" and genders.setdefault(entity, anaphor.gender) != anaphor.gender:
            continue
        is_mistyped = anaphor.category == "person" and name.category in ("organization", "place")
        span = Span(doc, anaphor.start, anaphor.end, "PERSON" if is_mistyped else name.label)
        members[entity].append(ClusterMember(span, min(probability, 1.0)))
    return [sorted(group, key=lambda member: member.span.start) for group in members.values() if len(group) > 1]
