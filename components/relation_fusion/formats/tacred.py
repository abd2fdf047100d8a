"""TACRED's JSON, whose ends are inclusive in the original and exclusive on Hugging Face, and its patches."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..io.fields import Fields
from ..io.files import InputFile
from ..io.invalid_records import map_valid
from ..io.json_stream import read_objects, read_objects_or_errors
from ..schema.errors import InputError
from ..schema.record import UNTYPED, Diagnostics, Mention, Record, RelationRecord
from .offsets import Range
from .tokens import TokenizedText

_ROLES = ("subj", "obj")


def matches_format(item: Fields) -> bool:
    return "subj_start" in item and "obj_start" in item


def read_file(
    file: InputFile, diagnostics: Diagnostics, inclusive: bool | None = None
) -> Iterator[Record | InputError]:
    inclusive = _has_inclusive_ends(file) if inclusive is None else inclusive
    if not inclusive:
        diagnostics["files read with exclusive ends, as in Hugging Face's TACRED"] += 1
    return map_valid(lambda item: _parse_record(item, inclusive), read_objects_or_errors(file))


def _get_tokens(item: Fields) -> list[str]:
    return item.get_required_list("tokens" if "tokens" in item else "token", str)


def _get_ranges(item: Fields) -> list[Range]:
    return [item.get_range(f"{role}_start", f"{role}_end") for role in _ROLES]


def _has_inclusive_ends(file: InputFile) -> bool:
    """Return the kind of end that the records of `file` prove. Raise `InputError` if they allow both."""
    items = map_valid(_find_possible_ends, read_objects_or_errors(file))
    counts = Counter(item for item in items if not isinstance(item, InputError))
    if counts[True, False] == counts[False, True] and counts[True, True] > counts[True, False]:
        raise InputError(
            f"{file.name}: cannot tell whether subj_end and obj_end are inclusive, as in the original TACRED, or "
            "exclusive, as on Hugging Face. Give --format tacred:inclusive or --format tacred:exclusive."
        )
    return counts[True, False] >= counts[False, True]


def _find_possible_ends(item: Fields) -> tuple[bool, bool]:
    """Return whether inclusive and whether exclusive ends fit `item`. Spans may nest, but not share one end token."""
    (first_start, first_end), (second_start, second_end) = sorted(_get_ranges(item))
    last_end, token_count = max(first_end, second_end), len(_get_tokens(item))
    is_empty = first_start == first_end or second_start == second_end
    return last_end < token_count and (is_empty or first_end != second_start), last_end <= token_count and not is_empty


def _parse_record(item: Fields, inclusive: bool) -> Record:
    tokens = TokenizedText([_get_tokens(item)], item.location)
    spans = [
        Mention(*tokens.get_character_range(*span, inclusive=inclusive), item.get(f"{role}_type", str) or UNTYPED)
        for role, span in zip(_ROLES, _get_ranges(item), strict=True)
    ]
    relation = RelationRecord(0, 1, item.get_required("relation", str))
    return Record(tokens.text, spans, [relation], item.get_id("id"), False, [0], location=item.location)


def apply_patch(records: Iterable[Record], patch: Path, diagnostics: Diagnostics) -> Iterator[Record]:
    """Yield `records` with the labels of `patch`. Re-TACRED lists every instance that it keeps, and drops the rest."""
    labels, exhaustive = _read_patch(patch)
    unused_ids, kept_count = set(labels), 0
    for record in records:
        id = str(record.id)
        if exhaustive and id not in labels:
            diagnostics["instances that the Re-TACRED patch does not list, skipped"] += 1
            continue
        if id in labels and labels[id] != record.relations[0].label:
            diagnostics["relations relabelled by the patch"] += 1
            record.relations = [RelationRecord(0, 1, labels[id])]
        unused_ids.discard(id)
        kept_count += 1
        yield record
    if exhaustive and not kept_count:
        raise InputError(f"{patch.name}: the patch lists none of the instances. Use the patch for this split.")
    if unused_ids:
        diagnostics["entries of the patch for instances that are not in the input"] += len(unused_ids)


def _read_patch(patch: Path) -> tuple[dict[str, str], bool]:
    """Return the labels of `patch` by id, and whether it lists every instance."""
    labels, exhaustive = {}, False
    for item in read_objects(patch):
        if "id" in item and "relation" in item:
            labels[str(item.get_id("id"))] = item.get_required("relation", str)
        elif all(isinstance(label, str) for label in item.data.values()):
            labels.update(item.data)
            exhaustive = True
        else:
            labels = {}
            break
    if not labels:
        raise InputError(
            f"{patch.name}: this is not a patch. Give TACRED Revisited's list of objects with 'id' and "
            "'relation', or Re-TACRED's object of labels by id."
        )
    return labels, exhaustive
