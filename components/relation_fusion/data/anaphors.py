"""The anaphors of a gold Doc, and the names that they refer to."""

from typing import NamedTuple

from spacy.tokens import Doc, Span

from ..formats.offsets import Range
from ..schema.clusters import get_clusters
from ..schema.relations import MENTIONS, get_annotations


class Anaphor(NamedTuple):
    span: Span
    names: list[Span]
    """The names in its cluster."""
    is_argument: bool


def get_range(span: Span) -> Range:
    return span.start_char, span.end_char


def find_anaphors(doc: Doc) -> dict[Range, Anaphor]:
    """Return the cluster members of the gold `doc` that are not names, and have a label or a relation, by range."""
    if not (clusters := get_clusters(doc)):
        return {}
    names = {get_range(span): span for span in doc.spans.get(MENTIONS, doc.ents)}
    names_by_token = {index: span for span in names.values() for index in range(span.start, span.end)}
    arguments = {get_range(span): span for r in get_annotations(doc) for span in (r.head, r.tail)}
    anaphors: dict[Range, Anaphor] = {}
    for cluster in clusters:
        members = {get_range(span): span for span, _ in cluster if len(span)}
        # A longer member, such as "the late Mira Holt", stands for the name that has its root.
        matches = (names.get(key) or names_by_token.get(span.root.i) for key, span in members.items())
        cluster_names = [name for name in matches if name is not None]
        for key, span in members.items():
            if key not in names and (span.label or key in arguments):
                anaphors.setdefault(
                    key, Anaphor(span if span.label else arguments[key], cluster_names, key in arguments)
                )
    return anaphors
