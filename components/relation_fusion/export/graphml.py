"""GraphML: a directed graph with an edge for each fact."""

import re
from collections.abc import Iterable
from typing import Any, TextIO
from xml.sax.saxutils import escape, quoteattr

from ..io.markup import sanitize_xml_text
from .jsonl import to_json
from .selection import FLAT_COLUMNS, FactSelection

KEYS = {
    # Gephi shows a node's `label`, and Cytoscape its `name`.
    "node": dict.fromkeys(("entity_id", "name", "type", "label", "aliases"), "string"),
    "edge": {"label": "string", "weight": "double", **FLAT_COLUMNS},
}
_INVALID_ID_CHARACTER = re.compile(r"[^A-Za-z0-9:.-]")


def write_graphml(selection: FactSelection, file: TextIO) -> None:
    file.write('<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
    for element, keys in KEYS.items():
        for name, type in keys.items():
            file.write(f'<key id="{element}_{name}" for="{element}" attr.name="{name}" attr.type="{type}"/>\n')
    file.write('<graph edgedefault="directed">\n')
    for entity, aliases in selection.iter_entities():
        data = _format_data("node", (*entity, entity.name, to_json(aliases)))
        file.write(f'<node id="{_encode_node_id(entity.id)}">{data}</node>\n')
    for fact in selection.iter_facts():
        endpoints = f'source="{_encode_node_id(fact.head.id)}" target="{_encode_node_id(fact.tail.id)}"'
        data = _format_data("edge", (fact.label, fact.score, *fact.get_flat_values()))
        # Gephi merges parallel edges of one kind, and reads the kind only from the XML attribute `label`.
        kind = quoteattr(sanitize_xml_text(fact.label))
        file.write(f'<edge id="f{fact.fact_id}" {endpoints} label={kind}>{data}</edge>\n')
    file.write("</graph>\n</graphml>\n")


def _encode_node_id(entity_id: str) -> str:
    """Return `entity_id` as an XML name token. Other characters become their code points, so ids stay distinct."""
    return _INVALID_ID_CHARACTER.sub(lambda match: f"_{ord(match[0]):x}_", entity_id)


def _format_data(element: str, values: Iterable[Any]) -> str:
    # An XML parser normalizes an unescaped carriage return to a line feed.
    texts = (escape(sanitize_xml_text(str(value)), {"\r": "&#13;"}) for value in values)
    return "".join(
        f'<data key="{element}_{name}">{text}</data>' for name, text in zip(KEYS[element], texts, strict=True)
    )
