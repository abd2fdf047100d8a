"""The clusters and anaphors of a record, on its Doc."""

from collections.abc import Container, Mapping, Sequence
from typing import Any, cast

from spacy.tokens import Doc, Span

from ..formats.clusters import deduplicate_members
from ..formats.offsets import Range
from ..schema.clusters import ClusterMember, get_clusters, set_clusters
from ..schema.record import Diagnostics, Mention, Record
from .anaphors import get_range


def set_record_clusters(doc: Doc, record: Record, spans: Sequence[Span]) -> dict[str, Any]:
    """Set the clusters of `record` on `doc`, and return the entries of `source_record` that restore their layout.

    spans: the Span of each of `record.spans`
    """
    if not (clusters := record.get_all_clusters()):
        return {}
    anaphor_indices = record.get_anaphor_indices()
    labelled = {get_range(span): span for span in (*spans, *doc.ents)}
    set_clusters(
        doc,
        [[ClusterMember(labelled.get(m) or cast(Span, doc.char_span(*m))) for m in cluster] for cluster in clusters],
    )
    indices = [anaphor_indices[member] for cluster in clusters for member in cluster if member in anaphor_indices]
    return {"anaphor_indices": indices, "cluster_count": len(record.clusters)}


def insert_anaphors(names: list[Mention], anaphors: list[Mention], source: Mapping[str, Any]) -> list[Mention]:
    """Return `names` and `anaphors` in the order of the `source` record, or else with the anaphors last."""
    indices, mentions = source.get("anaphor_indices", ()), list(names)
    if len(indices) != len(anaphors):
        return names + anaphors
    for index, anaphor in sorted(zip(indices, anaphors, strict=True)):
        mentions.insert(index, anaphor)
    return mentions


def get_record_clusters(doc: Doc, anaphor_ranges: Container[Range], source: Mapping[str, Any]) -> list[list[Range]]:
    """Return the clusters of `doc`, without the singletons that were added for the anaphors of `source`."""
    ranges = ([get_range(span) for span, _ in cluster if len(span)] for cluster in get_clusters(doc))
    clusters = deduplicate_members(ranges, Diagnostics())
    count = source.get("cluster_count", len(clusters))
    return clusters[:count] + [c for c in clusters[count:] if len(c) > 1 or c[0] not in anaphor_ranges]


def copy_cluster_scores(source: Doc, doc: Doc) -> None:
    """Give each cluster member of `doc` the score that its range has in `source`."""
    scores = {get_range(span): score for cluster in get_clusters(source) for span, score in cluster if score != 1}
    if scores:
        clusters = get_clusters(doc)
        set_clusters(
            doc, [[ClusterMember(s, scores.get(get_range(s), 1.0)) for s, _ in cluster] for cluster in clusters]
        )
