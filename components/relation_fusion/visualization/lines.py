"""Line breaking and horizontal positions of words, with padding for the tags of their mentions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from spacy.tokens import Span, Token

from ..candidates.sentences import get_sentence_boundaries
from .text_metrics import detect_rtl, estimate_width, truncate_text

WORD_FONT_SIZE = 16
SPACE_WIDTH = estimate_width(" ", WORD_FONT_SIZE)
PADDING = 4


class TaggedRange(NamedTuple):
    """The token offsets and entity type of a mention."""

    start: int
    end: int
    type: str


@dataclass
class WordBox:
    token: Token
    text: str
    mentions: tuple[TaggedRange, ...] = ()
    padding_before: float = 0
    padding_after: float = 0

    @property
    def space_width(self) -> float:
        next_token = self.token.doc[self.token.i + 1 : self.token.i + 2]
        return SPACE_WIDTH if self.token.whitespace_ or next_token.text.isspace() else 0

    @property
    def width(self) -> float:
        return self.padding_before + estimate_width(self.text, WORD_FONT_SIZE) + self.padding_after + self.space_width


class TextRun(NamedTuple):
    """Adjacent words with the same mentions and direction. `left` and `right` include their padding."""

    text: str
    mentions: tuple[TaggedRange, ...]
    is_rtl: bool
    left: float
    right: float
    center: float


@dataclass
class TextLine:
    is_rtl: bool
    words: list[WordBox] = field(default_factory=list)
    width: float = 0

    def iter_runs(self, page_width: float) -> Iterator[TextRun]:
        """Yield the runs in reading order. A right-to-left line starts at x = `page_width`."""
        offset = 0.0  # From the start of the line.
        for is_rtl, items in groupby(self._iter_directions(), key=lambda item: item[0]):
            segment = [word for _, word in items]
            segment_start, segment_end = offset, offset + _sum_widths(segment) - segment[-1].space_width
            for mentions, group in groupby(segment, key=lambda word: word.mentions):
                words = list(group)
                end = offset + _sum_widths(words) - words[-1].space_width
                positions = [offset, end, (offset + words[0].padding_before + end - words[-1].padding_after) / 2]
                if is_rtl != self.is_rtl:
                    positions = [segment_start + segment_end - position for position in positions]
                *edges, center = [page_width - position if self.is_rtl else position for position in positions]
                text = "".join(word.text + " " * bool(word.space_width) for word in words).rstrip(" ")
                yield TextRun(text, mentions, is_rtl, min(edges), max(edges), center)
                offset += _sum_widths(words)

    def _iter_directions(self) -> Iterator[tuple[bool, WordBox]]:
        """Yield (is_rtl, word). A word without letters takes its neighbors' common direction, or else the line's."""
        directions = [detect_rtl(word.text) for word in self.words]
        previous = self.is_rtl
        for index, (is_rtl, word) in enumerate(zip(directions, self.words, strict=True)):
            if is_rtl is None:
                following = next((direction for direction in directions[index:] if direction is not None), self.is_rtl)
                is_rtl = previous if previous == following or word.text.isdigit() else self.is_rtl
            yield is_rtl, word
            previous = is_rtl


def break_lines(span: Span, min_widths: Mapping[TaggedRange, float], page_width: float) -> list[TextLine]:
    """Return the words of `span` in lines of at most `page_width`, with each mention padded to its `min_widths`.

    A sentence that does not fit in the rest of a line starts a new line, so that few arcs are split.
    """
    words = _make_word_boxes(span, min_widths, page_width)
    lines: list[TextLine] = []
    for start, end in pairwise(get_sentence_boundaries(span.doc).tolist() if words else ()):
        if not (sentence := [words[index] for index in range(start, end) if index in words]):
            continue
        is_rtl = bool(detect_rtl("".join(word.text for word in sentence)))
        if (
            not lines
            or lines[-1].is_rtl != is_rtl
            or lines[-1].width + _sum_widths(sentence) > page_width
            or "\n" in span.doc[lines[-1].words[-1].token.i : sentence[0].token.i].text
        ):
            lines.append(TextLine(is_rtl))
        for chunk in _split_chunks(sentence, page_width):
            if lines[-1].words and lines[-1].width + _sum_widths(chunk) > page_width:
                lines.append(TextLine(is_rtl))
            lines[-1].words += chunk
            lines[-1].width += _sum_widths(chunk)
    return lines


def _make_word_boxes(span: Span, min_widths: Mapping[TaggedRange, float], page_width: float) -> dict[int, WordBox]:
    tokens = (token for token in span if not token.is_space)
    words = {token.i: WordBox(token, truncate_text(token.text, WORD_FONT_SIZE, page_width * 0.8)) for token in tokens}
    for mention in sorted(min_widths, key=lambda mention: mention.end - mention.start):
        if span.doc[mention.start : mention.end].text.isspace():
            words.setdefault(mention.start, WordBox(span.doc[mention.start], "␣"))
        mention_words = [words[index] for index in range(mention.start, mention.end) if index in words]
        padding = max(PADDING, (min_widths[mention] - _sum_widths(mention_words) + mention_words[-1].space_width) / 2)
        mention_words[0].padding_before += padding
        mention_words[-1].padding_after += padding
        for word in mention_words:
            word.mentions += (mention,)
    return words


def _split_chunks(sentence: Sequence[WordBox], page_width: float) -> Iterator[Sequence[WordBox]]:
    """Yield the unbreakable chunks of `sentence`: a mention, or a word with its punctuation, up to `page_width`."""
    break_indices = [
        index
        for index, (first, second) in enumerate(pairwise(sentence), 1)
        if set(first.mentions).isdisjoint(second.mentions)
        and (first.space_width or not (first.token.is_left_punct or second.token.is_punct or second.text[0] in "'’"))
    ]
    for start, end in pairwise([0, *break_indices, len(sentence)]):
        chunk = sentence[start:end]
        yield from [chunk] if _sum_widths(chunk) <= page_width else ([word] for word in chunk)


def _sum_widths(words: Sequence[WordBox]) -> float:
    return sum(word.width for word in words)
