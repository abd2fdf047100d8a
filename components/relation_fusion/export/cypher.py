"""A Cypher script that merges the facts into a running Neo4j database."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched
from typing import Any, TextIO

from .jsonl import serialize_evidence, to_json
from .selection import FLAT_COLUMNS, FactSelection, RankedFact

BATCH_SIZE = 500  # The maximum row count of a statement, and so of a transaction.
# An index, because a uniqueness constraint would also apply to the database's own nodes.
_HEADER = "CREATE INDEX IF NOT EXISTS FOR (entity:Entity) ON (entity.id);\nCALL db.awaitIndexes();\n"
# Cypher decodes \u0060 to a backtick before it parses a name, so doubling the backticks is not enough.
_UNSAFE_NAME_CHARACTER = re.compile(r"[`\\%\x00-\x1f]")


def write_cypher(selection: FactSelection, file: TextIO) -> None:
    file.write(_HEADER)
    nodes = ((entity.type, entity.to_dict() | {"aliases": aliases}) for entity, aliases in selection.iter_entities())
    for type, rows in _format_batches(nodes):
        label = f", entity:{_format_name(type)}" if type else ""
        file.write(f"UNWIND {rows} AS row\nMERGE (entity:Entity {{id: row.id}}) SET entity += row{label};\n")
    for label, rows in _format_batches((fact.label, _create_row(fact)) for fact in selection.iter_facts()):
        file.write(
            f"UNWIND {rows} AS row\nMATCH (head:Entity {{id: row.head}}) MATCH (tail:Entity {{id: row.tail}})\n"
            f"MERGE (head)-[fact:{_format_name(label)}]->(tail) SET fact += row.properties;\n"
        )


def _create_row(fact: RankedFact) -> dict[str, Any]:
    properties = dict(
        zip(FLAT_COLUMNS, fact.get_flat_values(), strict=True), evidence=serialize_evidence(fact.evidence)
    )
    return {"head": fact.head.id, "tail": fact.tail.id, "properties": properties}


def _format_batches(rows: Iterable[tuple[str, dict[str, Any]]]) -> Iterator[tuple[str, str]]:
    """Yield a name and a list literal of rows with that name. A label or relationship type is part of a statement."""
    for batch in batched(rows, BATCH_SIZE):
        literals = defaultdict(list)
        for name, row in batch:
            literals[name].append(_format_literal(row))
        yield from ((name, "[\n" + ",\n".join(group) + "\n]") for name, group in literals.items())


def _format_literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_format_literal(item)}" for key, item in value.items()) + "}"
    return to_json(value)  # Cypher has all the escapes that JSON writes.


def _format_name(name: str) -> str:
    """Return `name` in backticks. Unsafe characters are percent-encoded, so names stay distinct."""
    return "`" + _UNSAFE_NAME_CHARACTER.sub(lambda match: f"%{ord(match[0]):02X}", name) + "`"
