"""HTML and Markdown as text. Markup is replaced by invisible padding of the same length, so offsets index the input.

`VisibleText` removes the padding before a pipeline reads the text.
"""

import html
import re
from bisect import bisect_right
from html.parser import HTMLParser
from itertools import accumulate, pairwise

_PADDING = "\u2060"
_CONTINUATION = "\u2064"
"""The padding after the character of an entity such as "&eacute;". It belongs to that character's range."""

_BLOCK_TAGS = """address article aside blockquote body caption center dd details div dl dt fieldset figcaption figure
    footer form h1 h2 h3 h4 h5 h6 head header hr html li main nav ol option p pre section summary table tbody td tfoot
    th thead title tr ul button""".split()  # noqa: SIM905
_INLINE_TAGS = "a abbr b br cite code em font i img link mark meta small span strong sub sup time u wbr".split()  # noqa: SIM905
_HIDDEN_TAGS = ["script", "style", "template", "noscript", "svg"]
_TAGS = {*_BLOCK_TAGS, *_INLINE_TAGS, *_HIDDEN_TAGS}
_HTML_EVIDENCE = re.compile(rf"(?i)</({'|'.join(sorted(_TAGS))})>|<(br|p) ?/?>|&(amp|nbsp|quot|#\d+|#x[\da-f]+);")
_ENTITY = re.compile(r"&(#\d{1,7}|#[xX][\da-fA-F]{1,6}|\w{1,31});")
_GAP = re.compile(f"[ \t\r\n{_PADDING}]{{2,}}")
_PADDING_RUN = re.compile(f"[{_PADDING}{_CONTINUATION}]+")
_CONTINUATION_RUN = re.compile(f"{_CONTINUATION}*")

# In each pattern, the group `text` is kept. The repetitions are bounded or possessive, to keep the time linear.
_LINK_TARGET = r"(?:\((?:[^()\n]|\([^()\n]*+\)){0,2000}+\)|\[[^\[\]\n]*+\])"
_MARKDOWN_BLOCKS = [
    re.compile(r"(?s)\A---\r?\n.*?\n---(?=\s|\Z)"),  # Front matter
    re.compile(r"(?ms)^ *+(`{3,}+|~{3,}+)[^`\n]*+$.*?(?:^ *+\1|\Z)"),  # Fenced code
    re.compile(r"(?m)^ *+\[[^\]^\n]++\]: .*"),  # Link definitions
    re.compile(r"(?m)(?:\r?\n|\A)(?:[-=*_|: ]{3,}+(?=\r?$)|[ >]*+(?:#{1,6}|[-*+]|\d{1,3}[.)]) (?:\[[ x]\] )?)"),
]
_MARKDOWN_INLINES = [
    re.compile(rf"(?m)^[ >]*>|(?<= )#++(?=\r?$)|!\[[^\[\]]*+\]{_LINK_TARGET}|\[\^\w++\]:?(?P<text>)"),
    re.compile(rf"\[(?P<text>[^\[\]]*+)\]{_LINK_TARGET}"),
    re.compile(r"(?<![\\`])(`{1,3}+)(?P<text>[^`\n]++)\1"),
    *(
        re.compile(rf"(?<![\\\w])({delimiter})(?=\S)(?P<text>(?:(?!\s\1|\n\s)[\s\S]){{1,500}}?)(?<![\s\\])\1(?!\w)")
        for delimiter in (r"\*\*|__|~~", "[*_]")
    ),
    re.compile(r"\\(?P<text>[!-/:-@\[-`{-~])"),
]


def pad_markup(text: str, suffix: str) -> str:
    """Return `text`, from a file ending in `suffix`, with padding for its markup. Any text may contain HTML."""
    is_html = suffix in (".html", ".htm")
    if suffix == ".md":
        text = _pad_markdown(text)
    elif not (is_html or _HTML_EVIDENCE.search(text)):
        return text
    return _GAP.sub(_collapse_gap, _ENTITY.sub(_decode_entity, _TagPadder(text, is_html=is_html).pad_tags()))


