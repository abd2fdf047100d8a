"""UBIAI's JSON. Its `tokens` are the entities, and a relation refers to an entity by its first token."""

from ..io.fields import Fields
from ..schema.record import Diagnostics, Record
from .builder import RecordBuilder
from .offsets import RawSpan


def matches_format(item: Fields) -> bool:
    return "document" in item and "tokens" in item and "entities" not in item


def parse_record(item: Fields, diagnostics: Diagnostics) -> Record:
    builder = RecordBuilder(item.get_required("document", str), item.location, diagnostics)
    for entity in item.get_objects("tokens"):
        first_token = entity.get_required("token_start", int)
        if is_duplicate := first_token in builder:
            diagnostics["spans with the same start as an earlier span, which receives their relations"] += 1
        span = _parse_span(entity, builder.text)
        builder.add_span(object() if is_duplicate else first_token, span, entity.get("entityLabel", str))
    for relation in item.get_objects("relations"):
        head, tail = relation.get_required("head", int), relation.get_required("child", int)
        builder.add_relation(head, tail, relation.get("relationLabel", str))
    return builder.build_record(item.get_id("documentName"))


def _parse_span(entity: Fields, text: str) -> RawSpan:
    (start, end), quote = entity.get_range(), entity.get("text", str)
    is_inclusive = quote != text[start:end] and quote == text[start : end + 1]
    return RawSpan(start, end + is_inclusive, quote)
