"""WebAnno TSV 3, as INCEpTION exports it: one document per file, one token per row, and columns for each layer."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..io.files import InputFile
from ..schema.errors import InputError
from ..schema.record import Diagnostics, Record
from .builder import RecordBuilder, count_skipped
from .clusters import deduplicate_members
from .layers import IDENTIFIER, Features, LayerLabels, count_missing_relation_layer, is_grammar_layer
from .offsets import Range, RawSpan
from .webanno_file import AnnotationLayer, TokenRow, read_document, unescape_value

_VALUE = re.compile(r"(?:\\.|[^|\\])+")
_SLOT = re.compile(r"(?:\\.|[^;\\])+")
_NUMBERED_VALUE = re.compile(r"(.*)\[(\d+)\]")
_SOURCE = re.compile(r"([\d.-]+)(?:\[(\d+)_(\d+)\])?")
_CHAIN_LINK = re.compile(r".*->(\d+)-(\d+)")

SpanKey = tuple[str, str]
"""A layer's name, and a span's number in it or the address of the span's row."""


class _Annotation(NamedTuple):
    """One of the annotations of a layer that are stacked on `row`."""

    row: TokenRow
    stack_index: int
    item: str
    """Its entry in the column that lists the stack."""
    features: Features


def matches_format(line: str) -> bool:
    return line.startswith("#FORMAT=WebAnno TSV 3")


def read_file(file: InputFile, diagnostics: Diagnostics, label_features: Sequence[str] = ()) -> Iterator[Record]:
    document = read_document(file)
    builder = RecordBuilder(document.text, file.name, diagnostics)
    relation_layers = [layer for layer in document.layers if layer.kind == "RL" and not is_grammar_layer(layer.name)]
    base_layers = {layer.base_layer for layer in relation_layers}
    span_layers = [
        layer
        for layer in document.layers
        if layer.kind == "SP" and (layer.name in base_layers or not is_grammar_layer(layer.name))
    ]
    if not (relation_layers or any(layer.find_slot_columns() for layer in span_layers)):
        count_missing_relation_layer(diagnostics)
    for layer in document.layers:
        if layer.kind != "CH" and layer not in span_layers + relation_layers:
            count = sum(len(_split_stack(row.cells[layer.first_column])) for row in document.rows)
            count_skipped(diagnostics, f"in the layer {layer.short_name}", entries=count)
    aliases: dict[SpanKey, SpanKey] = {}
    slots = []
    for layer in span_layers + relation_layers:
        annotations = list(_find_annotations(layer, document.rows))
        labels = LayerLabels(layer.name, (a.features for a in annotations), label_features, file.name)
        if layer.kind == "SP":
            slots.append((layer, _add_spans(builder, layer, annotations, labels, aliases), labels))
        else:
            _add_relations(builder, layer, annotations, labels, aliases)
    for layer, spans, labels in slots:
        _add_slots(builder, layer, spans, labels, aliases)
    record = builder.build_record(file.stem)
    record.sentences = document.sentences
    chains = (chain for layer in document.layers if layer.kind == "CH" for chain in _find_chains(layer, document.rows))
    record.clusters = deduplicate_members(sorted(chains), diagnostics)
    record.complete = bool(record.spans)  # A text with only chains may be unannotated for relations.
    yield record


@lru_cache(maxsize=64)  # A cell is split once for each annotation in it.
def _split_stack(cell: str) -> list[str]:
    return _VALUE.findall("" if cell == "_" else cell)


def _get_item(row: TokenRow, column: int, stack_index: int) -> str:
    return "".join(_split_stack(row.cells[column])[stack_index : stack_index + 1])


def _parse_item(item: str) -> tuple[str, str | None]:
    """Return the value of `item`, which may be empty, and its optional disambiguation number."""
    value, number = match.groups() if (match := _NUMBERED_VALUE.fullmatch(item)) else (item, None)
    return "" if value in ("*", "_") else unescape_value(value), number