def _make_break(length: int) -> str:
    return "\n\n".ljust(length)[:length]


def _pad_markdown(text: str) -> str:
    def keep_text(match: re.Match[str]) -> str:
        before = max(match.start("text") - match.start(), 0)
        return (_PADDING * before + (match["text"] or "")).ljust(len(match[0]), _PADDING)

    for pattern in _MARKDOWN_BLOCKS:
        text = pattern.sub(lambda match: _make_break(len(match[0])), text)
    for pattern in _MARKDOWN_INLINES:
        text = pattern.sub(keep_text, text)
    return text


def _decode_entity(match: re.Match[str]) -> str:
    if (decoded := html.unescape(match[0])) == match[0] or len(decoded) > 2:  # It is not an entity, as in "R&D;".
        return match[0]
    if decoded in ("\xa0", "\xad"):  # A no-break space, or a soft hyphen.
        return (" " * (decoded == "\xa0")).ljust(len(match[0]), _PADDING)
    return decoded.ljust(len(match[0]), _CONTINUATION)


def _collapse_gap(match: re.Match[str]) -> str:
    """Return the run of whitespace and padding `match` as one paragraph break, line break or space, or as none."""
    gap = match[0]
    if gap.count("\n") > 1:
        return _make_break(len(gap))
    return ("\n" if "\n" in gap else " " * bool(gap.strip(_PADDING))).ljust(len(gap), _PADDING)


class _TagPadder(HTMLParser):
    """Unless the text `is_html`, its line breaks and unknown tags, such as <mira@example.org>, are kept."""

    def __init__(self, text: str, *, is_html: bool) -> None:
        super().__init__()
        self.text, self.is_html = text, is_html
        self.line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self.events: list[tuple[int, str | None]] = [(0, None)]
        """The offset of each part of the text, with its tag: None for data, and "" for a part that is not shown."""
        self.hidden_tag: str | None = None

    def pad_tags(self) -> str:
        self.feed(self.text)
        self.close()
        events = pairwise([*self.events, (len(self.text), None)])
        return "".join(self._pad_part(self.text[start:end], tag) for (start, tag), (end, _) in events)

    def _pad_part(self, part: str, tag: str | None) -> str:
        if tag is None or not (self.is_html or tag == "" or tag in _TAGS):
            return re.sub(r"[\t\r\n]", " ", part) if self.is_html else part
        return _make_break(len(part)) if tag in _BLOCK_TAGS else ("\n" * (tag == "br")).ljust(len(part), _PADDING)

    def _add_event(self, tag: str | None) -> None:
        line_number, column = self.getpos()
        self.events.append((self.line_starts[line_number - 1] + column, "" if self.hidden_tag else tag))

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._add_event(tag)
        self.hidden_tag = self.hidden_tag or (tag if tag in _HIDDEN_TAGS else None)

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        self._add_event(tag)

    def handle_endtag(self, tag: str) -> None:
        self._add_event(tag)
        self.hidden_tag = None if tag == self.hidden_tag else self.hidden_tag

    def handle_data(self, data: str) -> None:
        self._add_event(None)

    def handle_comment(self, data: str) -> None:
        self._add_event("")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]


class VisibleText:
    """The `text` of `source` without the padding of `pad_markup`, and the mapping of its offsets back to `source`."""

    def __init__(self, source: str) -> None:
        self.source, self.text = source, _PADDING_RUN.sub("", source)
        runs = [match.span() for match in _PADDING_RUN.finditer(source)]
        self._shifts = [0, *accumulate(end - start for start, end in runs)]
        self._run_offsets = [start - shift for (start, _), shift in zip(runs, self._shifts, strict=False)]

    def get_source_range(self, start: int, end: int) -> tuple[int, int]:
        """Return the range of `source` that contains the nonempty `text[start:end]`."""
        first, last = (offset + self._shifts[bisect_right(self._run_offsets, offset)] for offset in (start, end - 1))
        continuation = _CONTINUATION_RUN.match(self.source, last + 1)
        return first, continuation.end() if continuation else last + 1
