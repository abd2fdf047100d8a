"""SpERT's JSON: one tokenized sentence per record, with exclusive ends and relations that index the entities."""

from ..io.fields import Fields
from ..schema.record import Diagnostics, Mention, Record, RelationRecord
from .tokens import TokenizedText


def matches_format(item: Fields) -> bool:
    return "tokens" in item and "entities" in item and not item.has_item_key("tokens", "text")


def parse_record(item: Fields, diagnostics: Diagnostics) -> Record:
    tokens = TokenizedText([item.get_required_list("tokens", str)], item.location)
    spans = [
        Mention(*tokens.get_character_range(*entity.get_range()), entity.get_required("type", str))
        for entity in item.get_objects("entities")
    ]
    relations = [
        RelationRecord(r.get_required("head", int), r.get_required("tail", int), r.get_required("type", str))
        for r in item.get_objects("relations")
    ]
    id = item.get_id("orig_id" if "orig_id" in item else "id")
    return Record(tokens.text, spans, relations, id, sentences=[0], location=item.location)
