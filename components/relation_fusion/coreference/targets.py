"""Which entities each anaphor may be linked to, according to the clusters of a gold Doc."""

from collections import Counter

from spacy.tokens import Doc

from ..schema.clusters import get_clusters
from .links import CandidateLinks, find_links

NO_ENTITY = -1


def find_gold_entities(links: CandidateLinks, gold: Doc) -> dict[int, set[int]]:
    """Return the acceptable entities by the index of each annotated anaphor. `NO_ENTITY` stands for no name.

    If most pronouns are in a cluster, the annotation counts as exhaustive, and any other anaphor has no name.
    """
    doc, clusters_by_root = links.doc, {}
    members = [(member.span, number) for number, cluster in enumerate(get_clusters(gold)) for member in cluster]
    for span, number in sorted(members, key=lambda item: -len(item[0])):  # "he" overrides "he and his wife".
        if aligned := doc.char_span(span.start_char, span.end_char, alignment_mode="expand"):
            clusters_by_root[aligned.root.i] = number
    entities_by_cluster: dict[int, set[int]] = {}
    names = [expression for expression in links.expressions if expression.entity >= 0]
    for name in names:
        for index in {name.anchor, *range(name.start, name.end)} & clusters_by_root.keys():
            entities_by_cluster.setdefault(clusters_by_root[index], set()).add(name.entity)
    unannotated = {name.entity for name in names}.difference(*entities_by_cluster.values())
    is_listed = [e.root in clusters_by_root for e in links.expressions if e.kind == "pronoun"]
    is_exhaustive = 2 * sum(is_listed) > max(len(is_listed), 2)
    targets = {}
    for index, anaphor in enumerate(links.expressions):
        if anaphor.is_anaphor and (is_exhaustive or anaphor.root in clusters_by_root):
            entities = entities_by_cluster.get(clusters_by_root.get(anaphor.root, -1))
            targets[index] = entities or {NO_ENTITY, *(() if is_exhaustive else unannotated)}
    return targets


def count_link_outcomes(doc: Doc, gold: Doc) -> Counter[str]:
    """Return the numbers of `gold`, `predicted` and `correct` links from annotated anaphors to the names of `doc`."""
    links, counts = find_links(doc, doc.ents), Counter[str]()
    entities = {(e.start, e.end): e.entity for e in links.expressions if e.entity >= 0}
    predicted: dict[tuple[int, int], int] = {}
    for cluster in get_clusters(doc):
        bounds = [(member.span.start, member.span.end) for member in cluster]
        if names := [entities[key] for key in bounds if key in entities]:
            predicted |= dict.fromkeys(bounds, names[0])
    for index, acceptable in find_gold_entities(links, gold).items():
        entity = predicted.get((links.expressions[index].start, links.expressions[index].end))
        counts["gold"] += NO_ENTITY not in acceptable
        if entity is not None and not {entity, NO_ENTITY} <= acceptable:  # Otherwise the annotation cannot tell.
            counts.update(predicted=1, correct=entity in acceptable)
    return counts
