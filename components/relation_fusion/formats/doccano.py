"""doccano's JSON Lines, from projects with or without relations."""

from collections.abc import Iterator

import regex

from ..io.fields import Fields, require_tuple
from ..io.files import InputFile
from ..io.invalid_records import map_valid
from ..io.json_stream import read_objects_or_errors
from ..schema.errors import InputError
from ..schema.record import Diagnostics, Record
from .builder import RecordBuilder
from .offsets import Range, RawSpan, compute_utf16_widths, convert_ranges, is_inside_word

UNITS = {"utf16": "UTF-16 units", "graphemes": "graphemes", "characters": "characters"}
"""doccano counts the first, or the second in a project with `grapheme_mode`. Imported labels may count the last."""

_GRAPHEME = regex.compile(r"\X")


def matches_format(item: Fields) -> bool:
    rows = item.data.get("label")
    has_rows = isinstance(rows, list) and any(isinstance(row, list) for row in rows)
    return "text" in item and (item.has_item_key("entities", "start_offset") or (has_rows and "spans" not in item))


def read_file(file: InputFile, diagnostics: Diagnostics, unit: str | None = None) -> Iterator[Record | InputError]:
    """Return the records of `file`. An export does not name its unit, so the default is the first that is possible."""
    excluded_units: set[str] = set()
    for units in () if unit else map_valid(_find_excluded_units, read_objects_or_errors(file)):
        excluded_units |= set() if isinstance(units, InputError) else units
    unit = unit or next((name for name in UNITS if name not in excluded_units), None)
    return map_valid(lambda item: _parse_record(item, unit, diagnostics), read_objects_or_errors(file))


def _parse_entities(item: Fields) -> list[tuple[str | int | None, Range, str | None]]:
    if "entities" in item:
        return [
            (entity.get_id("id"), entity.get_range("start_offset", "end_offset"), entity.get("label", str))
            for entity in item.get_objects("entities")
        ]
    rows = item.get_required_list("label", list)
    entries = (require_tuple(row, (int, int, str), "an entry of 'label'", item.location) for row in rows)
    return [(None, (start, end), label) for start, end, label in entries]


def _convert_units(text: str, ranges: list[Range]) -> dict[str, list[Range] | None]:
    """Return the character ranges of `ranges` in each unit, or None where no selection in `text` has those offsets."""
    if text.isascii() and "\r\n" not in text:
        return dict.fromkeys(UNITS, ranges)
    grapheme_widths = [int(not index) for grapheme in _GRAPHEME.findall(text) for index in range(len(grapheme))]
    widths = compute_utf16_widths(text), grapheme_widths, [1] * len(text)
    return {unit: convert_ranges(ranges, unit_widths) for unit, unit_widths in zip(UNITS, widths, strict=True)}


def _find_excluded_units(item: Fields) -> set[str]:
    """Return the units in which the offsets of `item` split a character or a word, unless they do so in all."""
    text, ranges = item.get_required("text", str), [span for _, span, _ in _parse_entities(item)]
    excluded_units = {
        unit
        for unit, converted in _convert_units(text, ranges).items()
        if converted is None or any(is_inside_word(text, offset) for span in converted for offset in span)
    }
    return excluded_units if len(excluded_units) < len(UNITS) else set()


def _parse_record(item: Fields, unit: str | None, diagnostics: Diagnostics) -> Record:
    """Return `item` with offsets in `unit`. None means UTF-16 units, in a file that some records contradict."""
    builder, entities = RecordBuilder(item.get_required("text", str), item.location, diagnostics), _parse_entities(item)
    is_contradicted, unit = unit is None and "utf16" in _find_excluded_units(item), unit or "utf16"
    original = [span for _, span, _ in entities]
    if is_contradicted or (ranges := _convert_units(builder.text, original)[unit]) is None:
        raise InputError(
            f"{item.location}: counted in {UNITS[unit]}, the offsets split a word or a character, or exceed the text. "
            f"Correct them, or give --format {' or '.join(f'doccano:{name}' for name in UNITS)}."
        )
    if ranges != original:
        diagnostics[f"records whose offsets count {UNITS[unit]}, converted to characters"] += 1
    for (id, _, label), span in zip(entities, ranges, strict=True):
        builder.add_span(object() if id is None else str(id), RawSpan(*span), label)
    for relation in item.get_objects("relations"):
        head, tail = (str(relation.get_id(key) or relation.get_required(key, int)) for key in ("from_id", "to_id"))
        builder.add_relation(head, tail, relation.get("type", str))
    record = builder.build_record(item.get_id("id"))
    record.complete = "entities" in item
    return record
