"""BioC, in XML or JSON. A relation connects two annotations through its nodes, or two concepts through its infons."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from ..io.fields import Fields
from ..io.files import InputFile
from ..io.invalid_records import map_valid
from ..io.json_stream import read_objects_or_errors
from ..io.text import read_chunks, require_record_length
from ..schema.errors import InputError
from ..schema.record import Diagnostics, Record
from .builder import RecordBuilder
from .facts import add_concept_facts, parse_concept_id
from .labels import is_negation
from .offsets import RawSpan, resolve_offsets
from .roles import RoleOrder

_COLLECTION_KEYS = ("documents", "PubTator3")
_CONCEPT_KEYS = ("identifier", "mesh", "concept_id", "ncbi gene")
_ARGUMENT_KEY = re.compile(r"(arg|entity|gene|role)[12]|chemical|disease")
_XML_START = re.compile(r"\s*<(?=.*<collection[\s>])|\s*<collection[\s>]", re.DOTALL)
_CHILD_TAGS = {
    "document": ("passage", "annotation", "relation"),
    "passage": ("sentence", "annotation", "relation"),
    "sentence": ("annotation", "relation"),
    "annotation": ("location",),
    "relation": ("node",),
}


def matches_format(item: Fields) -> bool:
    return item.has_item_key("passages", "offset") or any(item.has_item_key(k, "passages") for k in _COLLECTION_KEYS)


def matches_xml(file: InputFile) -> bool:
    return bool(_XML_START.match("".join(chunk for _, chunk in islice(read_chunks(file, 1000), 50))))


def read_file(file: InputFile, diagnostics: Diagnostics) -> Iterator[Record | InputError]:
    documents, role_order = _read_xml_documents(file) if matches_xml(file) else _read_json_documents(file), RoleOrder()
    return map_valid(lambda document: _parse_document(document, role_order, diagnostics), documents)


def _read_json_documents(file: InputFile) -> Iterator[Fields | InputError]:
    for item in read_objects_or_errors(file):
        if isinstance(item, InputError) or "passages" in item:
            yield item
            continue
        documents = (document for key in _COLLECTION_KEYS for document in item.get_list(key, dict))
        yield from (Fields(data, f"{item.location}, document {n}") for n, data in enumerate(documents, 1))


def _read_xml_documents(file: InputFile) -> Iterator[Fields | InputError]:
    parser: Any = XMLPullParser()
    number = length = 0
    try:
        for _, chunk in read_chunks(file, 1 << 16):
            require_record_length(length := length + len(chunk), file.name)
            parser.feed(chunk)
            for _, element in parser.read_events():
                if element.tag == "document":
                    number, length = number + 1, 0
                    yield Fields(_convert_element(element), f"{file.name}, document {number}")
                    element.clear()
        parser.close()
    except ParseError as error:
        raise InputError(f"{file.name}: not valid XML ({error}). Fix it, or export the file again.") from None


def _convert_element(element: Element) -> dict[str, Any]:
    """Return the object that BioC's JSON has for `element`."""
    data: dict[str, Any] = {key: element.findtext(key) for key in ("id", "offset", "text")} | element.attrib
    for key in ("offset", "length"):
        if re.fullmatch(r"\s*\d{1,12}\s*", data.get(key) or ""):
            data[key] = int(data[key])
    data["infons"] = {infon.get("key", ""): infon.text or "" for infon in element.iterfind("infon")}
    for tag in _CHILD_TAGS.get(element.tag, ()):
        data[f"{tag}s"] = [_convert_element(child) for child in element.iterfind(tag)]
    return data


def _get_infons(item: Fields) -> dict[str, str]:
    """Return the infons of `item` by lowercase key. PubTator 3 writes an argument as an object."""
    infons = (item.get("infons", dict) or {}).items()
    values = ((key, value.get("identifier") if isinstance(value, dict) else value) for key, value in infons)
    return {key.lower(): str(value) for key, value in values if value is not None}


def _parse_document(document: Fields, role_order: RoleOrder, diagnostics: Diagnostics) -> Record:
    parts = [document]
    for passage in document.get_objects("passages"):
        parts += [passage, *passage.get_objects("sentences")]
    segments = sorted({p.get_required("offset", int): text for p in parts[1:] if (text := p.get("text", str))}.items())
    builder = RecordBuilder("\n".join(text for _, text in segments), document.location, diagnostics)
    _add_annotations(builder, segments, [item for part in parts for item in part.get_objects("annotations")])
    facts = []
    for relation in (item for part in parts for item in part.get_objects("relations")):
        infons, nodes = _get_infons(relation), relation.get_objects("nodes")
        label, ids = infons.get("type") or infons.get("relation"), [str(node.get_id("refid")) for node in nodes]
        negated = any(is_negation(*infon) for infon in infons.items())
        concepts = [value for key, value in sorted(infons.items()) if _ARGUMENT_KEY.fullmatch(key)]
        if len(nodes) == 2:
            first, second = (node.get("role", str) or "" for node in nodes)
            ids = ids[::-1] if role_order.is_reversed(label or "", first, second, diagnostics) else ids
        if len(nodes) == 2 and all(id in builder for id in ids):
            builder.add_relation(ids[0], ids[1], label, negated=negated)
        elif len(arguments := concepts or ids) == 2:
            facts.append((arguments[0], builder.resolve_label(label, negated=negated), arguments[1]))
        else:
            diagnostics["relations that do not have two arguments, skipped"] += 1
    record = builder.build_record(document.get_id("id"))
    add_concept_facts(record, facts, diagnostics)
    return record


def _add_annotations(builder: RecordBuilder, segments: list[tuple[int, str]], annotations: list[Fields]) -> None:
    """Add `annotations`, whose offsets index the original document. `segments` are its texts, with their offsets."""
    groups: dict[int, list[tuple[Fields, RawSpan]]] = {}
    for annotation in annotations:
        ranges = [location.get_range("offset", "length") for location in annotation.get_objects("locations")]
        index = bisect_right(segments, min(ranges)[0], key=lambda segment: segment[0]) - 1 if ranges else -1
        if index < 0:
            raise InputError(f"{builder.location}: an annotation has no location inside a passage's text. Add one.")
        if len(ranges) > 1:
            builder.diagnostics["discontinuous spans, widened to cover their gaps"] += 1
        start, end = min(ranges)[0] - segments[index][0], max(map(sum, ranges)) - segments[index][0]
        quote = annotation.get("text", str) if len(ranges) == 1 else None
        groups.setdefault(index, []).append((annotation, RawSpan(start, end, quote or None)))
    text_start = 0
    for index, (offset, text) in enumerate(segments):
        group, location = groups.get(index, []), f"{builder.location}, passage at offset {offset}"
        ranges = resolve_offsets(text, [span for _, span in group], location, builder.diagnostics)
        for (annotation, _), (start, end) in zip(group, ranges, strict=True):
            infons, id = _get_infons(annotation), annotation.get_id("id")
            concept_id = parse_concept_id(next((infons[key] for key in _CONCEPT_KEYS if key in infons), ""))
            span = RawSpan(text_start + start, text_start + end, text[start:end])
            builder.add_span(
                object() if id is None or str(id) in builder else str(id), span, infons.get("type"), concept_id
            )
        text_start += len(text) + 1
