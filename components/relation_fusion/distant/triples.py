"""Readers for the table of facts and the table of aliases."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..data.conversion import format_diagnostics
from ..formats.labels import LabelSpellings, is_negative_label
from ..formats.options import AnnotationOptions
from ..formats.table import ROLES, get_label, make_relation_columns
from ..formats.validation import require_serializable
from ..io.directories import count_skipped_file, find_input_files
from ..io.headers import ColumnSet, TableSchema
from ..io.invalid_records import catch_file_error, filter_valid, map_valid, raise_errors
from ..io.tables import TABLE_SUFFIXES, TableRow, get_cell, read_rows
from ..schema.errors import InputError
from ..schema.record import Diagnostics

_TRIPLE_SCHEMA = TableSchema(
    make_relation_columns(with_text=False), hint="Name the columns head, label and tail, in the file's own order."
)
_ALIAS_SCHEMA = TableSchema(
    [ColumnSet({"alias": ["alias", "synonym"], "name": ["name", "entity"]})], hint="Name the columns alias and name."
)


class TripleArgument(NamedTuple):
    """The head or the tail of a row. `id` and `type` may be empty."""

    name: str
    id: str = ""
    type: str = ""


class Triple(NamedTuple):
    head: TripleArgument
    label: str | None
    """None for a known negative."""
    tail: TripleArgument
    location: str


def read_triples(
    path: Path, diagnostics: Diagnostics | None = None, options: AnnotationOptions = AnnotationOptions()
) -> list[Triple]:
    diagnostics = Diagnostics() if diagnostics is None else diagnostics
    rows = _read_complete_rows(path, _TRIPLE_SCHEMA, diagnostics, options)
    labels = LabelSpellings(Counter(row["label"] for _, row in rows), "rows", diagnostics)
    type_counts = Counter(row.get(f"{role}_type", "") for _, row in rows for role in ROLES)
    types, triples = LabelSpellings(type_counts, "entities", diagnostics), []
    for location, row in rows:
        head, tail = (
            TripleArgument(row[role], row.get(f"{role}_id", ""), types.normalize_label(row.get(f"{role}_type", "")))
            for role in ROLES
        )
        label = None if is_negative_label(row["label"]) else labels.normalize_label(row["label"])
        triples.append(Triple(head, label, tail, location))
    if not any(triple.label for triple in triples):
        message = f"{path.name}: the table has no facts. Add a row with a head, a label and a tail for each."
        raise InputError("\n".join([message, *format_diagnostics(diagnostics)]))
    return triples


def read_aliases(
    path: Path, diagnostics: Diagnostics | None = None, options: AnnotationOptions = AnnotationOptions()
) -> list[tuple[str, str]]:
    """Return each alias in `path`, with the name or the id that it refers to."""
    rows = _read_complete_rows(path, _ALIAS_SCHEMA, Diagnostics() if diagnostics is None else diagnostics, options)
    return [(row["alias"], row["name"]) for _, row in rows]


def _read_complete_rows(
    path: Path, schema: TableSchema, diagnostics: Diagnostics, options: AnnotationOptions
) -> list[tuple[str, dict[str, str]]]:
    """Return the location and the cells of each row. A row with an empty required cell is invalid."""

    def parse_row(row: TableRow) -> tuple[str, dict[str, str]]:
        cells = {column: get_label(row) if column == "label" else get_cell(row, column) for column in row.data}
        require_serializable([cells], row.location)
        for column in schema.column_sets[0].required:
            if not cells[column]:
                raise InputError(f"{row.location}: the row has no {column}. Fill it in, or remove the row.")
        return row.location, cells

    rows = map_valid(parse_row, _read_tables(path, schema, diagnostics, options.encoding))
    return list(filter_valid(rows, diagnostics, skip_invalid=options.skip_invalid))


def _read_tables(
    path: Path, schema: TableSchema, diagnostics: Diagnostics, encoding: str | None
) -> Iterator[TableRow | InputError]:
    """Yield the rows of the table `path`, or of every table in the archive `path`."""
    for file in raise_errors(find_input_files(path, diagnostics, encoding=encoding)):
        if file.archive and file.suffix not in (*TABLE_SUFFIXES, ".txt"):
            count_skipped_file(diagnostics, file.name, "not a table")
        else:
            file.count_encoding(diagnostics)
            yield from catch_file_error(read_rows(file, schema, diagnostics))
