"""DocRED's JSON. Its labels connect entities, so each label becomes relations between their mentions."""

from collections.abc import Iterator
from hashlib import sha256

from ..io.fields import Fields, require_list, require_tuple
from ..io.files import InputFile
from ..io.invalid_records import map_valid
from ..io.json_stream import read_objects, read_objects_or_errors
from ..schema.errors import InputError
from ..schema.record import UNTYPED, Diagnostics, Mention, Record, RelationRecord
from .builder import require_relation_count
from .clusters import deduplicate_members
from .facts import EntityMentions, pair_mentions
from .tokens import TokenizedText, parse_sentences

NAME_FILES = ("pid2name.json", "rel_info.json")


def matches_format(item: Fields) -> bool:
    return "vertexSet" in item


def read_file(file: InputFile, diagnostics: Diagnostics) -> Iterator[Record | InputError]:
    names = _read_relation_names(file)
    return map_valid(lambda item: _parse_record(item, names, diagnostics), read_objects_or_errors(file))


def _parse_record(item: Fields, names: dict[str, str], diagnostics: Diagnostics) -> Record:
    tokens = parse_sentences(item, "sents")
    spans, entities = _parse_mentions(item, tokens, diagnostics)
    relations: list[RelationRecord] = []
    for fact in item.get_objects("labels"):
        label = fact.get_required("r", str)
        for pair in pair_mentions(_get_entity(fact, "h", entities), _get_entity(fact, "t", entities), diagnostics):
            relations.append(RelationRecord(*pair, names.get(label, label)))
            require_relation_count(len(relations), item.location)
    if not (complete := "labels" in item):
        diagnostics["documents without labels, kept with no annotated pair"] += 1
    members = (sorted(member for ranges in entity.values() for member in ranges) for entity in entities)
    id, clusters = item.get_id("title"), deduplicate_members(members, diagnostics)
    return Record(
        tokens.text, spans, relations, id, complete, tokens.sentence_starts, location=item.location, clusters=clusters
    )


def _read_relation_names(file: InputFile) -> dict[str, str]:
    """Return the name of each Wikidata property. FewRel's file has [name, description], and DocRED's only the name."""
    names = {}
    for name_file in filter(None, map(file.find_sibling, NAME_FILES)):
        for item in read_objects(name_file):
            for key, value in item.data.items():
                row = value if isinstance(value, list) else [value]
                names[key] = require_tuple(row, (str,), "a relation's name", item.location)[0]
    return names


def _parse_mentions(
    item: Fields, tokens: TokenizedText, diagnostics: Diagnostics
) -> tuple[list[Mention], list[EntityMentions]]:
    # Titles are repeated or missing in other corpora of this format, so the text identifies the document.
    text_digest = sha256(tokens.text.encode(errors="replace")).hexdigest()[:12]
    spans: list[Mention] = []
    entities: list[EntityMentions] = []
    for entity_index, vertex in enumerate(item.get_required_list("vertexSet", list)):
        entities.append({})
        for data in require_list(vertex, dict, "an entity", item.location):
            mention = Fields(data, item.location, "a mention")
            sentence = mention.get_required("sent_id", int)
            start, end = require_tuple(mention.get_required("pos", list), (int, int), "'pos'", item.location)
            span = tokens.get_character_range(start, end, sentence=sentence)
            if span in (span_indices := entities[-1].setdefault(sentence, {})):
                diagnostics["duplicate mentions of an entity, merged"] += 1
            else:
                span_indices[span] = len(spans)
                spans.append(Mention(*span, mention.get("type", str) or UNTYPED, f"{text_digest}-{entity_index}"))
    return spans, entities


def _get_entity(fact: Fields, key: str, entities: list[EntityMentions]) -> EntityMentions:
    index = fact.get_required(key, int)
    if not (0 <= index < len(entities) and entities[index]):
        raise InputError(
            f"{fact.location}: a label has {key}={index}, an entity with no mentions. "
            f"'h' and 't' index the {len(entities)} items of 'vertexSet', from 0."
        )
    return entities[index]
