"""DyGIE's JSON Lines. Annotations are grouped by sentence, but index the document's tokens, with inclusive ends."""

from collections.abc import Iterator
from typing import Any

from ..io.fields import Fields, require_tuple
from ..schema.record import UNTYPED, Diagnostics, Mention, Record, RelationRecord
from .builder import count_skipped
from .clusters import deduplicate_members
from .offsets import Range
from .tokens import TokenizedText, parse_sentences


def matches_format(item: Fields) -> bool:
    return "sentences" in item and "spans" not in item and ("ner" in item or "doc_key" in item)


def parse_record(item: Fields, diagnostics: Diagnostics) -> Record:
    tokens = parse_sentences(item, "sentences")
    spans: list[Mention] = []
    indices: dict[tuple[int, int], int] = {}

    def add_span(start: int, end: int, label: str) -> None:
        indices.setdefault((start, end), len(spans))
        spans.append(Mention(*tokens.get_character_range(start, end, inclusive=True), label))

    def get_or_add_span(start: int, end: int) -> int:
        if (start, end) not in indices:
            diagnostics["relation arguments that are not listed as entities, added without a type"] += 1
            add_span(start, end, UNTYPED)
        return indices[start, end]

    for row in _get_rows(item, "ner", (int, int, str)):
        add_span(*row)
    rows = _get_rows(item, "relations", (int, int, int, int, str))
    relations = [RelationRecord(get_or_add_span(*row[:2]), get_or_add_span(*row[2:4]), row[4]) for row in rows]
    count_skipped(diagnostics, "with their arguments", events=sum(map(len, item.get_list("events", list))))
    id, complete = item.get_id("doc_key"), "relations" in item
    record = Record(tokens.text, spans, relations, id, complete, tokens.sentence_starts, location=item.location)
    record.clusters = deduplicate_members(_parse_clusters(item, tokens), diagnostics)
    return record


def _parse_clusters(item: Fields, tokens: TokenizedText) -> Iterator[list[Range]]:
    for cluster in item.get_list("clusters", list):
        rows = (require_tuple(row, (int, int), "a member of 'clusters'", item.location) for row in cluster)
        yield [tokens.get_character_range(*row, inclusive=True) for row in rows]


def _get_rows(item: Fields, key: str, item_types: tuple[type, ...]) -> list[list[Any]]:
    rows = (row for sentence in item.get_list(key, list) for row in sentence)
    return [require_tuple(row, item_types, f"an entry of '{key}'", item.location) for row in rows]
