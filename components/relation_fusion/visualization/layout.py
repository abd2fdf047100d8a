"""The coordinates of words, tags and arcs. Tags are stacked above the words of a line, and arcs above the tags."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, cycle
from typing import NamedTuple

from spacy.tokens import Span

from ..schema.relations import Relation
from .lines import PADDING, WORD_FONT_SIZE, TaggedRange, TextRun, break_lines
from .text_metrics import detect_rtl, estimate_width, truncate_text

MARGIN = 12
TYPE_FONT_SIZE, LABEL_FONT_SIZE = 10, 12
WORD_HEIGHT, TAG_LEVEL_HEIGHT, ARC_LEVEL_HEIGHT, LINE_GAP = 24, 16, 21, 10
ENDPOINT_WIDTH, MAX_TAG_WIDTH, MAX_NAME_WIDTH = 10, 140, 110
COLORS = ("#0b66a8", "#b34a00", "#0b7552", "#8b3fa8", "#b3234d", "#6b6200", "#0a7080", "#4f55bd")


class TextElement(NamedTuple):
    text: str
    font_size: int
    center: float
    is_rtl: bool = False

    @property
    def width(self) -> float:
        return estimate_width(self.text, self.font_size)

    @property
    def extent(self) -> tuple[float, float]:
        return self.center - self.width / 2, self.center + self.width / 2


@dataclass
class MentionTag:
    """The box around the part of a mention that is on one line. `height` is measured from the top of the words."""

    caption: TextElement
    color: str
    left: float
    right: float
    height: float = 0


@dataclass
class ArcEndpoint:
    tag: MentionTag
    is_tail: bool
    target_x: float
    x: float = 0


@dataclass
class Arc:
    """A relation within a line. A relation between lines is two stubs: arcs with one endpoint each."""

    label: TextElement
    title: str
    color: str
    endpoints: list[ArcEndpoint]
    left: float = 0
    right: float = 0
    height: float = 0


@dataclass
class LineLayout:
    words: list[TextElement]
    tags: list[MentionTag]
    arcs: list[Arc] = field(default_factory=list)
    words_y: float = 0

    def iter_extents(self) -> Iterator[tuple[float, float]]:
        yield from (text.extent for text in (*self.words, *(arc.label for arc in self.arcs)))
        yield from ((tag.left, tag.right) for tag in self.tags)
        yield from ((arc.left, arc.right) for arc in self.arcs)


class DrawingLayout(NamedTuple):
    lines: list[LineLayout]
    left: float
    width: float
    height: float


def compute_layout(span: Span, mentions: Sequence[Span], relations: Sequence[Relation], width: float) -> DrawingLayout:
    """Return the layout of `span` with its `mentions` and `relations`, at most `width` pixels wide."""
    page_width = width - 2 * MARGIN
    endpoint_counts = Counter(_get_range(end) for relation in relations for end in (relation.head, relation.tail))
    min_widths = {
        mention: max(
            estimate_width(_format_caption(mention), TYPE_FONT_SIZE) + 2 * PADDING,
            min(ENDPOINT_WIDTH * endpoint_counts[mention], MAX_TAG_WIDTH),
        )
        for mention in sorted({*map(_get_range, mentions), *endpoint_counts})
    }
    type_colors = _assign_colors(mention.type for mention in min_widths)
    lines, anchors = [], dict[TaggedRange, tuple[LineLayout, MentionTag]]()
    for text_line in break_lines(span, min_widths, page_width):
        runs = list(text_line.iter_runs(page_width))
        tags = _make_tags(runs, type_colors)
        words = [TextElement(run.text, WORD_FONT_SIZE, run.center, run.is_rtl) for run in runs]
        lines.append(LineLayout(words, list(tags.values())))
        for mention, tag in tags.items():
            anchors.setdefault(mention, (lines[-1], tag))
    label_colors = _assign_colors(str(relation.label) for relation in relations)
    for relation in relations:
        _add_arcs(relation, anchors, label_colors[str(relation.label)], page_width)
    y = float(MARGIN - LINE_GAP)
    for line in lines:
        _position_endpoints(line.arcs)
        line.words_y = y + LINE_GAP + _position_arcs(line, page_width)
        y = line.words_y + WORD_HEIGHT
    edges = [edge for line in lines for extent in line.iter_extents() for edge in extent]
    left, right = min(edges, default=0), max(edges, default=0)
    return DrawingLayout(lines, left - MARGIN, right - left + 2 * MARGIN, y + MARGIN)


def _get_range(span: Span) -> TaggedRange:
    return TaggedRange(span.start, span.end, span.label_)


def _format_caption(mention: TaggedRange) -> str:
    return truncate_text(mention.type, TYPE_FONT_SIZE, MAX_TAG_WIDTH)


def _format_name(span: Span) -> str:
    # Left-to-right marks keep a right-to-left name from swapping the two sides of the arrow.
    text = truncate_text(span.text, LABEL_FONT_SIZE, MAX_NAME_WIDTH)
    return f"\u200e{text}\u200e" if detect_rtl(text) else text


def _assign_colors(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(names), cycle(COLORS)))


def _make_tags(runs: Sequence[TextRun], colors: dict[str, str]) -> dict[TaggedRange, MentionTag]:
    edges_by_mention: dict[TaggedRange, list[float]] = defaultdict(list)
    for run in runs:
        for mention in run.mentions:
            edges_by_mention[mention] += [run.left, run.right]
    tags = {}
    for mention, edges in edges_by_mention.items():
        caption = TextElement(_format_caption(mention), TYPE_FONT_SIZE, (min(edges) + max(edges)) / 2)
        tags[mention] = MentionTag(caption, colors[mention.type], min(edges) + 1, max(edges) - 1)
    for tag, level in zip(tags.values(), _assign_levels([(tag.left, tag.right) for tag in tags.values()]), strict=True):
        tag.height = (level + 1) * TAG_LEVEL_HEIGHT
    return tags


def _add_arcs(
    relation: Relation, anchors: dict[TaggedRange, tuple[LineLayout, MentionTag]], color: str, page_width: float
) -> None:
    """Add the arc or the two stubs of `relation`. `anchors` has the first line and tag of each mention."""
    (head_line, head), (tail_line, tail) = anchors[_get_range(relation.head)], anchors[_get_range(relation.tail)]
    title = f"{relation.head.text} → {relation.label} → {relation.tail.text} ({relation.score:.2f})"
    label = truncate_text(str(relation.label), LABEL_FONT_SIZE, page_width - MAX_NAME_WIDTH - 40)
    if head_line is tail_line:
        endpoints = [ArcEndpoint(head, False, tail.caption.center), ArcEndpoint(tail, True, head.caption.center)]
        head_line.arcs.append(Arc(TextElement(label, LABEL_FONT_SIZE, 0), title, color, endpoints))
        return
    for line, tag, text in (
        (head_line, head, f"{label} → {_format_name(relation.tail)}"),
        (tail_line, tail, f"{_format_name(relation.head)} → {label}"),
    ):
        length = estimate_width(text, LABEL_FONT_SIZE) + 20
        # A stub points from left to right, like its label, unless it would then overflow the page.
        extends_right = tag.right + length <= page_width if tag is head else tag.left < length
        endpoint = ArcEndpoint(tag, tag is tail, tag.caption.center + (length if extends_right else -length))
        line.arcs.append(Arc(TextElement(text, LABEL_FONT_SIZE, 0), title, color, [endpoint]))


def _position_endpoints(arcs: Sequence[Arc]) -> None:
    """Distribute the endpoints of `arcs` along their tags, in the order that minimizes crossings."""
    endpoints_by_tag = defaultdict(list)
    for arc in arcs:
        for endpoint in arc.endpoints:
            endpoints_by_tag[id(endpoint.tag)].append(endpoint)
    for endpoints in endpoints_by_tag.values():
        tag = endpoints[0].tag
        spacing = min(1.5 * ENDPOINT_WIDTH, (tag.right - tag.left - PADDING) / len(endpoints))
        # The left side is reversed, so that arcs between the same two tags nest.
        left_side = [endpoint for endpoint in reversed(endpoints) if endpoint.target_x <= tag.caption.center]
        right_side = [endpoint for endpoint in endpoints if endpoint.target_x > tag.caption.center]
        ordered = sorted(left_side + right_side, key=lambda end: (end.target_x > tag.caption.center, -end.target_x))
        for index, endpoint in enumerate(ordered):
            endpoint.x = tag.caption.center + (index - (len(endpoints) - 1) / 2) * spacing


def _position_arcs(line: LineLayout, page_width: float) -> float:
    """Position the arcs of `line` and their labels without overlap. Return the total height above the words."""
    extents = []
    for arc in line.arcs:
        first, last = arc.endpoints[0], arc.endpoints[-1]
        stub_end_x = min(max(first.target_x + first.x - first.tag.caption.center, 0), page_width)
        arc.left, arc.right = sorted((first.x, stub_end_x if first is last else last.x))
        center, half_width = (arc.left + arc.right) / 2, arc.label.width / 2
        arc.label = arc.label._replace(center=min(max(center, half_width), page_width - half_width))
        label_left, label_right = arc.label.extent
        extents.append((min(arc.left, label_left - PADDING) - 2, max(arc.right, label_right + PADDING) + 2))
    tags_height = max((tag.height for tag in line.tags), default=0)
    for arc, level in zip(line.arcs, _assign_levels(extents), strict=True):
        arc.height = tags_height + (level + 0.8) * ARC_LEVEL_HEIGHT
    return max((arc.height + LABEL_FONT_SIZE + PADDING for arc in line.arcs), default=tags_height)


def _assign_levels(extents: Sequence[tuple[float, float]]) -> list[int]:
    """Return the lowest level at which each (left, right) of `extents` overlaps no other, shortest extent first."""
    levels: dict[int, int] = {}
    for index in sorted(range(len(extents)), key=lambda index: extents[index][1] - extents[index][0]):
        left, right = extents[index]
        occupied = {level for other, level in levels.items() if extents[other][0] < right and left < extents[other][1]}
        levels[index] = next(level for level in count() if level not in occupied)
    return [levels[index] for index in range(len(extents))]
