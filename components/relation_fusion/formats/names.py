"""Locating entities by name, for the formats that provide no offsets."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from ..schema.record import Diagnostics
from .offsets import Range, is_inside_word


def find_occurrences(name: str, text: str) -> list[Range]:
    """Return the matches of `name` in `text` that split no word. Those with the same case and spacing are preferred."""
    if not name.strip():
        return []
    if exact := _filter_whole_words(_find_exact(name, text), text):
        return exact
    forms = dict.fromkeys([name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)])
    pattern = "|".join(r"\s+".join(map(re.escape, form.split())) for form in forms)
    return _filter_whole_words([match.span() for match in re.finditer(pattern, text, re.IGNORECASE)], text)


def _filter_whole_words(spans: list[Range], text: str) -> list[Range]:
    return [span for span in spans if not any(is_inside_word(text, offset) for offset in span)]


def _find_exact(name: str, text: str) -> list[Range]:
    # Compiling a regular expression for every name would dominate the time to read a large file.
    ranges, end = [], 0
    while (start := text.find(name, end)) >= 0:
        end = start + len(name)
        ranges.append((start, end))
    return ranges


def select_pair(heads: list[Range], tails: list[Range], diagnostics: Diagnostics) -> tuple[Range, Range]:
    if len(heads) > 1 or len(tails) > 1:
        diagnostics["rows in which a name occurs more than once, read as the nearest pair"] += 1
    return find_nearest_pair(heads, tails)


def find_nearest_pair(heads: list[Range], tails: list[Range]) -> tuple[Range, Range]:
    """Return the nearest of `heads` and `tails` that do not overlap, or the first of each if all pairs overlap."""
    by_start, by_end = sorted(tails), sorted(tails, key=lambda tail: tail[1])

    def find_neighbors() -> Iterator[tuple[int, Range, Range]]:
        for head in heads:
            if (after := bisect_left(by_start, head[1], key=lambda tail: tail[0])) < len(tails):
                yield by_start[after][0] - head[1], head, by_start[after]
            if before := bisect_right(by_end, head[0], key=lambda tail: tail[1]):
                yield head[0] - by_end[before - 1][1], head, by_end[before - 1]

    return min(find_neighbors(), default=(0, heads[0], tails[0]))[1:]
