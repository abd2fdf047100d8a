"""Parsing of a WebAnno TSV 3 file into its layers, its token rows and the reconstructed text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from ..io.files import InputFile
from ..io.text import read_lines, require_record_length
from ..schema.errors import InputError
from ..schema.record import Diagnostics
from .offsets import RawSpan, resolve_offsets

_LAYER = re.compile(r"#T_(SP|CH|RL)=([^|]+)\|?(.*)")
_ROW = re.compile(r"(\d+-\d+(?:\.\d+)?)\t(\d{1,12})-(\d{1,12})\t([^\t]*)\t?(.*)")
_ESCAPE = re.compile(r"\\(->|[\\\[\]|_;*tnrf])")
_CONTROL_CHARACTERS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_MAX_GAP = 1000


class AnnotationLayer(NamedTuple):
    kind: str
    name: str
    features: list[str]
    first_column: int
    """The index of its first column among the annotation columns."""

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def base_layer(self) -> str:
        """The name of the span layer whose spans this relation layer connects."""
        return self.features[-1].removeprefix("BT_")

    def find_value_columns(self) -> dict[str, int]:
        """Return the column of each feature that has a value. A dotted type name refers to another layer."""
        columns = enumerate(self.features, self.first_column)
        return {name: column for column, name in columns if re.fullmatch(r"(?!ROLE_|BT_)[^.]+", name)}

    def find_slot_columns(self) -> dict[int, str]:
        """Return the column of the roles of each slot feature, with the layer of its targets."""
        columns = enumerate(pairwise(self.features), self.first_column)
        return {column: target_layer for column, (name, target_layer) in columns if name.startswith("ROLE_")}


class TokenRow(NamedTuple):
    location: str
    address: str
    start: int
    end: int
    cells: list[str]


@dataclass
class WebAnnoDocument:
    text: str = ""
    sentences: list[int] = field(default_factory=list)
    layers: list[AnnotationLayer] = field(default_factory=list)
    rows: list[TokenRow] = field(default_factory=list)


def unescape_value(value: str) -> str:
    return _ESCAPE.sub(lambda match: _CONTROL_CHARACTERS.get(match[1], match[1]), value)


def read_document(file: InputFile) -> WebAnnoDocument:
    """Return the document in `file`, with its UTF-16 offsets converted to characters of the reconstructed text."""
    document = WebAnnoDocument()
    segments, length, previous_end = [], 0, 0
    for text, rows in _read_sentences(file, document.layers):
        base_offset = int(rows[0][1][2])
        spans = [
            RawSpan(int(m[2]) - base_offset, int(m[3]) - base_offset, _parse_token(m), location) for location, m in rows
        ]
        ranges = resolve_offsets(text, spans, file.name, Diagnostics())
        # The format records only the length of the text between two sentences.
        gap = min(base_offset - previous_end, _MAX_GAP) if base_offset >= previous_end else 1
        start = length + gap
        segments.append(" " * gap + text)
        length, previous_end = start + len(text), base_offset + spans[-1].end + len(text) - ranges[-1][1]
        require_record_length(length, file.name)
        document.sentences.append(start)
        for (location, match), (begin, end) in zip(rows, ranges, strict=True):
            cells = _split_cells(match[5], document.layers, location)
            document.rows.append(TokenRow(location, match[1], start + begin, start + end, cells))
    document.text = "".join(segments)
    return document


def _parse_token(row: re.Match[str]) -> str:
    """Return the token of `row`. WebAnno escapes it, which makes it longer than its range; INCEpTION does not."""
    return unescape_value(row[4]) if len(row[4]) > int(row[3]) - int(row[2]) else row[4]


def _count_columns(layers: list[AnnotationLayer]) -> int:
    return layers[-1].first_column + len(layers[-1].features) if layers else 0


def _split_cells(columns: str, layers: list[AnnotationLayer], location: str) -> list[str]:
    cells = columns.rstrip().split("\t")
    if layers and len(cells) != _count_columns(layers):
        raise InputError(
            f"{location}: the row has {len(cells)} annotation columns, but the header has {_count_columns(layers)}. "
            "Export the file again as WebAnno TSV 3."
        )
    return cells


def _read_sentences(
    file: InputFile, layers: list[AnnotationLayer]
) -> Iterator[tuple[str, list[tuple[str, re.Match[str]]]]]:
    """Yield the text and the rows of each sentence in `file`, and append the header's layers to `layers`."""
    texts: list[str] = []
    rows: list[tuple[str, re.Match[str]]] = []
    for location, line in read_lines(file):
        if line.startswith("#Text="):
            if rows:
                yield "\n".join(texts), rows
                texts, rows = [], []
            texts.append(unescape_value(line.removeprefix("#Text=")))
        elif (layer := _LAYER.fullmatch(line.rstrip())) and not texts:
            layers.append(AnnotationLayer(layer[1], layer[2], layer[3].split("|"), _count_columns(layers)))
        elif (row := _ROW.fullmatch(line)) and texts:
            rows.append((location, row))
        elif layer or not line.startswith("#"):
            raise InputError(
                f"{location}: expected '#Text=' or a token's row after one. "
                "Export the file again as WebAnno TSV 3, one document per file."
            )
    if rows:
        yield "\n".join(texts), rows
    elif texts:
        raise InputError(f"{file.name}: the last sentence has no rows. The file is truncated: export it again.")
