"""OpenNRE's format: one pair per line. `pos` counts tokens if the record has `token`, and characters with `text`."""

from ..io.fields import Fields, require_tuple
from ..schema.record import UNTYPED, Diagnostics, Mention, Record, RelationRecord
from .offsets import RawSpan, resolve_offsets
from .tokens import TokenizedText


def matches_format(item: Fields) -> bool:
    return isinstance(item.data.get("h"), dict) and isinstance(item.data.get("t"), dict)


def parse_record(item: Fields, diagnostics: Diagnostics) -> Record:
    entities = [item.get_object("h"), item.get_object("t")]
    positions = [require_tuple(e.get_required("pos", list), (int, int), "'pos'", item.location) for e in entities]
    if "token" in item and "text" not in item:
        tokens = TokenizedText([item.get_required_list("token", str)], item.location)
        text, ranges = tokens.text, [tokens.get_character_range(*position) for position in positions]
    else:
        text = item.get_required("text", str)
        raw_spans = [_make_span(text, e, *position) for e, position in zip(entities, positions, strict=True)]
        ranges = resolve_offsets(text, raw_spans, item.location, diagnostics)
    spans = [_make_mention(entity, *span) for entity, span in zip(entities, ranges, strict=True)]
    # The manually annotated test sets list a sentence's labels separately from its distant label.
    labels = item.get_list("anno_relation_list", str) or [item.get_required("relation", str)]
    relations = [RelationRecord(0, 1, label) for label in labels]
    return Record(text, spans, relations, item.get_id("id"), False, [0], location=item.location)


def _make_span(text: str, entity: Fields, start: int, end: int) -> RawSpan:
    # The name may be the knowledge base's spelling, so it is a quote only if it matches as characters or tokens.
    name = entity.get("name", str)
    return RawSpan(start, end, name if name in (text[start:end], " ".join(text.split()[start:end])) else None)


def _make_mention(entity: Fields, start: int, end: int) -> Mention:
    id = entity.get_id("id")
    return Mention(start, end, entity.get("type", str) or UNTYPED, None if id in (None, "") else str(id))
