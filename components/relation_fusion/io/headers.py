"""Matching of a table's headings to the columns that a reader needs."""

import re
import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from ..schema.errors import InputError

MAX_HEADER_ROW = 50
_HEADING_SEPARATOR = re.compile(r"\W|(?<!^)_")  # MongoDB's `_id` is not `id`.


@dataclass(frozen=True, eq=False)
class ColumnSet:
    """One naming convention: the accepted headings of each column, best first, compared without case or separators."""

    required: Mapping[str, Sequence[str]]
    optional: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def columns_by_heading(self) -> dict[str, tuple[str, int, str]]:
        """For each normalized heading: its column, its rank among the column's headings, and its exact spelling."""
        columns = (*self.optional.items(), *self.required.items())
        return {normalize_heading(n): (column, rank, n) for column, names in columns for rank, n in enumerate(names)}


class TableSchema(NamedTuple):
    column_sets: Sequence[ColumnSet]
    """The first set whose required columns are all present is used."""
    hint: str
    """The fix that an error gives for a missing column."""
    verbatim_columns: Collection[str] = ()
    """Columns that keep their surrounding whitespace. They must be required in every column set."""
    is_data_row: Callable[[list[str]], bool] = lambda cells: False
    """Whether the first row of a file without a header has the required columns, in order."""


def normalize_heading(heading: str) -> str:
    return _HEADING_SEPARATOR.sub("", heading.strip().casefold()) or heading


@lru_cache(maxsize=256)  # JSON records repeat their keys.
def _match_headings(column_set: ColumnSet, headings: tuple[str, ...]) -> dict[str, list[int]]:
    """Return the indices of the `headings` that match each column, best first. "text" hides "Text"."""
    exact_headings = set(headings)
    matches: dict[str, list[int]] = {}
    entries = ((column_set.columns_by_heading.get(normalize_heading(h)), i) for i, h in enumerate(headings))
    for (column, _, name), index in sorted((entry, index) for entry, index in entries if entry):
        if headings[index] == name or name not in exact_headings:
            matches.setdefault(column, []).append(index)
    return matches


def _select_column_set(schema: TableSchema, headings: Sequence[str]) -> tuple[ColumnSet, dict[str, list[int]]]:
    candidates = ((column_set, _match_headings(column_set, tuple(headings))) for column_set in schema.column_sets)
    return min(candidates, key=lambda candidate: len(candidate[0].required.keys() - candidate[1].keys()))


def has_columns(schema: TableSchema, headings: Sequence[str]) -> bool:
    column_set, matches = _select_column_set(schema, headings)
    return column_set.required.keys() <= matches.keys()


def find_columns(schema: TableSchema, headings: Sequence[str], location: str) -> dict[str, list[int]]:
    """Return the indices of the `headings` that match each column of `schema`. The first of them is the one to read."""
    column_set, matches = _select_column_set(schema, headings)
    for column, names in column_set.required.items():
        if column not in matches:
            raise InputError(f"{location}: there is no '{names[0]}' among {reprlib.repr(headings)}. {schema.hint}")
    for column, indices in matches.items():
        names = [headings[index] for index in indices[:2]]
        if len(set(map(normalize_heading, names))) < len(names):
            raise InputError(f"{location}: several columns could be the '{column}': {names}. Rename all but one.")
    return matches


def is_header(schema: TableSchema, cells: list[str], rows_above: Sequence[list[str]]) -> bool:
    """Return whether `cells` are the header of a table, given the rows above them in each possible dialect."""
    if not has_columns(schema, cells):
        return False
    if len(_select_column_set(schema, cells)[1]) > 1:
        return True
    # One matching cell may be a value of a table with other headings, so the rows above must be a title: narrower
    # than the header or, if that has one column, separated from it by an empty row.
    is_narrower = all(len(row) < len(cells) or sum(map(bool, row)) <= 1 for row in rows_above)
    return is_narrower and (len(cells) > 1 or not rows_above or not any(rows_above[-1]))
