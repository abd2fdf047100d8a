"""CoNLL-U with coreference in CorefUD's `Entity` notation, as in GUM."""

import re
import reprlib
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from ..io.files import InputFile
from ..io.invalid_records import map_valid
from ..schema.errors import InputError
from ..schema.record import UNTYPED, Diagnostics, Mention, Record
from .clusters import deduplicate_members
from .conllu_file import ConlluDocument, Word, parse_document, split_documents
from .offsets import Range

_FIRST_LINE = re.compile(r"#\s*(newdoc\b|newpar\b|global\.\w+\s*=|sent_id\s*=|text\s*=)|1(-\d+)?(\t[^\t]+){9}$")
_BRACKET = re.compile(r"\(([^()]+)(\))?|([^()]+)\)")
_PART_NUMBER = re.compile(r"\[(\d+)/\d+\]$")
_DEFAULT_FIELDS = ["eid", "etype", "head", "other"]
_SPACY_LABELS = {"organization": "ORG", "place": "LOC", "time": "DATE"}
_NAME_DEPENDENCIES = {"flat", "fixed", "goeswith", "nummod"}
_MODIFIER_DEPENDENCIES = {"compound", "amod", "nmod", "conj"}


class _EntityMention(NamedTuple):
    entity_id: str
    indices: range
    """Of the words of the document."""
    attributes: dict[str, str]


def matches_format(line: str) -> bool:
    return bool(_FIRST_LINE.match(line))


def read_file(file: InputFile, diagnostics: Diagnostics) -> Iterator[Record | InputError]:
    field_names = _DEFAULT_FIELDS

    def convert_document(document: ConlluDocument) -> Record:
        nonlocal field_names
        field_names = document.entity_fields or field_names  # CorefUD may declare them once for a file.
        return _make_record(document, _parse_mentions(document.words, field_names, diagnostics), diagnostics)

    return map_valid(convert_document, map_valid(parse_document, split_documents(file)))


def _parse_mentions(words: list[Word], field_names: list[str], diagnostics: Diagnostics) -> list[_EntityMention]:
    mentions: list[_EntityMention] = []
    open_brackets: dict[str, list[tuple[int, dict[str, str]]]] = defaultdict(list)
    latest_indices: dict[str, int] = {}
    for index, word in enumerate(words):
        if _BRACKET.sub("", word.entity):
            raise InputError(f"{word.location}: cannot read Entity={reprlib.repr(word.entity)}. Write (1-person or 1).")
        for opening, is_closed, key in _BRACKET.findall(word.entity):
            if opening:
                key = opening.partition("-")[0]
                open_brackets[key].append((index, dict(zip(field_names, opening.split("-"), strict=False))))
                if not is_closed:
                    continue
            if not open_brackets[key]:
                raise InputError(f"{word.location}: a mention of entity {key} ends, but none is open. Add '({key}'.")
            (start, attributes), entity_id = open_brackets[key].pop(), _PART_NUMBER.sub("", key)
            if (part := _PART_NUMBER.search(key)) and part[1] != "1" and entity_id in latest_indices:
                first = mentions[latest_indices[entity_id]]
                mentions[latest_indices[entity_id]] = first._replace(indices=range(first.indices.start, index + 1))
                diagnostics["gaps in discontinuous mentions, included in the mention"] += 1
            else:
                if part:
                    latest_indices[entity_id] = len(mentions)
                mentions.append(_EntityMention(entity_id, range(start, index + 1), attributes))
    for key, brackets in open_brackets.items():
        if brackets:
            raise InputError(f"{words[brackets[0][0]].location}: a mention of entity {key} never ends. Add '{key})'.")
    return mentions


def _make_record(document: ConlluDocument, mentions: list[_EntityMention], diagnostics: Diagnostics) -> Record:
    spans, named_heads = [], set()
    clusters: dict[str, list[Range]] = defaultdict(list)
    # Shortest first: "Ann" and "Ann and Bo" have the same head, and only the first is a name.
    for entity_id, indices, attributes in sorted(mentions, key=lambda mention: len(mention.indices)):
        words = {i: document.words[i] for i in indices if document.words[i].start < document.words[i].end}
        if not words:
            diagnostics["mentions of empty nodes, skipped"] += 1
            continue
        roots = [i for i, word in words.items() if word.head_index not in words and word.tag != "PUNCT"]
        head = next((i for i in roots if words[i].dependency not in ("det", "case")), None)
        if head is not None and words[head].tag == "PROPN" and head not in named_heads:
            named_heads.add(head)
            entity_type = attributes.get("etype") or attributes.get("entity") or UNTYPED
            label = _SPACY_LABELS.get(entity_type, entity_type.upper())
            member = _find_name(document.text, words, head, is_person=label == "PERSON")
            spans.append(Mention(*member, label, unquote(attributes.get("identity", "")) or None))
        else:
            member = words[min(words)].start, words[max(words)].end
        clusters[entity_id].append(member)
    spans.sort(key=lambda span: span[:2])
    record = Record(document.text, spans, [], document.id, False, document.sentence_starts, location=document.location)
    record.clusters = deduplicate_members(sorted(map(sorted, clusters.values())), diagnostics)
    return record


def _find_name(text: str, words: dict[int, Word], head: int, *, is_person: bool) -> Range:
    """Return the range of the name in the mention `words`, without articles, titles, clauses and any final 's."""
    children: dict[int | None, list[int]] = defaultdict(list)
    for index, word in words.items():
        children[word.head_index].append(index)

    def get_form(index: int) -> str:
        return text[words[index].start : words[index].end]

    def is_name_part(index: int, parent: int) -> bool:
        dependency, _, subtype = words[index].dependency.partition(":")
        between = [i for i in range(min(index, parent) + 1, max(index, parent)) if i in words]
        if any(get_form(i) in ",;:()[]" or get_form(i) in ("in", "at", "from") for i in between):
            return False
        if dependency in _NAME_DEPENDENCIES:
            return True
        if is_person or dependency not in _MODIFIER_DEPENDENCIES or subtype == "desc" or get_form(index).islower():
            return False
        # "St John's College" is one name, and "Norway's Statoil" has two.
        return subtype != "poss" or not words[min([index, *children[index]])].entity.count("(") > 1

    parts = [head]
    for parent in parts:
        parts += [index for index in children[parent] if is_name_part(index, parent)]
    return words[min(parts)].start, words[max(parts)].end
