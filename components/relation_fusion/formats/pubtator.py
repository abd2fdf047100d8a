"""PubTator: a document's title and abstract, then its mentions, then the relations between their concepts."""

import re
from collections.abc import Iterator
from itertools import groupby

from ..io.files import InputFile
from ..io.invalid_records import catch_error
from ..io.text import read_lines
from ..schema.errors import InputError
from ..schema.record import Diagnostics, Record
from .builder import RecordBuilder
from .facts import add_concept_facts, parse_concept_id
from .offsets import RawSpan

_ID = re.compile(r"[^\t|]*")
_PASSAGE = re.compile(r"[^\t|]+\|([ta])\|(.*)")
_MENTION = re.compile(r"[^\t|]+\t(\d{1,12})\t(\d{1,12})\t([^\t]*)\t([^\t]*)(?:\t([^\t]*).*)?")
_FACT = re.compile(r"[^\t|]+\t([^\t\d][^\t]*)\t([^\t]+)\t([^\t]+)(?:\t.*)?")


def matches_format(line: str) -> bool:
    return bool((match := _PASSAGE.fullmatch(line)) and match[1] == "t")


def read_file(file: InputFile, diagnostics: Diagnostics) -> Iterator[Record | InputError]:
    for id, lines in groupby(read_lines(file), key=lambda line: _ID.findall(line[1])[0].lstrip("\ufeff")):
        yield catch_error(_parse_document, id, list(lines), diagnostics)


def _parse_document(id: str, lines: list[tuple[str, str]], diagnostics: Diagnostics) -> Record:
    passages, mentions, facts = {}, [], []
    for location, line in lines:
        if (match := _PASSAGE.fullmatch(line)) and match[1] not in passages:
            passages[match[1]] = match[2]
        elif passages and (match := _MENTION.fullmatch(line)):
            mentions.append((RawSpan(int(match[1]), int(match[2]), match[3] or None, location), match[4], match[5]))
        elif passages and (match := _FACT.fullmatch(line)):
            facts.append((match[2].strip(), match[1], match[3].strip()))
        else:
            raise InputError(
                f"{location}: not a PubTator line of the document {id[:40]!r}. Write one 'ID|t|title' and one "
                "'ID|a|abstract', then 'ID start end text type concept' and 'ID label concept concept' with tabs."
            )
    # Offsets count one character between the title and the abstract.
    builder = RecordBuilder(" ".join(passages.values()), lines[0][0], diagnostics)
    for span, label, concept_id in mentions:
        builder.add_span(object(), span, label, parse_concept_id(concept_id or ""))
    record = builder.build_record(id)
    add_concept_facts(record, facts, diagnostics)
    return record
