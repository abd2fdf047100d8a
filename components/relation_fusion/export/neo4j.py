"""A directory of CSV files for `neo4j-admin database import`."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .directory import write_directory
from .jsonl import serialize_evidence
from .selection import FLAT_COLUMNS, FactSelection

FILE_NAMES = NODES, RELATIONSHIPS, README = "nodes.csv", "relationships.csv", "README.txt"
INSTRUCTIONS = f"""Made by relation-fusion export. To create a new database, run this here before Neo4j first starts:

neo4j-admin database import full neo4j --multiline-fields=true --nodes={NODES} --relationships={RELATIONSHIPS}

If the database exists, the command fails, and forcing it deletes the database. Export to a .cypher file instead.

Text in these files is unaltered, including formulas. For a spreadsheet, export to a .csv file instead.
"""


def write_neo4j(selection: FactSelection, directory: Path, *, overwrite: bool) -> None:
    """Write `selection` to `directory`, as `write_directory` does."""
    # `aliases` and `:LABEL` are semicolon-separated lists without an escape syntax. The property `type` is unaltered.
    nodes = (
        (*entity, _format_list(aliases), _format_list(["Entity", entity.type]))
        for entity, aliases in selection.iter_entities()
    )
    relationships = (
        (fact.head.id, fact.tail.id, fact.label, *fact.get_flat_values(), serialize_evidence(fact.evidence))
        for fact in selection.iter_facts()
    )
    properties = [f"{name}:{type}" for name, type in FLAT_COLUMNS.items()]
    with write_directory(directory, FILE_NAMES, format_name="Neo4j", overwrite=overwrite) as staged:
        _write_rows(staged / NODES, ["id:ID", "name", "type", "aliases:string[]", ":LABEL"], nodes)
        _write_rows(staged / RELATIONSHIPS, [":START_ID", ":END_ID", ":TYPE", *properties, "evidence"], relationships)
        (staged / README).write_text(INSTRUCTIONS, encoding="utf-8")


def _format_list(items: Iterable[str]) -> str:
    return ";".join(item.replace(";", "_") for item in items if item)


def _write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(header) + "\n")
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(rows)
