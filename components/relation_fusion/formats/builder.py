"""Construction of records from the exports of annotation tools, which refer to spans by id."""

from collections.abc import Hashable, Iterable

from ..schema.errors import InputError
from ..schema.record import UNTYPED, Diagnostics, Mention, Record, RelationRecord
from .clusters import merge_clusters
from .offsets import Range, RawSpan, resolve_offsets

DEFAULT_RELATION_LABEL = "related"  # Skipping an unlabelled relation would make its pair a negative.
MAX_RELATIONS = 1_000_000


def require_relation_count(count: int, location: str) -> None:
    """Raise `InputError` if `count` exceeds the limit. In some formats, one line relates every pair of many spans."""
    if count > MAX_RELATIONS:
        raise InputError(f"{location}: the record has more than {MAX_RELATIONS:,} relations. Split it.")


def count_skipped(diagnostics: Diagnostics, reason: str, **counts: int) -> None:
    """Add the nonzero `counts` to `diagnostics`, under keys such as "relations in rejected tasks, skipped"."""
    diagnostics.update({f"{kind} {reason}, skipped": count for kind, count in counts.items() if count})


def trim_whitespace(text: str, start: int, end: int) -> Range:
    span_text = text[start:end]
    start += len(span_text) - len(span_text.lstrip())
    return start, start + len(span_text.strip())


class RecordBuilder:
    """Collects spans by key, and relations between keys, in any order."""

    def __init__(self, text: str, location: str, diagnostics: Diagnostics) -> None:
        self.text, self.location, self.diagnostics = text, location, diagnostics
        self._spans: dict[Hashable, tuple[RawSpan, str, str | None]] = {}
        self._relations: list[tuple[Hashable, Hashable, str | None]] = []
        self._clusters: list[list[Hashable]] = []

    def __contains__(self, key: Hashable) -> bool:
        return key in self._spans

    def add_span(self, key: Hashable, span: RawSpan, label: str | None, kb_id: str | None = None) -> None:
        if key in self._spans:
            raise InputError(f"{span.location or self.location}: two spans have the id {key!r}. Make the ids unique.")
        self._spans[key] = span, label or UNTYPED, kb_id

    def resolve_label(self, label: str | None, *, negated: bool) -> str | None:
        """Return the label of a relation in the record, which is None if it is `negated`."""
        if negated:
            self.diagnostics["negated relations, read as known negatives"] += 1
            return None
        if not label:
            self.diagnostics[f"relations without a label, labelled '{DEFAULT_RELATION_LABEL}'"] += 1
        return label or DEFAULT_RELATION_LABEL

    def add_relation(self, head: Hashable, tail: Hashable, label: str | None, *, negated: bool = False) -> None:
        self._relations.append((head, tail, self.resolve_label(label, negated=negated)))
        require_relation_count(len(self._relations), self.location)

    def add_cluster(self, keys: Iterable[Hashable]) -> None:
        """State that the spans `keys` refer to one entity. Clusters that share a span are merged."""
        self._clusters.append(list(keys))

    def build_record(self, id: str | int | None, *, has_bom: bool = False) -> Record:
        """Return the record, with trimmed spans. `has_bom` is passed to `resolve_offsets`."""
        spans = [span for span, _, _ in self._spans.values()]
        ranges = resolve_offsets(self.text, spans, self.location, self.diagnostics, has_bom=has_bom)
        record = Record(self.text, [], [], id, location=self.location)
        indices = {}
        for (key, (_, label, kb_id)), untrimmed in zip(self._spans.items(), ranges, strict=True):
            # A span that is out of bounds is kept unchanged, so that validation reports it.
            in_bounds = 0 <= untrimmed[0] <= untrimmed[1] <= len(self.text)
            start, end = trim_whitespace(self.text, *untrimmed) if in_bounds else untrimmed
            if in_bounds and start == end:
                self.diagnostics["spans that are empty or only whitespace, skipped"] += 1
                continue
            if (start, end) != untrimmed:
                self.diagnostics["spans with surrounding whitespace, trimmed"] += 1
            indices[key] = len(record.spans)
            record.spans.append(Mention(start, end, label, kb_id))
        for head, tail, relation_label in self._relations:
            if head in indices and tail in indices:
                record.relations.append(RelationRecord(indices[head], indices[tail], relation_label))
            else:
                self.diagnostics["relations to a missing span, skipped"] += 1
        record.clusters = merge_clusters(
            [record.spans[indices[key]][:2] for key in keys if key in indices] for keys in self._clusters
        )
        return record
