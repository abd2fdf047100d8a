"""Relations, and their storage on a Doc.

A relation is stored as plain values in a span extension on its head, with the tail's offsets relative to the
head's. spaCy preserves and shifts such entries when it serializes, concatenates, slices or retokenizes a Doc.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

from spacy.tokens import Doc, Span

from .clusters import CLUSTER_KEY
from .errors import InputError

STORAGE_EXTENSION = "relation_links"
MENTIONS = "mentions"
"""The span group of a converted Doc's gold mentions. `doc.ents` holds the longest of those that overlap."""


class Relation(NamedTuple):
    """A directed relation between two mentions. In gold data, a label of None is a known negative."""

    head: Span
    label: str | None
    tail: Span
    score: float = 1.0

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON-serializable values. The offsets of a mention count characters of the Doc."""
        head, tail = (
            {"text": s.text, "start": s.start_char, "end": s.end_char, "label": s.label_, "kb_id": s.kb_id_ or None}
            for s in (self.head, self.tail)
        )
        return {"head": head, "label": self.label, "tail": tail, "score": float(self.score)}


def get_annotations(doc: Doc) -> list[Relation]:
    """Return the relations and known negatives of `doc`, in text order."""
    keys = _get_storage_keys(doc)
    if not keys or not len(doc):
        return []
    # The Doc's own spans take precedence, because a later component may have set their knowledge-base ids.
    groups = [group for key, group in doc.spans.items() if not CLUSTER_KEY.fullmatch(key)]
    existing_spans = {(s.start_char, s.end_char, s.label_): s for s in chain(*groups, doc.ents)}
    # A cluster keeps its old token indices when the Doc is retokenized, so only the ids of its members are used.
    clusters = (group for key, group in doc.spans.items() if CLUSTER_KEY.fullmatch(key))
    kb_ids = {(s.start_char, s.end_char): s.kb_id for s in chain(*clusters)}

    def find_span(start: int, end: int, label: str) -> Span | None:
        if start < 0 or end > doc[-1].idx + len(doc[-1]):  # `Span.as_doc` keeps out-of-range entries.
            return None
        span = existing_spans.get((start, end, label))
        return span or doc.char_span(start, end, label, kb_ids.get((start, end), 0), alignment_mode="expand")

    relations = []
    for key in keys:
        start, end = key[2:]
        for label, head_type, tail_start, tail_end, tail_type, score in doc.user_data[key]:
            head, tail = find_span(start, end, head_type), find_span(start + tail_start, start + tail_end, tail_type)
            if head is not None and tail is not None:
                relations.append(Relation(head, label, tail, score))
    return sorted(relations, key=lambda r: (r.head.start, r.head.end, r.tail.start, r.tail.end))


def get_relations(doc: Doc) -> list[Relation]:
    """Return the relations of `doc` without the known negatives, in text order."""
    return [relation for relation in get_annotations(doc) if relation.label is not None]


def set_relations(doc: Doc, relations: Iterable[Relation]) -> None:
    """Replace the Doc's relations and known negatives."""
    entries: dict[Any, list[list[Any]]] = {}
    for relation in relations:
        head, label, tail, score = Relation(*relation)
        if head.doc is not doc or tail.doc is not doc:
            raise InputError(f"'{head}' and '{tail}' must be spans of the Doc that their relation is set on.")
        start = head.start_char
        entry = [label, head.label_, tail.start_char - start, tail.end_char - start, tail.label_, float(score)]
        entries.setdefault(("._.", STORAGE_EXTENSION, start, head.end_char), []).append(entry)
    for key in _get_storage_keys(doc):
        del doc.user_data[key]
    doc.user_data.update(entries)


def get_span_group(doc: Doc, key: str) -> Iterable[Span] | None:
    """Return the span group `key`, or None. Groups serialize slowly, so `MENTIONS` is omitted if it is `doc.ents`."""
    if key == MENTIONS and key not in doc.spans and doc._.source_record is not None:
        return doc.ents
    return doc.spans.get(key)


def has_given_sentences(doc: Doc) -> bool:
    """Return whether the source record of `doc` specified its sentence boundaries."""
    return (doc._.source_record or {}).get("sentences") is not None


def mark_converted(doc: Doc, *, given_sentences: bool) -> None:
    """Give `doc`, which is derived from converted Docs, an empty source record so that it is treated like them."""
    doc._.source_record = {"relations": [], "sentences": [] if given_sentences else None, "extra": {}}


def get_mentions(doc: Doc, spans_key: str | None) -> list[Span]:
    """Return `doc.ents`, or the distinct spans of the group `spans_key`, in text order."""
    if spans_key is None:
        return list(doc.ents)
    distinct = {(s.start, s.end, s.label_): s for s in get_span_group(doc, spans_key) or () if len(s)}
    return [distinct[key] for key in sorted(distinct)]


def _get_storage_keys(doc: Doc) -> list[Any]:
    return [
        k for k in doc.user_data if isinstance(k, tuple) and k[:2] == ("._.", STORAGE_EXTENSION) and k[2] is not None
    ]


Doc.set_extension("relations", getter=get_relations, setter=set_relations, force=True)
Doc.set_extension("relations_complete", default=True, force=True)
# Relation and entity labels for which the Doc is not annotated. They are neither trained on nor scored.
Doc.set_extension("unannotated_labels", default=(), force=True)
Doc.set_extension("doc_id", default=None, force=True)
Doc.set_extension("source_record", default=None, force=True)
Span.set_extension(STORAGE_EXTENSION, default=(), force=True)
# Otherwise `doc.to_json(underscore=[STORAGE_EXTENSION])` fails on a Doc that has no relation.
Doc.set_extension(STORAGE_EXTENSION, default=None, force=True)
