"""The dialect, the header and the rows of a CSV or TSV file."""

import csv
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ..schema.errors import InputError
from .files import InputFile
from .headers import MAX_HEADER_ROW, TableSchema, is_header
from .text import MAX_RECORD_LENGTH, format_line_location, read_raw_lines


class TableHeader(NamedTuple):
    headings: list[str]
    line_number: int
    """0 if the file has no header."""
    delimiter: str
    skip_initial_space: bool = True


def find_header(file: InputFile, schema: TableSchema) -> TableHeader | None:
    """Return the first line of `file` that has the required columns. It may be below a title."""
    delimiters = "\t,;|" if file.suffix == ".tsv" else ",;\t|"
    first_row: list[TableHeader] = []
    rows_above: list[list[str]] = []
    for line_number, line in islice(read_raw_lines(file), MAX_HEADER_ROW):
        if not line.strip() or line.startswith("sep="):  # Excel's declaration of the delimiter.
            rows_above.append([])
            continue
        headers = []
        for delimiter in delimiters:
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
            padded = not schema.verbatim_columns or f"{delimiter} " in line
            headers.append(TableHeader(cells, line_number, delimiter, padded))
        first_row = first_row or headers
        for header in sorted(headers, key=lambda header: -len(header.headings)):
            if is_header(schema, header.headings, rows_above):
                # A table of one column has no delimiter, so a comma in it may be unquoted.
                return header if len(header.headings) > 1 else header._replace(delimiter="\t")
        rows_above.append(max((header.headings for header in headers), key=len))
    for header in first_row:
        if schema.is_data_row(header.headings):
            return TableHeader(list(schema.column_sets[0].required), 0, header.delimiter)
    return None


def read_cells(file: InputFile, header: TableHeader) -> Iterator[tuple[str, list[str]]]:
    """Return the location and the cells of each row below `header`."""
    return _parse_cells(file, header, quoted=header.delimiter != "\t" or _is_quoted(file, header))


def _is_quoted(file: InputFile, header: TableHeader) -> bool:
    """Return whether the TSV `file` quotes its cells. Spreadsheets do; in a script's file, a quote is text."""
    try:
        return not any(
            _is_misquoted(cells, len(header.headings)) for _, cells in _parse_cells(file, header, quoted=True)
        )
    except InputError:
        return False


def _is_misquoted(cells: list[str], column_count: int) -> bool:
    """Return whether quotes enclose a tab, although every line of `cells` would be a valid row without quoting."""
    if not any("\t" in cell for cell in cells):
        return False
    lines = [line for line in "\t".join(cells).split("\n") if line.strip()]
    # A row may lack its optional cells, or have empty cells after the last column.
    min_tabs = min(column_count - 1, 3)
    return all(line.count("\t") >= min_tabs and line.rstrip().count("\t") < column_count for line in lines)


def _parse_cells(file: InputFile, header: TableHeader, *, quoted: bool) -> Iterator[tuple[str, list[str]]]:
    """Yield the location and the cells of each row below `header`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_LENGTH))
    reader = csv.reader(
        (line for line_number, line in read_raw_lines(file) if line_number > header.line_number),
        delimiter=header.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=header.skip_initial_space,
        strict=True,
    )
    location = format_line_location(file, header.line_number + 1)
    try:
        for cells in reader:
            yield location, cells
            location = format_line_location(file, header.line_number + reader.line_num + 1)
    except csv.Error as error:
        raise InputError(
            f"{location}: cannot read the row ({error}). Close its quotes, and double those inside a cell."
        ) from None
