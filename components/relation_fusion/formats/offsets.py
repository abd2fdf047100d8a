"""Detection of the unit that a file's offsets count. Tools differ, and a wrong unit silently shifts every span."""

import re
import reprlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

import regex

from ..schema.errors import InputError
from ..schema.record import Diagnostics

Range = tuple[int, int]

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
# Thai, Lao, Tibetan, Myanmar, Khmer, Chinese, Japanese and Korean: a name may end at any character.
_UNSPACED_SCRIPTS = "\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7ff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
# Unlike that of `re`, the `\w` of `regex` includes combining marks. Those that follow an emoji are excluded.
_WORD_CHARACTER = f"[^\\W_\u200d\u20e3\ufe00-\ufe0f{_UNSPACED_SCRIPTS}]"
_TOKEN = regex.compile(rf"{_WORD_CHARACTER}+|\S")
_INSIDE_WORD = regex.compile(f"(?<={_WORD_CHARACTER})(?={_WORD_CHARACTER})")
_MAX_LISTED_OCCURRENCES = 3


class RawSpan(NamedTuple):
    """A span as its file states it. `quote` is the text that the offsets should cover."""

    start: int
    end: int
    quote: str | None = None
    location: str = ""


def is_inside_word(text: str, offset: int) -> bool:
    """Return whether `offset` splits a word of `text`, in a script that separates its words."""
    return 0 < offset < len(text) and bool(_INSIDE_WORD.match(text, offset))


def resolve_offsets(
    text: str, spans: Sequence[RawSpan], location: str, diagnostics: Diagnostics, *, has_bom: bool = False
) -> list[Range]:
    """Return the character ranges of `spans` in `text`. Another unit is converted only if every quote then matches.

    has_bom: the text's file started with a byte-order mark, which some tools count
    """
    original = [(span.start, span.end) for span in spans]
    if all(span.quote is None for span in spans):
        _reject_token_indices(text, original, location)
    if (mismatch := _find_mismatch(text, spans, original)) is None:
        return original
    for unit, ranges in _convert_units(text, original, has_bom):
        if _find_mismatch(text, spans, ranges) is None:
            diagnostics[f"records whose offsets count {unit}, converted to characters"] += 1
            return ranges
    raise InputError(f"{mismatch.location or location}: {_describe_mismatch(text, mismatch)}")


def _describe_mismatch(text: str, span: RawSpan) -> str:
    start, end, quote = span.start, span.end, (span.quote or "").strip()
    matches = islice(re.finditer(re.escape(quote), text), _MAX_LISTED_OCCURRENCES if quote else 0)
    occurrences = ", ".join(f"{match.start()}-{match.end()}" for match in matches)
    actual = f"covers {reprlib.repr(text[start:end])}" if end <= len(text) else f"exceeds the {len(text)} characters"
    is_token_range = quote and _remove_spaces(quote) in (
        "".join(_TOKEN.findall(text)[start:stop]) for stop in (end, end + 1)
    )
    return (
        f"span {start}-{end} {actual}, but its text is {reprlib.repr(quote)}, which "
        f"{f'occurs at {occurrences}' if occurrences else 'does not occur'}. "
        f"{'Offsets count characters, not tokens.' if is_token_range else 'Correct the offsets or the text.'}"
    )


def _find_mismatch(text: str, spans: Sequence[RawSpan], ranges: list[Range]) -> RawSpan | None:
    """Return the first of `spans` whose quote differs from its range of `text`."""
    for span, (start, end) in zip(spans, ranges, strict=True):
        if span.quote is not None and (
            end > len(text) or _remove_spaces(text[start:end]) != _remove_spaces(span.quote)
        ):
            return span
    return None


def _remove_spaces(text: str) -> str:
    # Tools trim their quotes, and write line breaks as spaces or as escapes.
    return "".join(text.replace("\\n", "").split())


def _convert_units(text: str, ranges: list[Range], has_bom: bool) -> Iterator[tuple[str, list[Range]]]:
    """Yield each other unit that `ranges` could count, with their conversion to characters."""
    for unit, widths in _compute_unit_widths(text):
        if (converted := convert_ranges(ranges, widths)) is not None:
            yield unit, converted
    if has_bom:
        yield "the byte-order mark", [(max(start - 1, 0), end - 1) for start, end in ranges]


def convert_ranges(ranges: list[Range], widths: list[int]) -> list[Range] | None:
    """Return `ranges` in characters, given the width of each, or None if an offset is not between two characters."""
    offsets = [0, *accumulate(widths)]
    if not set(offsets).issuperset(offset for span in ranges for offset in span):
        return None
    # A character of width 0 belongs to the one before it.
    return [(bisect_right(offsets, start) - 1, bisect_right(offsets, end) - 1) for start, end in ranges]


def compute_utf16_widths(text: str) -> list[int]:
    return [1 + (character > "\uffff") for character in text]


def _compute_unit_widths(text: str) -> Iterator[tuple[str, list[int]]]:
    """Yield the name of each other unit, and the width in that unit of every character of `text`."""
    base_units = [("", [1] * len(text))]
    if _ASTRAL.search(text):
        utf16_widths = compute_utf16_widths(text)
        base_units.append(("UTF-16 units and ", utf16_widths))
        yield "UTF-16 units", utf16_widths
    # Copying a file between systems changes its line endings, but not the offsets that were saved with it.
    for name, widths in base_units:
        if "\r\n" in text:
            yield f"{name}CRLF as one", [w - text.endswith("\r\n", 0, i + 1) for i, w in enumerate(widths)]
        elif "\n" in text:
            yield f"{name}a line ending as two", [w + (text[i] == "\n") for i, w in enumerate(widths)]
    if not text.isascii():
        yield "UTF-8 bytes", [len(character.encode(errors="surrogatepass")) for character in text]


def _find_misaligned(text: str, ranges: list[Range]) -> list[set[int]]:
    """Return, for each of `ranges`, its offsets that are not at a word boundary of `text`."""
    words = [match.span() for match in _TOKEN.finditer(text)]
    starts, ends = {start for start, _ in words}, {end for _, end in words}
    return [({start} - starts) | ({end} - ends) for start, end in ranges]


def _reject_token_indices(text: str, ranges: list[Range], location: str) -> None:
    if not 0 < max((end for _, end in ranges), default=0) <= len(_TOKEN.findall(text)):
        return
    misaligned_offsets = _find_misaligned(text, ranges)
    misaligned_ranges = [span for span, offsets in zip(ranges, misaligned_offsets, strict=True) if offsets]
    # One offset inside a word is valid, as in "Na|Cl". Token indices misalign most spans, at several offsets.
    if len(set().union(*misaligned_offsets)) > 1 and 2 * len(misaligned_ranges) >= len(ranges):
        start, end = misaligned_ranges[0]
        raise InputError(
            f"{location}: span {start}-{end} covers {reprlib.repr(text[start:end])}, and offsets look like token "
            "indices. Offsets count characters, not tokens. To annotate parts of words, give each span its 'text'."
        )
