"""JSON objects, one at a time: JSON Lines through `json`, and arrays or multi-line objects through ijson."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import ijson

from ..schema.errors import InputError
from .fields import Fields, require_type
from .files import SURROGATE, InputFile, to_input_file
from .invalid_records import catch_error, raise_errors
from .parquet import read_parquet_rows
from .text import (
    format_line_location,
    make_encoding_error,
    read_chunks,
    read_first_line,
    require_record_length,
)

MAX_DEPTH = 100
MAX_LITERAL_LENGTH = 1_000_000  # Python's parser needs hundreds of bytes for each character.

_CHUNK_SIZE = 1 << 18
_WHITESPACE = re.compile(r"[\s\ufeff]*")  # Concatenated files keep their byte-order marks.
_DECODER = json.JSONDecoder()
# The lookbehind proves that the quote closes a key, so the content of a string never matches.
_NON_FINITE_VALUE = re.compile(r'":(?<=[^\\\s,:\[{]":) *(?:NaN|-?Infinity)')
_SURROGATE_ESCAPE = re.compile(r"\\(?:\\|u(?i:d[89ab]\w\w\\ud[c-f]\w\w|(d[89a-f][0-9a-f]{2})))")
_DEPTH_CHANGES = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


def make_depth_error(location: str) -> InputError:
    return InputError(f"{location}: values are nested more than {MAX_DEPTH} deep. Flatten or remove them.")


def read_objects(source: Path | InputFile, *, literals: bool = False) -> Iterator[Fields]:
    return raise_errors(read_objects_or_errors(source, literals=literals))


def read_objects_or_errors(source: Path | InputFile, *, literals: bool = False) -> Iterator[Fields | InputError]:
    """Yield each object or Parquet row of `source`, or the error of an invalid one.

    A syntax error in an array or a multi-line object is raised instead, because parsing cannot continue after it.

    literals: a line may be a Python literal
    """
    if (file := to_input_file(source)).suffix == ".parquet":
        yield from read_parquet_rows(file)
    elif not _is_json_lines(file):
        yield from _parse_stream(file)
    else:
        for location, line in _read_lines(file):
            try:
                require_record_length(len(line), location)
                if SURROGATE.search(line):
                    raise make_encoding_error(file, location)
                yield from _parse_line(line, location, literals)
            except InputError as error:
                yield error


def _read_lines(file: InputFile) -> Iterator[tuple[str, str]]:
    """Yield the location and the first chunk of each non-blank line, without checking its length or encoding."""
    for line_number, chunks in groupby(read_chunks(file, strict=False), key=lambda chunk: chunk[0]):
        if not (line := next(chunks)[1]).isspace():
            yield format_line_location(file, line_number), line


def _is_json_lines(file: InputFile) -> bool:
    """Return whether `file` has one record per line. Its first line may be truncated."""
    if (first_character := read_first_line(file).lstrip()[:1]) != "{":
        return first_character != "["
    first_line, *next_lines = (line for _, line in islice(_read_lines(file), 2))
    return first_line.rstrip().endswith("}") or all(line.startswith("{") for line in next_lines)


def _make_fields(value: object, location: str) -> Fields:
    return Fields(require_type(value, dict, "the record", location), location)


def _parse_line(line: str, location: str, literals: bool) -> Iterator[Fields]:
    end = 0
    while (whitespace := _WHITESPACE.match(line, end)) and (start := whitespace.end()) < len(line):
        try:
            value, end = _DECODER.raw_decode(line, start)
        except json.JSONDecodeError as error:
            value, end = _parse_literal(line[start:]) if literals else None, len(line)
            if value is None:
                reason = error.msg.removesuffix(" at")
                raise InputError(f"{location}: not valid JSON ({reason}). Fix or remove the record.") from None
        except RecursionError:
            raise make_depth_error(location) from None
        except ValueError:
            raise InputError(f"{location}: a number has too many digits. Write it as a string.") from None
        yield _make_fields(value, location)


def _parse_literal(text: str) -> Any:
    """Return the value of the Python literal `text`, or None if it is invalid or too long."""
    errors = SyntaxError, ValueError, TypeError, MemoryError, RecursionError
    with suppress(*errors), warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(text) if len(text) <= MAX_LITERAL_LENGTH else None
    return None


class _ParserInput:
    """The binary stream that ijson reads. It returns at most one line per call, so that events have line numbers.

    ijson's C parser rejects NaN, which data frames write for a missing value, so that becomes null. It also silently
    alters lone surrogates, so they become private-use characters, and `surrogates` maps them back.
    """

    def __init__(self, file: InputFile) -> None:
        self.chunks = read_chunks(file, _CHUNK_SIZE)
        self.line_number, self.remainder = 1, ""
        self.record_location, self.record_length = file.name, 0
        self.surrogates: dict[int, int] = {}

    def read(self, size: int) -> bytes:
        if not size:  # ijson tests the stream's type with an empty read.
            return b""
        require_record_length(self.record_length, self.record_location)
        text, self.remainder = self.remainder, ""
        for line_number, chunk in self.chunks:
            text += chunk if line_number == self.line_number else chunk.lstrip("\ufeff")
            self.line_number = line_number
            # A long line is split after a comma, which neither substitution pattern contains.
            if end := len(text) if chunk[-1] in "\r\n" else text.rfind(",") + 1:
                text, self.remainder = text[:end], text[end:]
                break
            require_record_length(len(text), self.record_location)
        self.record_length += len(text)
        return _SURROGATE_ESCAPE.sub(self._mask_surrogate, _NON_FINITE_VALUE.sub('":null', text)).encode()

    def _mask_surrogate(self, escape: re.Match[str]) -> str:
        if not escape[1]:
            return escape[0]
        code_point = int(escape[1], 16)
        self.surrogates[0x100000 + code_point] = code_point
        return chr(0x100000 + code_point)


def _parse_stream(file: InputFile) -> Iterator[Fields | InputError]:
    """Yield each top-level object of `file`, and each item of a top-level array."""
    stream, builder = _ParserInput(file), ijson.ObjectBuilder()
    depth, record_count, in_array = 0, 0, False
    try:
        # Without `use_float`, an integer of several thousand digits crashes ijson's C parser.
        for event, value in ijson.basic_parse(stream, multiple_values=True, use_float=True):
            if not depth:
                if event == "end_array" or (event == "start_array" and not in_array):
                    in_array = not in_array
                    continue
                record_count += 1
                stream.record_location = f"{format_line_location(file, stream.line_number)}, record {record_count}"
            builder.event(
                event, value.translate(stream.surrogates) if stream.surrogates and type(value) is str else value
            )
            if (depth := depth + _DEPTH_CHANGES.get(event, 0)) > MAX_DEPTH:
                raise make_depth_error(stream.record_location)
            if not depth:
                stream.record_length = 0
                yield catch_error(_make_fields, builder.value, stream.record_location)
    except ijson.JSONError as error:
        # The message quotes the input, and is bytes if the quotation ends inside a character.
        message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        reason = message.partition("\n")[0].split(": ", 1)[-1].rstrip(".")
        raise InputError(
            f"{format_line_location(file, stream.line_number)}: not valid JSON {'in' if depth else 'after'} record "
            f"{record_count} ({reason}). Fix the JSON, or export the file again if it is truncated."
        ) from None