def _find_annotations(layer: AnnotationLayer, rows: list[TokenRow]) -> Iterator[_Annotation]:
    columns = layer.find_value_columns()
    for row in rows:
        if layer.kind == "RL":
            stack = _split_stack(row.cells[layer.first_column + len(layer.features) - 1])
        else:
            stack = max((_split_stack(row.cells[i]) for i in columns.values() or [layer.first_column]), key=len)
        for index, item in enumerate(stack):
            values = {name: _parse_item(_get_item(row, column, index))[0] for name, column in columns.items()}
            yield _Annotation(row, index, item, {name: value for name, value in values.items() if value})


def _find_chains(layer: AnnotationLayer, rows: list[TokenRow]) -> list[list[Range]]:
    """Return the ranges of the links of each chain. Each row of a link has its chain's number and its own."""
    if (column := layer.find_value_columns().get("referenceRelation")) is None:
        return []
    chains: dict[str, dict[str, Range]] = {}
    for row in rows:
        for item in _split_stack(row.cells[column]):
            if not (match := _CHAIN_LINK.fullmatch(item)):
                raise InputError(f"{row.location}: {item!r} is not a link of a chain. Write it like *->1-2.")
            links = chains.setdefault(match[1], {})
            start, end = links.get(match[2], (row.start, row.end))
            links[match[2]] = min(start, row.start), max(end, row.end)
    return [sorted(links.values()) for links in chains.values()]


def _add_spans(
    builder: RecordBuilder,
    layer: AnnotationLayer,
    annotations: list[_Annotation],
    labels: LayerLabels,
    aliases: dict[SpanKey, SpanKey],
) -> dict[SpanKey, _Annotation]:
    """Add the spans of `layer`, and each key by which a relation may refer to one. Return their first annotations."""
    spans: dict[SpanKey, list[_Annotation]] = {}
    for annotation in annotations:
        address = annotation.row.address
        key = layer.name, _parse_item(annotation.item)[1] or f"{address}/{annotation.stack_index}"
        aliases[key] = key
        aliases.setdefault((layer.name, address), key)
        spans.setdefault(key, []).append(annotation)
    for key, parts in spans.items():
        start, end, features = min(a.row.start for a in parts), max(a.row.end for a in parts), parts[0].features
        span = RawSpan(start, end, builder.text[start:end])
        builder.add_span(key, span, labels.get_label(features), features.get(IDENTIFIER))
    return {key: parts[0] for key, parts in spans.items()}


def _add_relations(
    builder: RecordBuilder,
    layer: AnnotationLayer,
    annotations: list[_Annotation],
    labels: LayerLabels,
    aliases: dict[SpanKey, SpanKey],
) -> None:
    """Add the relations of `layer`. Each is written on its target's row, and the last column gives its source."""
    for row, _, item, features in annotations:
        if not (match := _SOURCE.fullmatch(item)):
            raise InputError(f"{row.location}: {item!r} is not a relation's source. Write it like 1-3 or 1-3[2_0].")
        source, target = (
            aliases.get((layer.base_layer, address if number in (None, "0") else number))
            for address, number in ((match[1], match[2]), (row.address, match[3]))
        )
        builder.add_relation(source, target, labels.get_label(features), negated=labels.is_negated(features))


def _add_slots(
    builder: RecordBuilder,
    layer: AnnotationLayer,
    spans: dict[SpanKey, _Annotation],
    labels: LayerLabels,
    aliases: dict[SpanKey, SpanKey],
) -> None:
    """Add a relation from each of `spans` to the span in each of its slots. A column of roles precedes the targets."""
    for column, target_layer in layer.find_slot_columns().items():
        for key, (row, index, _, features) in spans.items():
            roles, targets = (map(_parse_item, _SLOT.findall(_get_item(row, i, index))) for i in (column, column + 1))
            for (role, _), (address, number) in zip(roles, targets, strict=False):
                if address:
                    builder.diagnostics["links in slot features, kept as relations from their span"] += 1
                    target = aliases.get((target_layer, number or address))
                    builder.add_relation(key, target, role, negated=labels.is_negated(features))
