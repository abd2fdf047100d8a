"""GAP: a passage, a pronoun and two names, of which the pronoun refers to at most one."""

import re
import reprlib
from collections.abc import Iterator

from ..io.files import InputFile
from ..io.headers import ColumnSet, TableSchema
from ..io.invalid_records import map_valid
from ..io.tables import TableRow, get_cell, read_rows
from ..schema.errors import InputError
from ..schema.record import Diagnostics, Mention, Record
from .clusters import deduplicate_members
from .offsets import RawSpan, resolve_offsets

_COLUMNS = ["Text", "Pronoun", "Pronoun-offset", "A", "A-offset", "A-coref", "B", "B-offset", "B-coref"]
SCHEMA = TableSchema(
    [ColumnSet({name: [name] for name in _COLUMNS}, {"ID": ["ID"]})],
    hint="Keep the header of GAP's files.",
    verbatim_columns=["Text"],
)


def read_file(file: InputFile, diagnostics: Diagnostics) -> Iterator[Record | InputError]:
    return map_valid(lambda row: _parse_row(row, diagnostics), read_rows(file, SCHEMA, diagnostics))


def _parse_row(row: TableRow, diagnostics: Diagnostics) -> Record:
    text, raw_spans = row.get_required("Text", str), [_parse_span(row, column) for column in ("Pronoun", "A", "B")]
    pronoun, *names = resolve_offsets(text, raw_spans, row.location, diagnostics)
    flags = [_parse_flag(row, column) for column in ("A-coref", "B-coref")]
    linked = sorted([pronoun, *(name for name, flag in zip(names, flags, strict=True) if flag)])
    clusters = deduplicate_members(sorted([linked, *([name] for name in names if name not in linked)]), diagnostics)
    spans = [Mention(*name, "PERSON") for name in names]
    return Record(text, spans, [], get_cell(row, "ID") or None, False, location=row.location, clusters=clusters)


def _parse_span(row: TableRow, column: str) -> RawSpan:
    quote, offset = get_cell(row, column), get_cell(row, f"{column}-offset")
    if not (match := re.fullmatch(r"(\d{1,12})(\.0+)?", offset)):
        raise InputError(f"{row.location}: {column}-offset is {reprlib.repr(offset)}. Make it an integer.")
    return RawSpan(int(match[1]), int(match[1]) + len(quote), quote)


def _parse_flag(row: TableRow, column: str) -> bool:
    if (value := str(row.data[column])).upper() not in ("TRUE", "FALSE"):
        raise InputError(f"{row.location}: {column} is {reprlib.repr(value)}. Make it TRUE or FALSE.")
    return value.upper() == "TRUE"
