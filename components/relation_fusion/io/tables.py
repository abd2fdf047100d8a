"""Rows with named columns, from CSV, TSV, Excel, JSON and Parquet files."""

import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..schema.errors import InputError
from ..schema.record import Diagnostics
from .delimited import find_header, read_cells
from .fields import Fields
from .files import InputFile, to_input_file
from .headers import MAX_HEADER_ROW, TableSchema, find_columns, has_columns, is_header
from .invalid_records import map_valid
from .json_stream import read_objects_or_errors
from .parquet import read_parquet_rows
from .text import format_line_location, read_first_line
from .workbooks import read_sheets

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", ".xlsx", ".parquet")


@dataclass(frozen=True, slots=True)
class TableRow(Fields):
    """The cells of a row by column name."""

    headings: Mapping[str, list[str]] = field(default_factory=dict)
    """The headings that match each column. The first was read."""


def read_rows(
    source: Path | InputFile, schema: TableSchema, diagnostics: Diagnostics | None = None
) -> Iterator[TableRow | InputError]:
    """Yield each row of `source`, or the error of an invalid row. An invalid file raises its error."""
    file = to_input_file(source)
    reader = _TableReader(file, schema, Diagnostics() if diagnostics is None else diagnostics)
    if file.suffix == ".xlsx":
        yield from reader.read_workbook()
    elif file.suffix == ".parquet":
        yield from map_valid(reader.parse_object, read_parquet_rows(file, reader.select_headings))
    elif file.suffix in JSON_SUFFIXES or re.match(r'\{\s*("|$)', read_first_line(file)):
        yield from map_valid(reader.parse_object, read_objects_or_errors(file))
    else:
        yield from reader.read_delimited()
    if reader.ignored_headings:
        reader.diagnostics[f"tables whose columns {_format_headings(reader.ignored_headings)} were ignored"] += 1


def has_table(file: InputFile, schema: TableSchema) -> bool:
    """Return whether a sheet of the workbook `file` has the columns of `schema`."""
    return any(_find_header_index(rows, schema) is not None for _, rows in read_sheets(file))


def get_cell(row: Fields, column: str) -> str:
    """Return the cell of `row` in `column` as a stripped string, which is empty for a missing value."""
    value = row.data.get(column)
    if not isinstance(value, float) or value.is_integer():
        value = row.get_id(column)
    return "" if value is None or value != value else str(value).strip()  # Data frames write NaN.


def _format_headings(headings: Iterable[str]) -> str:
    return reprlib.Repr(maxlist=30, maxstring=60).repr(list(headings))


def _find_header_index(rows: list[list[str]], schema: TableSchema) -> int | None:
    return next((i for i, row in enumerate(rows[:MAX_HEADER_ROW]) if is_header(schema, row, rows[:i])), None)


@dataclass
class _TableReader:
    file: InputFile
    schema: TableSchema
    diagnostics: Diagnostics
    ignored_headings: dict[str, None] = field(default_factory=dict)

    def match_columns(self, headings: Sequence[str], location: str) -> tuple[dict[str, int], dict[str, list[str]]]:
        """Return the index of each column among `headings`, and all of its matching headings."""
        matches = find_columns(self.schema, headings, location)
        indices = {column: column_indices[0] for column, column_indices in matches.items()}
        self.ignored_headings |= {name: None for i, name in enumerate(headings) if name and i not in indices.values()}
        return indices, {column: [headings[i] for i in column_indices] for column, column_indices in matches.items()}

    def select_headings(self, headings: list[str]) -> list[str]:
        return list(
            {name: None for names in self.match_columns(headings, self.file.name)[1].values() for name in names}
        )

    def parse_object(self, item: Fields) -> TableRow | None:
        if not self.schema.verbatim_columns and all(value in (None, "") for value in item.data.values()):
            return None
        _, headings = self.match_columns(list(item.data), item.location)
        cells = {column: item.data[names[0]] for column, names in headings.items()}
        return TableRow(cells, item.location, headings=headings)

    def read_delimited(self) -> Iterator[TableRow | InputError]:
        if (header := find_header(self.file, self.schema)) is None:
            raise self.make_header_error(read_first_line(self.file))
        location = format_line_location(self.file, header.line_number)
        return self.parse_cells(header.headings, location, read_cells(self.file, header))

    def read_workbook(self) -> Iterator[TableRow | InputError]:
        first_row, has_header = "", False
        for sheet, rows in read_sheets(self.file):
            name = f"{self.file.name}/{sheet}"
            if (index := _find_header_index(rows, self.schema)) is not None:
                numbered_rows = [(f"{name}, row {number}", row) for number, row in enumerate(rows, 1)]
                has_header = True
                yield from self.parse_cells(rows[index], numbered_rows[index][0], numbered_rows[index + 1 :])
            else:
                first_row = first_row or next((",".join(row) for row in rows if any(row)), "")
                self.diagnostics[f"sheet skipped: {name} (hidden, or without the required columns)"] = 1
        if not has_header:
            raise self.make_header_error(first_row)

    def make_header_error(self, first_row: str) -> InputError:
        columns = ", ".join(f"'{names[0]}'" for names in self.schema.column_sets[0].required.values())
        return InputError(
            f"{self.file.name}: found no header with {columns}; the first row is {first_row[:200]!r}. "
            + self.schema.hint
        )

    def parse_cells(
        self, raw_headings: list[str], header_location: str, rows: Iterable[tuple[str, list[str]]]
    ) -> Iterator[TableRow | InputError]:
        header = [heading.strip() for heading in raw_headings]
        indices, headings = self.match_columns(header, header_location)
        required_indices = [indices[column] for column in self.schema.column_sets[0].required]
        for location, raw_cells in rows:
            cells = [cell.lstrip("\ufeff").strip() for cell in raw_cells]
            if not any(cells) or cells == header:  # Concatenated files repeat their header.
                continue
            if len(cells) <= max(required_indices) or any(cells[len(header) :]):
                yield InputError(
                    f"{location}: the row has {len(cells)} cells, not {len(header)}. Fill in every column, and put "
                    "quotes around a cell that contains the delimiter or a line break."
                )
            # A repeated header may have other headings or another order, but one matching cell could be data.
            elif len(required_indices) > 1 and has_columns(self.schema, [cell[:100] for cell in cells]):
                header = cells
                indices, headings = self.match_columns(header, location)
                required_indices = [indices[column] for column in self.schema.column_sets[0].required]
            else:
                row = {column: cells[index] for column, index in indices.items() if index < len(cells)}
                row |= {column: raw_cells[indices[column]] for column in self.schema.verbatim_columns}
                yield TableRow(row, location, headings=headings)
