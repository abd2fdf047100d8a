"""The syntax of CoNLL-U: documents, with their text and their words."""

import re
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..io.files import InputFile
from ..io.text import format_line_location, read_raw_lines, require_record_length
from ..schema.errors import InputError

Line = tuple[str, str]
"""The location and the text of a line."""

_NEW_DOCUMENT = re.compile(r"#\s*newdoc\b(?:\s+id\s*=(.*))?")
_NEW_PARAGRAPH = re.compile(r"#\s*newpar(\s|$)")
_ENTITY_FIELDS = re.compile(r"#\s*global\.Entity\s*=(.*)")
_WORD_ID = re.compile(r"(\d{1,9})(?:([-.])(\d{1,9}))?")
_COLUMN_COUNT = 10


class Word(NamedTuple):
    """A syntactic word, with its character range. That of an empty node is empty."""

    start: int
    end: int
    tag: str
    head_index: int | None
    """The index of its head among the words of the document, or None for a root."""
    dependency: str
    entity: str
    """The value of `Entity` in the MISC column."""
    location: str


@dataclass
class ConlluDocument:
    location: str
    id: str | None = None
    entity_fields: list[str] | None = None
    """The names in `global.Entity`, if the document declares them."""
    text: str = ""
    sentence_starts: list[int] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)


def split_documents(file: InputFile) -> Iterator[list[Line]]:
    """Yield the lines of each document of `file`, blank ones included."""
    lines: list[Line] = []
    length, has_words = 0, False
    for line_number, line in read_raw_lines(file):
        if has_words and _NEW_DOCUMENT.match(line):
            yield lines
            lines, length, has_words = [], 0, False
        lines.append((format_line_location(file, line_number), line.strip()))
        require_record_length(length := length + len(line), lines[0][0])
        has_words = has_words or line.strip()[:1] not in ("", "#")
    if has_words:
        yield lines


def parse_document(lines: list[Line]) -> ConlluDocument:
    """Return the document of `lines`. Its text follows `SpaceAfter`, with a blank line before each `newpar`."""
    document, separator = ConlluDocument(lines[0][0]), ""
    parts: list[str] = []
    rows: list[Line] = []
    offset = 0
    for location, line in [*lines, ("", "")]:
        if line and not line.startswith("#"):
            rows.append((location, line))
            continue
        if rows:
            document.sentence_starts.append(offset := offset + len(separator))
            text, words = _parse_sentence(rows, offset, len(document.words))
            parts += [separator, text.removesuffix(" ")]
            document.words += words
            rows, offset, separator = [], offset + len(parts[-1]), text[len(parts[-1]) :]
        if match := _NEW_DOCUMENT.match(line):
            document.id, document.location = (match[1] or "").strip() or None, location
        elif match := _ENTITY_FIELDS.match(line):
            document.entity_fields = match[1].strip().split("-")
        elif parts and _NEW_PARAGRAPH.match(line):
            separator = "\n\n"
    document.text = "".join(parts)
    return document


def _parse_sentence(rows: list[Line], offset: int, first_index: int) -> tuple[str, list[Word]]:
    """Return the text and the words of a sentence that starts at the character `offset` and the word `first_index`."""
    words: list[Word] = []
    text, indices, heads = "", {}, []
    token_start = token_end = cursor = last_covered_id = 0
    for location, line in rows:
        cells = line.split("\t")
        if len(cells) != _COLUMN_COUNT or not cells[1].strip() or not (match := _WORD_ID.fullmatch(cells[0])):
            raise InputError(
                f"{location}: cannot read {reprlib.repr(line)}. Give a word's id, its form and 8 more columns, "
                "separated by tabs."
            )
        word_id, form, _, tag, _, _, head, dependency, _, misc = cells
        attributes = dict(item.partition("=")[::2] for item in misc.split("|"))
        if match[2] == ".":
            start = end = cursor
        elif match[2] == "-" or int(match[1]) > last_covered_id:
            start = token_start = cursor = len(text)
            end = token_end = start + len(form)
            text += form if attributes.get("SpaceAfter") == "No" else f"{form} "
            last_covered_id = int(match[3] or 0)
            if match[2] == "-":
                continue
        elif text.startswith(form, cursor, token_end):
            start, end = cursor, cursor + len(form)
        else:  # A contraction such as "du", whose words "de" and "le" are not parts of its text.
            start, end = token_start, token_end
        cursor, indices[word_id] = end, first_index + len(words)
        heads.append(head)
        words.append(Word(offset + start, offset + end, tag, None, dependency, attributes.get("Entity", ""), location))
    return text, [word._replace(head_index=indices.get(head)) for word, head in zip(words, heads, strict=True)]
