"""SemEval-2010 Task 8 and KBP37: a numbered sentence with two tagged arguments, then its label."""

import re
from collections.abc import Iterator

from ..io.files import InputFile
from ..io.invalid_records import catch_error
from ..io.text import read_lines
from ..schema.errors import InputError
from ..schema.record import Diagnostics, Mention, Record, RelationRecord
from .builder import trim_whitespace
from .labels import is_negative_label

_SENTENCE = re.compile(r'\s*(\d+)\s+"(.*)"\s*')
_TAG = re.compile(r"(</?e[12]>)")
_LABEL = re.compile(r"([^()]+)(?:\(\s*(?:(e1)\s*,\s*e2|(e2)\s*,\s*e1)\s*\))?")


def matches_format(line: str) -> bool:
    return "<e1>" in line and bool(_SENTENCE.fullmatch(line))


def read_file(file: InputFile, diagnostics: Diagnostics) -> Iterator[Record | InputError]:
    rows: list[tuple[str, str]] = []
    for location, line in read_lines(file):
        if line.lstrip().startswith("Comment"):
            continue
        if len(rows) == 2 or (rows and (_TAG.search(line) or _SENTENCE.fullmatch(line))):
            yield catch_error(_parse_example, rows, diagnostics)
            rows = []
        rows.append((location, line))
    if rows:
        yield catch_error(_parse_example, rows, diagnostics)


def _parse_example(rows: list[tuple[str, str]], diagnostics: Diagnostics) -> Record:
    """Return the record of a sentence's line and its label's line, each with its location."""
    location, line = rows[0]
    if not (sentence := _SENTENCE.fullmatch(line)):
        raise InputError(f"{location}: expected a sentence. Write a number, a tab and the sentence in quotes.")
    if len(rows) == 1:
        raise InputError(f"{location}: no label follows the sentence. Use a file with labels, like TEST_FILE_FULL.TXT.")
    text, spans = _parse_tags(sentence[2], location)
    relations = _parse_label(rows[1][1].strip(), rows[1][0], diagnostics)
    return Record(text, spans, relations, sentence[1], complete=False, sentences=[0], location=location)


def _parse_tags(tagged: str, location: str) -> tuple[str, list[Mention]]:
    """Return the sentence `tagged` without its tags, and the spans of e1 and e2."""
    parts = _TAG.split(tagged, maxsplit=5)
    tags = parts[1::2]
    if [[tag for tag in tags if n in tag] for n in "12"] != [["<e1>", "</e1>"], ["<e2>", "</e2>"]]:
        raise InputError(f"{location}: the tags are unbalanced. Mark one <e1>...</e1> and one <e2>...</e2>.")
    text, offsets = parts[0].lstrip(), {}
    for tag, segment in zip(tags, parts[2::2], strict=True):
        offsets[tag] = len(text)
        # KBP37 has a space on both sides of a tag.
        text += segment.lstrip() if not text or text[-1].isspace() else segment
    spans = [Mention(*trim_whitespace(text, offsets[f"<e{n}>"], offsets[f"</e{n}>"])) for n in "12"]
    if any(span.start == span.end for span in spans):
        raise InputError(f"{location}: a pair of tags is empty. Put the argument's text between them.")
    return text.rstrip(), spans


def _parse_label(label: str, location: str, diagnostics: Diagnostics) -> list[RelationRecord]:
    """Return the relation that `label` states and, if it has a direction, the reversed pair as a negative."""
    if not (match := _LABEL.fullmatch(label)):
        raise InputError(
            f"{location}: cannot read the label. Write it as Cause-Effect(e1,e2), with (e2,e1), or as Other."
        )
    name, forward, backward = match[1].strip(), match[2], match[3]
    if backward:
        return [RelationRecord(1, 0, name), RelationRecord(0, 1, None)]
    if forward or is_negative_label(name):
        return [RelationRecord(0, 1, name), RelationRecord(1, 0, None)]
    diagnostics["relations without a direction, read from e1 to e2"] += 1
    return [RelationRecord(0, 1, name)]
