"""Annotations in a table. Each row has a text, a head and a tail that occur in it, and their label."""

import re
import reprlib
from collections.abc import Iterator
from typing import NamedTuple

from ..io.fields import Fields
from ..io.files import InputFile
from ..io.headers import ColumnSet, TableSchema, has_columns
from ..io.invalid_records import map_valid
from ..io.tables import TableRow, get_cell, read_rows
from ..schema.errors import InputError
from ..schema.record import UNTYPED, Diagnostics, Mention, Record, RelationRecord
from .names import find_occurrences, select_pair
from .offsets import Range, RawSpan, resolve_offsets
from .text_rows import TEXT_HEADINGS

FORMAT = "csv"
ROLES = ("head", "tail")
_START_SUFFIXES = ("_start", "_offset", "_begin", "_start_char", "_char_start", "_start_offset")
_BOOLEANS = ("0", "1", "true", "false", "yes", "no")
_LABEL_HEADINGS = "label relation relationship relation_type relation_name rel predicate property"
# Beside a head or a subject, "source" is the provenance of the fact. So an edge list's headings are tried last.
_ROLE_HEADINGS = (("head subject subj entity1 e1", "tail object obj entity2 e2"), ("source from", "target to"))


def make_relation_columns(*, with_text: bool) -> list[ColumnSet]:
    """Return the column sets of a table of annotations or, without `with_text`, of a table of facts."""
    column_sets = []
    for role_headings in _ROLE_HEADINGS:
        required = {"text": [*TEXT_HEADINGS]} if with_text else {}
        optional = {"id": ["id", "_id"]} if with_text else {}
        for role, prefixes in zip(ROLES, map(str.split, role_headings), strict=True):
            required[role] = [prefix + suffix for prefix in prefixes for suffix in ("", "_name", "_entity")]
            for suffix in ("_id", "_type"):
                optional[role + suffix] = [prefix + suffix for prefix in prefixes]
            if with_text:
                optional[f"{role}_start"] = [prefix + suffix for prefix in prefixes for suffix in _START_SUFFIXES]
        column_sets.append(ColumnSet(required | {"label": _LABEL_HEADINGS.split()}, optional))
    return column_sets


SCHEMA = TableSchema(
    make_relation_columns(with_text=True),
    hint="Name the columns text, head, tail and label.",
    is_data_row=lambda cells: len(cells) == 4 and all(name and name in cells[0] for name in map(str.strip, cells[1:3])),
)


class _Pair(NamedTuple):
    """The annotation of one row."""

    text: str
    id: str
    mentions: list[Mention]
    label: str
    location: str


def matches_format(item: Fields) -> bool:
    return has_columns(SCHEMA, list(map(str, item.data)))


def read_file(file: InputFile, diagnostics: Diagnostics) -> Iterator[Record | InputError]:
    items = map_valid(lambda row: _parse_row(row, diagnostics), read_rows(file, SCHEMA, diagnostics))
    pairs: list[_Pair] = []
    for item in items:
        if isinstance(item, InputError):
            yield item
            continue
        if pairs and pairs[0][:2] != item[:2]:
            yield _merge_pairs(pairs)
            pairs = []
        pairs.append(item)
    if pairs:
        yield _merge_pairs(pairs)


def get_label(row: TableRow) -> str:
    """Return the label of `row`. Raise `InputError` if it is a boolean, and another column could be the label."""
    if (label := get_cell(row, "label")).lower() in _BOOLEANS and len(headings := row.headings["label"]) > 1:
        raise InputError(
            f"{row.location}: the column {headings[0]!r} is {label!r}, so {headings[1]!r} may be the label. Keep only "
            "one of the two columns, with no_relation in the rows that are false."
        )
    return label


def _parse_row(row: TableRow, diagnostics: Diagnostics) -> _Pair:
    ranges, label = select_pair(_find_ranges(row, "head"), _find_ranges(row, "tail"), diagnostics), get_label(row)
    if ranges[0] == ranges[1]:
        diagnostics["rows whose head and tail are the same span"] += 1
    if not label:
        diagnostics["rows with an empty label, kept as unannotated pairs"] += 1
    mentions = [_make_mention(row, role, span) for role, span in zip(ROLES, ranges, strict=True)]
    return _Pair(get_cell(row, "text"), get_cell(row, "id"), mentions, label, row.location)


def _merge_pairs(pairs: list[_Pair]) -> Record:
    spans = list(dict.fromkeys(mention for pair in pairs for mention in pair.mentions))
    indices = {mention: index for index, mention in enumerate(spans)}
    relations = [RelationRecord(indices[p.mentions[0]], indices[p.mentions[1]], p.label) for p in pairs if p.label]
    return Record(pairs[0].text, spans, relations, pairs[0].id or None, complete=False, location=pairs[0].location)


def _find_ranges(row: TableRow, role: str) -> list[Range]:
    """Return the occurrences in the text of `row` of the name in the column `role`."""
    text, name, start = (get_cell(row, column) for column in ("text", role, f"{role}_start"))
    if not (text and name):
        raise InputError(f"{row.location}: the row has no {role if text else 'text'}. Fill it in, or remove the row.")
    if start:
        if not (match := re.fullmatch(r"(\d{1,12})(\.0)?", start)):
            heading = row.headings[f"{role}_start"][0]
            raise InputError(f"{row.location}: {heading} is {reprlib.repr(start)}. Make it an integer.")
        span = RawSpan(int(match[1]), int(match[1]) + len(name), name)
        return resolve_offsets(text, [span], row.location, Diagnostics())
    if ranges := find_occurrences(name, text):
        return ranges
    prefix, heading = f"{row.location}: the {role} {reprlib.repr(name)}", row.headings[role][0]
    if not name.isdigit() and name.lower() in text.lower():
        raise InputError(f"{prefix} occurs only inside a word. Give the whole word, or its offset as {role}_start.")
    hint = f" If the column {heading!r} is not the {role}, name the right column '{role}'." * (heading != role)
    raise InputError(f"{prefix} is not in the row's text. Spell it as the text does.{hint}")


def _make_mention(row: Fields, role: str, span: Range) -> Mention:
    return Mention(*span, get_cell(row, f"{role}_type") or UNTYPED, get_cell(row, f"{role}_id") or None)
