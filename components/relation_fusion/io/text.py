"""Decoding of text files, with size limits and errors that give the line. Every text reader uses `read_chunks`."""

from collections.abc import Iterator

from ..schema.errors import InputError
from .files import SURROGATE, InputFile

MAX_RECORD_LENGTH = 50_000_000
"""The maximum number of characters in a line, a JSON record or a document."""


def format_line_location(file: InputFile, line_number: int) -> str:
    return f"{file.name}, line {line_number}"


def require_record_length(length: int, location: str) -> None:
    if length > MAX_RECORD_LENGTH:
        raise InputError(f"{location}: a record is longer than {MAX_RECORD_LENGTH:,} characters. Split it.")


def make_encoding_error(file: InputFile, location: str) -> InputError:
    return InputError(
        f"{location}: this is not {file.encoding} text. Save the file as UTF-8, or name its encoding with --encoding."
    )


def read_chunks(file: InputFile, size: int | None = None, *, strict: bool = True) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line, with its line ending.

    size: a longer line is yielded in several chunks. The default is one more than `MAX_RECORD_LENGTH`.
    strict: raise `InputError` for bytes that are invalid in the encoding, instead of decoding them as surrogates
    """
    line_number, bom = 1, "\ufeff"
    try:
        # Invalid bytes are escaped, because the decoder reads ahead and its error would not identify their line.
        with file.open_text(file.encoding) as text:
            while chunk := text.readline(size or MAX_RECORD_LENGTH + 1):
                if strict and SURROGATE.search(chunk):
                    raise make_encoding_error(file, format_line_location(file, line_number))
                if content := chunk.removeprefix(bom):
                    yield line_number, content
                line_number, bom = line_number + (chunk[-1] in "\r\n"), ""
    except UnicodeError:  # A byte below 128, which is invalid only in a multibyte encoding, has no escape.
        raise make_encoding_error(file, file.name) from None


def read_first_line(file: InputFile) -> str:
    """Return the start of the first non-blank line of `file`."""
    return next((chunk.rstrip("\r\n") for _, chunk in read_chunks(file, 1 << 20) if not chunk.isspace()), "")


def read_raw_lines(file: InputFile) -> Iterator[tuple[int, str]]:
    for line_number, line in read_chunks(file):
        require_record_length(len(line), format_line_location(file, line_number))
        yield line_number, line


def read_lines(file: InputFile) -> Iterator[tuple[str, str]]:
    """Yield the location and the text of each non-blank line, without its line ending."""
    for line_number, line in read_raw_lines(file):
        if not line.isspace():
            yield format_line_location(file, line_number), line.rstrip("\r\n")


def read_text(file: InputFile) -> str:
    lines, length = [], 0
    for _, line in read_raw_lines(file):
        lines.append(line)
        require_record_length(length := length + len(line), file.name)
    return "".join(lines)
