"""Lin et al.'s format, as in NYT10 and GIDS. Each line has two ids, two names, a label and a sentence."""

from collections.abc import Iterator

from ..io.files import InputFile
from ..io.invalid_records import map_valid
from ..io.text import read_lines
from ..schema.errors import InputError
from ..schema.record import Diagnostics, Mention, Record, RelationRecord
from .names import find_occurrences, select_pair
from .offsets import Range
from .tokens import unescape_treebank

_END_MARKER = "###END###"


def matches_format(line: str) -> bool:
    cells = _split_cells(line)
    if len(cells) < 6:
        return False
    return line.rstrip().endswith(_END_MARKER) or ("\t" in line and all(n and n in cells[5] for n in cells[2:4]))


def read_file(file: InputFile, diagnostics: Diagnostics) -> Iterator[Record | InputError]:
    return map_valid(lambda row: _parse_line(*row, diagnostics), read_lines(file))


def _parse_line(location: str, line: str, diagnostics: Diagnostics) -> Record | None:
    cells = _split_cells(line)
    if len(cells) < 6 or not all(cells):
        raise InputError(
            f"{location}: a column is missing or empty. Give the head's id, the tail's id, the head's name, "
            "the tail's name, the label and the sentence, separated by tabs."
        )
    head_id, tail_id, head, tail, label, sentence = cells
    text, heads, tails = _locate_names(
        _normalize_text(sentence.partition(_END_MARKER)[0]), _normalize_text(head), _normalize_text(tail)
    )
    if not (heads and tails):
        # Distant labelling is noisy, and the user cannot fix a published corpus.
        diagnostics["rows whose sentence lacks one of the two names, skipped"] += 1
        return None
    head_range, tail_range = select_pair(heads, tails, diagnostics)
    spans = [Mention(*head_range, kb_id=head_id), Mention(*tail_range, kb_id=tail_id)]
    return Record(text, spans, [RelationRecord(0, 1, label)], None, False, [0], location=location)


def _split_cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("\t" if line.count("\t") >= 5 else None, 5)]


def _normalize_text(text: str) -> str:
    return unescape_treebank(" ".join(text.split()))


def _locate_names(sentence: str, *names: str) -> tuple[str, list[Range], list[Range]]:
    """Return `sentence` with spaces for the underscores inside `names`, and the ranges of each of the two names."""
    spaced = sentence.replace("_", " ")
    characters = list(sentence)
    ranges = []
    for name in names:
        spans = find_occurrences(name.replace("_", " ").strip(), spaced)
        for start, end in spans:
            characters[start:end] = spaced[start:end]
        # Prefer the separate token "york" to the end of "new_york".
        tokens = [(s, e) for s, e in spans if "_" not in (sentence[s - 1 : s], sentence[e : e + 1])]
        ranges.append(tokens or spans)
    return "".join(characters), ranges[0], ranges[1]
