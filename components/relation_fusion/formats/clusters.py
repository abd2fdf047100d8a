"""Coreference clusters from the formats that may list one mention several times."""

from collections.abc import Iterable

from ..schema.record import Diagnostics
from .offsets import Range


def deduplicate_members(clusters: Iterable[Iterable[Range]], diagnostics: Diagnostics) -> list[list[Range]]:
    """Return the nonempty `clusters`, with each member only in the first cluster that lists it."""
    seen: set[Range] = set()
    distinct_clusters = []
    for members in map(dict.fromkeys, clusters):
        new_members = [member for member in members if member not in seen]
        if repeated_count := len(members) - len(new_members):
            diagnostics["mentions in several clusters, kept in the first"] += repeated_count
        if new_members:
            seen.update(new_members)
            distinct_clusters.append(new_members)
    return distinct_clusters


def merge_clusters(clusters: Iterable[Iterable[Range]]) -> list[list[Range]]:
    """Return the unions of the `clusters` that share a member, in text order."""
    unions: dict[Range, set[Range]] = {}
    for cluster in clusters:
        parts = [unions.setdefault(member, {member}) for member in cluster]
        largest = max(parts, key=len, default=set())
        for part in parts:
            if part is not largest and not part <= largest:
                largest |= part
                unions |= dict.fromkeys(part, largest)
    return sorted(map(sorted, {id(union): union for union in unions.values()}.values()))
